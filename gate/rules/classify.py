"""Sets each case beside its history and its results on the base, and classifies it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from gate.history.baseline import PASSES_TO_RECOVER, CaseHistory, Health
from gate.history.model import PASS, UNGRADED, Tally, keys_of, outcomes_in, tally_of
from gate.model.policy import Policy
from gate.model.run import Case, Outcome
from gate.rules.case_test import (
    HIGHEST_BAR,
    LOWEST_BAR,
    Parameters,
    Proof,
    RerunBudget,
    Results,
    Trial,
    fit_prior,
    is_regression,
    odds_broken,
    shortest_proof,
)
from gate.rules.evidence import Comparison, Evidence
from gate.rules.suite_test import Losses, strays_from_history, weigh_losses


class Classification(StrEnum):
    """From worst to best. The values are public, in the JSON report."""

    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """It may have broken, and the runs that would tell were not made."""
    UNPROVEN = "unproven"
    """It always passed and now always fails, in too few runs to be sure."""
    DOUBTED = "doubted"
    """It is broken, but perhaps was on the base branch already."""
    NO_BASELINE = "no-baseline"
    SUSPECT = "suspect"
    """The budget ended with too little against it to block."""
    NEW = "new"
    BROKEN_ON_BASE = "broken-on-base"
    FAILS_ON_BASE = "fails-on-base"
    """It fails with the base's revision too."""
    FLAKY = "flaky"
    PASSES_NOW = "passes-now"
    """It fails on the base branch and passed here, in too few runs to call it fixed."""
    FIXED = "fixed"


UNDER_SUSPICION = (Classification.UNCONFIRMED, Classification.UNPROVEN, Classification.DOUBTED)
"""Any of these could be a regression, so they count against `max-regressions` as unknown."""


@dataclass(frozen=True, slots=True)
class JudgedCase:
    case: Case
    """Its result in the first run."""
    critical: bool = False
    quarantined: bool = False
    key: str = ""
    """Its key in the history. This and the rest are set only where cases are compared."""
    record: CaseHistory | None = None
    repeats: tuple[Case, ...] = ()
    on_base: tuple[Case, ...] = ()
    """Its results with the base's revision."""
    classification: Classification | None = None

    @property
    def tally(self) -> Tally:
        return tally_of(outcomes_in((self.case, *self.repeats)))

    @property
    def base_tally(self) -> Tally:
        return tally_of(outcomes_in(self.on_base))


# The odds at which a case is worth a suite-length of runs. One case run alone needs only its share of them.
ODDS_WORTH_A_WHOLE_RUN = 0.03
ODDS_WORTH_A_SUITE_OF_SINGLE_RUNS = 0.25
# A case that cannot be pursued is still named at these odds.
SUSPICIOUS_ODDS = 0.15
# A proof that needs more runs of one case than this is not attempted.
LONGEST_PROOF = 24
# A case that cannot be convicted gets this many runs a side to show that it is only flaky.
RUNS_TO_SHOW_A_FLAKE = 10


@dataclass(frozen=True)
class TestResult:
    classifications: Mapping[str, Classification]  # Of each case that failed at least once on the change.
    fixed: tuple[str, ...]
    losses: Losses
    parameters: Parameters


def weigh(trials: Sequence[Trial], budget: RerunBudget) -> TestResult:
    parameters = parameters_for(trials, budget)
    classifications = {
        trial.key: _classify_trial(parameters, results_of(trial), budget) for trial in trials if trial.change.failed
    }
    apart = {
        key
        for key, tested in classifications.items()
        if tested in (Classification.UNCONFIRMED, Classification.REGRESSED)
    }
    settled = [trial for trial in trials if trial.key not in apart]
    pending = [trial for trial in trials if classifications.get(trial.key) is Classification.UNCONFIRMED]
    return TestResult(
        classifications,
        _fixed(trials, parameters),
        weigh_losses(settled, pending, parameters.prior, budget),
        parameters,
    )


def results_of(trial: Trial) -> Results:
    return Results(trial.history, trial.base, trial.change)


def runs_wanted(parameters: Parameters, results: Results, budget: RerunBudget) -> Proof | None:
    """The affordable runs that could change the verdict on a case that is not convicted, if it is worth them."""
    if budget.affordable == 0:
        return None
    proof = shortest_proof(parameters, results, min(budget.affordable, LONGEST_PROOF))
    if _flipped(results):
        return proof or _runs_to_show_a_flake(results, budget)
    worth = ODDS_WORTH_A_SUITE_OF_SINGLE_RUNS / parameters.cases if budget.chooses_cases else ODDS_WORTH_A_WHOLE_RUN
    if odds_broken(parameters, results) < worth:
        return None
    return proof


