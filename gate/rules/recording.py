"""Turns the runs of a check on the base branch into entries of its history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from gate.model.case import Outcome
from gate.model.run import Run
from gate.rules.classification import Classification
from gate.rules.evidence import Evidence, ExtraRun, Situation
from gate.rules.history import Entry, Extent, Past
from gate.rules.judgement import JudgedCase, Judgement
from gate.rules.losses import Loss
from gate.rules.marks import ABSENT, BROKE, FAIL, MARKS, STILL_BROKEN, SUSPECTED, graded, marks_of
from gate.rules.record import Health

_UNSETTLED = (Classification.UNCONFIRMED, Classification.UNPROVEN, Classification.SUSPECT)


def mostly_graded(run: Run) -> bool:
    ungraded = run.missing + sum(case.outcome is Outcome.UNGRADED for case in run.cases)
    return 2 * ungraded < run.total


def check_time(past: Past, situation: Situation, now: datetime, *, tests_commit: bool) -> datetime:
    """When a check counts as made: after all that it has read, whatever the runner's clock says.

    With `tests_commit`, an old job that runs late meets its own commit's agent, and so comes before newer jobs.
    """
    moment = timedelta(microseconds=1)
    newer = [run.at for run in _newer_runs(past, situation) if run.at]
    if tests_commit and newer:
        return newer[0] - moment
    latest = past.runs[-1].at if past.runs else None
    return max(now, latest + moment) if latest else now


def _newer_runs(past: Past, situation: Situation) -> Sequence[Entry]:
    commit, job = situation.commit, situation.job
    if job:
        return [run for run in past.runs if run.job and run.job > job and run.commit != commit]
    own = [place for place, run in enumerate(past.runs) if commit and run.commit == commit]
    return past.runs[own[-1] + 1 :] if own else ()


def recorded(evidence: Evidence, judgement: Judgement, at: datetime, scope: tuple[str, ...]) -> Past:
    """Empty unless the first run is complete. Runs without a single grade are left out."""
    first = evidence.first
    if not first or not first.finished or first.finding:
        return Past()
    losses = judgement.inquiry is not None and judgement.inquiry.weighing.losses.finding is Loss.CONVICTED
    template = Entry(None, evidence.situation.commit, at, scope=scope, losses=losses, job=evidence.situation.job)
    columns = [(replace(template, id=first.id, extent=_extent(first)), marks_of(first))]
    for extra in evidence.extra_runs:
        if extra.run.finished and not extra.order.of_base:
            columns += _columns(extra, evidence, template)
    columns = [(entry, marks) for entry, marks in columns if graded("".join(marks.values()))]
    failure_marks = {judged.key: _failure_mark(judged) for judged in judgement.cases}
    strips = {}
    for key in {key for _, marks in columns for key in marks}:
        strip = "".join(marks.get(key, ABSENT) for _, marks in columns)
        strips[key] = strip.replace(FAIL, failure_marks.get(key, FAIL))
    return Past(tuple(entry for entry, _ in columns), strips)


def _extent(run: Run) -> Extent:
    if not mostly_graded(run):
        return Extent.EXTRA
    return Extent.PART if run.partial or run.missing else Extent.WHOLE


def _columns(extra: ExtraRun, evidence: Evidence, template: Entry) -> Iterator[tuple[Entry, dict[str, str]]]:
    """One for each repeat."""
    order, run = extra.order, extra.run
    results = evidence.results(extra)
    # Some platforms run only the part of the suite that holds the ordered cases.
    whole = order.fills_history or (not evidence.situation.chooses_cases and run.total >= evidence.size)
    for repeat in range(order.repeats):
        run_id = f"{run.id}#{repeat + 1}" if run.id and repeat else run.id
        marks = {key: MARKS[cases[repeat].outcome] for key, cases in results.items() if repeat < len(cases)}
        yield replace(template, id=run_id, extent=_extent(run) if whole else Extent.EXTRA), marks


def _failure_mark(judged: JudgedCase) -> str:
    if judged.classification is Classification.REGRESSED:
        return BROKE
    if judged.record and judged.record.health is Health.BROKEN:
        return STILL_BROKEN
    # A quarantined case is never followed up, so a failure that ends a clean record is left open.
    unweighed = judged.quarantined and judged.record is not None and judged.record.tally.failed == 0
    return SUSPECTED if unweighed or judged.classification in _UNSETTLED else FAIL
