"""Sets each case beside its record and its results on the base, and classifies it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gate.model.case import Case, Outcome
from gate.model.policy import Policy
from gate.rules.classification import Classification
from gate.rules.evidence import Evidence, Situation
from gate.rules.judgement import Inquiry, JudgedCase
from gate.rules.marks import PASS, UNGRADED, keys_of, marks_in
from gate.rules.record import PASSES_TO_MEND, Health, Record
from gate.rules.tally import Tally
from gate.rules.trial import Means, Trial
from gate.rules.weighing import Standing, weigh

_CLASSIFICATIONS = {
    Standing.REGRESSED: Classification.REGRESSED,
    Standing.OPEN: Classification.UNCONFIRMED,
    Standing.UNPROVEN: Classification.UNPROVEN,
    Standing.SUSPECT: Classification.SUSPECT,
    Standing.FAILS_ON_BASE: Classification.FAILS_ON_BASE,
    Standing.CLEARED: Classification.FLAKY,
}


def compare(cases: Sequence[JudgedCase], evidence: Evidence, policy: Policy) -> tuple[tuple[JudgedCase, ...], Inquiry]:
    cases = _with_results(cases, evidence)
    situation = evidence.situation
    trials = tuple(_trial(judged, situation) for judged in cases if _on_trial(judged, evidence))
    budget = policy.confirm_runs * evidence.size - evidence.spent
    means = Means(evidence.size, budget, situation.chooses_cases, situation.runs_base, evidence.rounds)
    weighing = weigh(trials, means)
    standings = {**weighing.standings, **_left_open_by_outages(cases, trials, means)}
    fixed = set(weighing.fixed)
    classified = []
    for judged in cases:
        classification = _classify(judged, standings.get(judged.key), judged.key in fixed, evidence)
        # Most cases have none, and copying them all would slow a large suite.
        classified.append(replace(judged, classification=classification) if classification else judged)
    return tuple(classified), Inquiry(trials, means, weighing)


def _with_results(cases: Sequence[JudgedCase], evidence: Evidence) -> list[JudgedCase]:
    repeats: dict[str, list[Case]] = defaultdict(list)
    on_base: dict[str, list[Case]] = defaultdict(list)
    for extra in evidence.extra_runs:
        side = on_base if extra.order.of_base else repeats
        for key, results in evidence.results(extra).items():
            side[key] += results
    records = evidence.baseline.records if evidence.baseline else {}
    keys = keys_of([judged.case for judged in cases])
    return [
        JudgedCase(
            each.case, each.critical, each.quarantined, key, records.get(key), (*repeats[key],), (*on_base[key],)
        )
        for each, key in zip(cases, keys, strict=True)
    ]


def _on_trial(judged: JudgedCase, evidence: Evidence) -> bool:
    situation, record = evidence.situation, judged.record
    if judged.quarantined or situation.same_as_base or _broken_by_this_commit(judged, evidence):
        return False
    if not record or not record.failing:
        return situation.runs_base or bool(record and record.marks)
    # Another branch's break says nothing of a base that can be run.
    if situation.borrows_history and situation.runs_base:
        return True
    # Running a job again must not excuse what that very commit may have broken. A terminal has no commits at all.
    return situation.on_base and record.health is Health.BROKEN and record.since == situation.commit


def _broken_by_this_commit(judged: JudgedCase, evidence: Evidence) -> bool:
    """Whether an earlier job confirmed that, and the case has not been mended since."""
    still_broken = judged.record is not None and judged.record.health is Health.BROKEN
    return still_broken and evidence.baseline is not None and judged.key in evidence.baseline.broken_here


def _trial(judged: JudgedCase, situation: Situation) -> Trial:
    record = judged.record
    history = record.tally if record and not (record.failing and situation.runs_base) else Tally()
    return Trial(judged.key, history, judged.base_tally, judged.tally, judged.case.outcome is Outcome.FAILED)


def _left_open_by_outages(cases: Sequence[JudgedCase], trials: Sequence[Trial], means: Means) -> dict[str, Standing]:
    """The cases that would still be pursued if their ungraded repeats had cost nothing."""
    wasted = {judged.key: marks_in(judged.repeats + judged.on_base).count(UNGRADED) for judged in cases}
    if not any(wasted.values()):
        return {}
    refund = sum(wasted.values()) if means.chooses_cases else max(wasted.values()) * means.size
    standings = weigh(trials, replace(means, budget=means.budget + refund, rounds_done=0)).standings
    return {key: standing for key, standing in standings.items() if standing is Standing.OPEN and wasted[key]}


def _classify(judged: JudgedCase, standing: Standing | None, fixed: bool, evidence: Evidence) -> Classification | None:
    situation, record = evidence.situation, judged.record
    if _broken_by_this_commit(judged, evidence) and judged.tally.failed:
        return Classification.REGRESSED
    if fixed:
        return Classification.FIXED
    if standing:
        return _classify_standing(standing, record, situation)
    if record and record.failing:
        return _classify_broken(judged.tally)
    if not record and _knows_the_suite(evidence):
        return Classification.NEW
    if judged.case.outcome is not Outcome.FAILED or judged.quarantined:
        return None
    return Classification.FAILS_ON_BASE if situation.same_as_base else Classification.NO_BASELINE


def _knows_the_suite(evidence: Evidence) -> bool:
    """Whether a case that the history lacks is new, and was not merely left out of its runs."""
    partial = evidence.first is not None and evidence.first.partial
    return evidence.baseline is not None and evidence.baseline.runs(partial=partial) > 0


def _classify_standing(standing: Standing, record: Record | None, situation: Situation) -> Classification:
    if standing is Standing.CLEARED and record and record.marks and PASS not in record.marks:
        return Classification.BROKEN_ON_BASE
    doubted = record is not None and record.health is Health.DOUBTED
    if standing is Standing.REGRESSED and doubted and not (situation.on_base or situation.runs_base):
        return Classification.DOUBTED
    return _CLASSIFICATIONS[standing]


def _classify_broken(tally: Tally) -> Classification:
    if tally.failed or not tally.passed:
        return Classification.BROKEN_ON_BASE
    return Classification.FIXED if tally.passed >= PASSES_TO_MEND else Classification.PASSES_NOW
