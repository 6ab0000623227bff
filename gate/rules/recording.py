"""Turns the runs of a check on the base branch into entries of its history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from gate.history.baseline import Health
from gate.history.model import (
    ABSENT,
    BROKE,
    FAIL,
    LETTERS,
    STILL_BROKEN,
    SUSPECTED,
    Extent,
    StoredRun,
    SuiteHistory,
    graded,
    outcomes_of,
)
from gate.model.run import Outcome, Run
from gate.rules.classify import Classification, JudgedCase
from gate.rules.evidence import Comparison, Evidence, Rerun
from gate.rules.judge import Judgement
from gate.rules.suite_test import Loss

_UNSETTLED = (Classification.UNCONFIRMED, Classification.UNPROVEN, Classification.SUSPECT)


def mostly_graded(run: Run) -> bool:
    ungraded = run.missing + sum(case.outcome is Outcome.UNGRADED for case in run.cases)
    return 2 * ungraded < run.total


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
    own = [place for place, run in enumerate(suite_history.runs) if commit and run.commit == commit]
    return suite_history.runs[own[-1] + 1 :] if own else ()


def recorded(evidence: Evidence, judgement: Judgement, at: datetime, scope: tuple[str, ...]) -> SuiteHistory:
    """Empty unless the first run is complete. Runs without a single grade are left out."""
    first = evidence.first
    if not first or not first.finished or first.finding:
        return SuiteHistory()
    losses = judgement.inquiry is not None and judgement.inquiry.result.losses.finding is Loss.CONVICTED
    template = StoredRun(
        None, evidence.comparison.ci.commit, at, scope=scope, losses=losses, job=evidence.comparison.ci.job
    )
    columns = [(replace(template, id=first.id, extent=_extent(first)), outcomes_of(first))]
    for rerun in evidence.reruns:
        if rerun.run.finished and not rerun.request.of_base:
            columns += _columns(rerun, evidence, template)
    columns = [(entry, outcomes) for entry, outcomes in columns if graded("".join(outcomes.values()))]
    failure_marks = {judged.key: _failure_mark(judged) for judged in judgement.cases}
    strips = {}
    for key in {key for _, outcomes in columns for key in outcomes}:
        strip = "".join(outcomes.get(key, ABSENT) for _, outcomes in columns)
        strips[key] = strip.replace(FAIL, failure_marks.get(key, FAIL))
    return SuiteHistory(tuple(entry for entry, _ in columns), strips)


def _extent(run: Run) -> Extent:
    if not mostly_graded(run):
        return Extent.EXTRA
    return Extent.PART if run.partial or run.missing else Extent.WHOLE


def _columns(rerun: Rerun, evidence: Evidence, template: StoredRun) -> Iterator[tuple[StoredRun, dict[str, str]]]:
    """One for each repeat."""
    request, run = rerun.request, rerun.run
    results = evidence.results(rerun)
    # Some platforms run only the part of the suite that holds the ordered cases.
    whole = request.fills_history or (not evidence.capabilities.chooses_cases and run.total >= evidence.size)
    for repeat in range(request.repeats):
        run_id = f"{run.id}#{repeat + 1}" if run.id and repeat else run.id
        outcomes = {key: LETTERS[cases[repeat].outcome] for key, cases in results.items() if repeat < len(cases)}
        yield replace(template, id=run_id, extent=_extent(run) if whole else Extent.EXTRA), outcomes


def _failure_mark(judged: JudgedCase) -> str:
    if judged.classification is Classification.REGRESSED:
        return BROKE
    if judged.record and judged.record.health is Health.BROKEN:
        return STILL_BROKEN
    # A quarantined case is never followed up, so a failure that ends a clean record is left open.
    unweighed = judged.quarantined and judged.record is not None and judged.record.tally.failed == 0
    return SUSPECTED if unweighed or judged.classification in _UNSETTLED else FAIL