def _classify_trial(parameters: Parameters, results: Results, budget: RerunBudget) -> Classification:
    if is_regression(parameters, results):
        return Classification.REGRESSED
    if runs_wanted(parameters, results, budget):
        return Classification.UNCONFIRMED
    if _flipped(results):
        return Classification.UNPROVEN
    if results.base.failed > results.base.passed:
        return Classification.FAILS_ON_BASE
    if odds_broken(parameters, results) >= SUSPICIOUS_ODDS:
        return Classification.SUSPECT
    return Classification.FLAKY


def _flipped(results: Results) -> bool:
    """It never failed before the change, and has never passed since."""
    return results.history.failed == 0 and results.base.failed == 0 and results.change.passed == 0


def _runs_to_show_a_flake(results: Results, budget: RerunBudget) -> Proof | None:
    """One pass on the change, or one failure on the base, would turn inconclusive into a pass."""
    change = max(RUNS_TO_SHOW_A_FLAKE - results.change.runs, 0)
    base = max(RUNS_TO_SHOW_A_FLAKE - results.base.runs, 0) if budget.runs_base else 0
    if change == 0 and base == 0:
        return None
    return Proof(change, base)


def _fixed(trials: Sequence[Trial], parameters: Parameters) -> tuple[str, ...]:
    """A fix is a conviction with passes and failures swapped."""
    mirror = parameters._replace(prior=parameters.prior.mirrored())
    repeated = (trial for trial in trials if trial.change.passed > 1)
    return tuple(trial.key for trial in repeated if is_regression(mirror, results_of(trial).mirrored()))


@dataclass(frozen=True)
class Inquiry:
    """The state of the sequential test, from which the next runs are chosen."""

    trials: tuple[Trial, ...]
    budget: RerunBudget
    result: TestResult


def compare(cases: Sequence[JudgedCase], evidence: Evidence, policy: Policy) -> tuple[tuple[JudgedCase, ...], Inquiry]:
    cases = _with_results(cases, evidence)
    comparison = evidence.comparison
    trials = tuple(_trial(judged, comparison) for judged in cases if _on_trial(judged, evidence))
    left = policy.confirm_runs * evidence.size - evidence.spent
    budget = RerunBudget(
        evidence.size, left, evidence.capabilities.chooses_cases, comparison.runs_base, evidence.rounds
    )
    result = weigh(trials, budget)
    classifications = {**result.classifications, **_left_open_by_outages(cases, trials, budget)}
    fixed = set(result.fixed)
    classified = []
    for judged in cases:
        classification = _classify(judged, classifications.get(judged.key), judged.key in fixed, evidence)
        # Most cases have none, and copying them all would slow a large suite.
        classified.append(replace(judged, classification=classification) if classification else judged)
    return tuple(classified), Inquiry(trials, budget, result)


def _with_results(cases: Sequence[JudgedCase], evidence: Evidence) -> list[JudgedCase]:
    repeats: dict[str, list[Case]] = defaultdict(list)
    on_base: dict[str, list[Case]] = defaultdict(list)
    for rerun in evidence.reruns:
        side = on_base if rerun.request.of_base else repeats
        for key, results in evidence.results(rerun).items():
            side[key] += results
    records = evidence.comparison.baseline.records if evidence.comparison.baseline else {}
    keys = keys_of([judged.case for judged in cases])
    return [
        JudgedCase(
            each.case, each.critical, each.quarantined, key, records.get(key), (*repeats[key],), (*on_base[key],)
        )
        for each, key in zip(cases, keys, strict=True)
    ]


def _on_trial(judged: JudgedCase, evidence: Evidence) -> bool:
    comparison, record = evidence.comparison, judged.record
    if judged.quarantined or comparison.same_as_base or _broken_by_this_commit(judged, evidence):
        return False
    if not record or not record.failing:
        return comparison.runs_base or bool(record and record.outcomes)
    # Another branch's break says nothing of a base that can be run.
    if comparison.borrows_history and comparison.runs_base:
        return True
    # Running a job again must not excuse what that very commit may have broken. A terminal has no commits at all.
    return comparison.ci.on_base and record.health is Health.BROKEN and record.since == comparison.ci.commit


def _broken_by_this_commit(judged: JudgedCase, evidence: Evidence) -> bool:
    """Whether an earlier job confirmed that, and the case has not been mended since."""
    still_broken = judged.record is not None and judged.record.health is Health.BROKEN
    return (
        still_broken
        and evidence.comparison.baseline is not None
        and judged.key in evidence.comparison.baseline.broken_here
    )


