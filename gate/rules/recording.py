"""Turns the runs of a check on the base branch into entries of its history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from gate.history.model import (
    ABSENT,
    BROKE,
    FAIL,
    STILL_BROKEN,
    SUSPECTED,
    UNGRADED,
    Extent,
    StoredRun,
    SuiteHistory,
    graded,
    names_of,
    outcome_of,
    plain,
)
from gate.model.policy import Policy
from gate.model.run import Run
from gate.rules.case_test import State
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase
from gate.rules.evidence import Comparison, Evidence, Sample, mostly_graded
from gate.rules.judge import Judgement


def check_time(suite_history: SuiteHistory, comparison: Comparison, now: datetime, *, tests_commit: bool) -> datetime:
    """When a check counts as made: after all that it has read, whatever the runner's clock says.

    With `tests_commit`, an old job that runs late meets its own commit's agent, and so comes before newer jobs.
    """
    moment = timedelta(microseconds=1)
    newer = [run.at for run in _newer_runs(suite_history, comparison) if run.at]
    if tests_commit and newer:
        return newer[0] - moment
    latest = suite_history.runs[-1].at if suite_history.runs else None
    return max(now, latest + moment) if latest else now


def _newer_runs(suite_history: SuiteHistory, comparison: Comparison) -> Sequence[StoredRun]:
    commit, job = comparison.ci.commit, comparison.ci.job
    if job:
        return [run for run in suite_history.runs if run.job and run.job > job and run.commit != commit]
    own = [column for column, run in enumerate(suite_history.runs) if commit and run.commit == commit]
    return suite_history.runs[own[-1] + 1 :] if own else ()


def recorded(
    evidence: Evidence, judgement: Judgement, policy: Policy, at: datetime, scope: tuple[str, ...]
) -> SuiteHistory:
    """Empty unless the first run is complete. An outage leaves nothing: runs without a grade are then left out."""
    first, ci = evidence.first, evidence.comparison.ci
    if not first or not first.finished or first.finding:
        return SuiteHistory()
    template = StoredRun(None, ci.commit, at, scope=scope, losses=judgement.suite.state is State.BROKEN, job=ci.job)
    columns: list[_Column] = []
    for run, sample in zip(evidence.runs, evidence.samples, strict=True):
        if sample.finished and not sample.of_base:
            columns += _columns(run, sample, template, policy)
    if not mostly_graded(first):
        columns = [(stored, outcomes) for stored, outcomes in columns if graded("".join(outcomes.values()))]
    cases = {judged.key: judged for judged in judgement.cases}
    by_case = {}
    for key in {key for _, outcomes in columns for key in outcomes}:
        letters = "".join(outcomes.get(key, ABSENT) for _, outcomes in columns)
        by_case[key] = _flagged(letters, cases[key]) if key in cases else letters
    return SuiteHistory(tuple(stored for stored, _ in columns), by_case, names=names_of(first))


_Column = tuple[StoredRun, dict[str, str]]
"""A run, and each case's outcome in it."""


def _columns(run: Run, sample: Sample, template: StoredRun, policy: Policy) -> Iterator[_Column]:
    """One for each repeat."""
    for repeat in range(max(map(len, sample.results.values()), default=0)):
        stored = replace(template, id=f"{run.id}#{repeat + 1}" if run.id and repeat else run.id, extent=Extent.RERUN)
        if sample.whole and not repeat and mostly_graded(run):
            extent = Extent.PART if run.partial or run.missing else Extent.WHOLE
            stored = replace(stored, extent=extent).describing(run, policy)
        yield stored, {key: outcome_of(cases[repeat]) for key, cases in sample.results.items() if repeat < len(cases)}


def _flagged(letters: str, judged: JudgedCase) -> str:
    """Its outcomes in this check, with what the check made of its failures."""
    if judged.classification is Classification.REGRESSED:
        return letters.replace(FAIL, BROKE) if FAIL in letters else plain(letters).replace(UNGRADED, BROKE)
    if judged.record and judged.record.confirmed:
        return letters.replace(FAIL, STILL_BROKEN)
    return letters.replace(FAIL, SUSPECTED) if judged.classification in UNDER_SUSPICION else letters