def _trial(judged: JudgedCase, comparison: Comparison) -> Trial:
    record = judged.record
    history = record.tally if record and not (record.failing and comparison.runs_base) else Tally()
    return Trial(judged.key, history, judged.base_tally, judged.tally, judged.case.outcome is Outcome.FAILED)


def _left_open_by_outages(
    cases: Sequence[JudgedCase], trials: Sequence[Trial], budget: RerunBudget
) -> dict[str, Classification]:
    """The cases that would still be pursued if their ungraded repeats had cost nothing."""
    wasted = {judged.key: outcomes_in(judged.repeats + judged.on_base).count(UNGRADED) for judged in cases}
    if not any(wasted.values()):
        return {}
    refund = sum(wasted.values()) if budget.chooses_cases else max(wasted.values()) * budget.size
    classifications = weigh(trials, replace(budget, left=budget.left + refund, rounds_done=0)).classifications
    return {
        key: tested for key, tested in classifications.items() if tested is Classification.UNCONFIRMED and wasted[key]
    }


def _classify(
    judged: JudgedCase, tested: Classification | None, fixed: bool, evidence: Evidence
) -> Classification | None:
    comparison, record = evidence.comparison, judged.record
    if _broken_by_this_commit(judged, evidence) and judged.tally.failed:
        return Classification.REGRESSED
    if fixed:
        return Classification.FIXED
    if tested:
        return _with_history(tested, record, comparison)
    if record and record.failing:
        return _classify_broken(judged.tally)
    if not record and _knows_the_suite(evidence):
        return Classification.NEW
    if judged.case.outcome is not Outcome.FAILED or judged.quarantined:
        return None
    return Classification.FAILS_ON_BASE if comparison.same_as_base else Classification.NO_BASELINE


def _knows_the_suite(evidence: Evidence) -> bool:
    """Whether a case that the history lacks is new, and was not merely left out of its runs."""
    partial = evidence.first is not None and evidence.first.partial
    return evidence.comparison.baseline is not None and evidence.comparison.baseline.runs(partial=partial) > 0


def _with_history(tested: Classification, record: CaseHistory | None, comparison: Comparison) -> Classification:
    if tested is Classification.FLAKY and record and record.outcomes and PASS not in record.outcomes:
        return Classification.BROKEN_ON_BASE
    doubted = record is not None and record.health is Health.DOUBTED
    if tested is Classification.REGRESSED and doubted and not (comparison.ci.on_base or comparison.runs_base):
        return Classification.DOUBTED
    return tested


def _classify_broken(tally: Tally) -> Classification:
    if tally.failed or not tally.passed:
        return Classification.BROKEN_ON_BASE
    return Classification.FIXED if tally.passed >= PASSES_TO_RECOVER else Classification.PASSES_NOW


BAR_PER_WHOLE_RUN = 2.0
# The chance that a case's history no longer describes it: as a rule, and once many cases are seen to stray.
STALE_CHANCE, STALE_CHANCE_AFTER_DRIFT = 0.01, 0.99
# A case that drift has broken may still pass a few times on the base by luck.
BASE_PASSES_WITH_SINGLE_RUNS = 5


def parameters_for(trials: Sequence[Trial], budget: RerunBudget) -> Parameters:
    prior = fit_prior(_unbiased_record(trial, budget) for trial in trials)
    cases = max(len(trials), 1)
    bar = _bar(trials, budget)
    if not budget.runs_base:
        return Parameters(prior, cases, bar, stale_chance=0.0, base_passes=0)
    stale_chance = STALE_CHANCE_AFTER_DRIFT if strays_from_history(trials, prior) else STALE_CHANCE
    return Parameters(prior, cases, bar, stale_chance, _base_passes(budget))


def _unbiased_record(trial: Trial, budget: RerunBudget) -> Tally:
    """Whole runs of the base show how flaky the suite is. Runs of chosen cases would show only the worst."""
    return trial.history if budget.chooses_cases else trial.history.plus(trial.base)


def _bar(trials: Sequence[Trial], budget: RerunBudget) -> float:
    if budget.chooses_cases:
        return HIGHEST_BAR
    done = max((trial.base.runs + trial.change.runs for trial in trials), default=0)
    return max(BAR_PER_WHOLE_RUN * (done + budget.affordable), LOWEST_BAR)


def _base_passes(budget: RerunBudget) -> int:
    """No more than the default budget can pay for, which is little with whole runs or a tiny suite."""
    if not budget.chooses_cases:
        return 1
    return min(BASE_PASSES_WITH_SINGLE_RUNS, max(budget.size // 2, 1))
