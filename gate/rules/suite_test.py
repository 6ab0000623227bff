"""The statistical test of the whole suite: it passes less often, though no single case is shown to be broken."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import comb, exp, log, sqrt

from gate.history.model import Tally, total
from gate.rules.case_test import REMEMBERED, Prior, RerunBudget, Trial, log_chance

# Fewer cases than this are not "many".
FEWEST_CASES = 3


def mantel_haenszel_z(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """The Mantel-Haenszel statistic: the change's excess of failures, in standard deviations."""
    excess = variance = 0.0
    worse = 0
    for base, change in pairs:
        both = base.plus(change)
        expected = both.failed * change.runs / both.runs
        excess += change.failed - expected
        variance += base.runs * change.runs * both.passed * both.failed / (both.runs**2 * (both.runs - 1))
        if change.failed > expected:
            worse += 1
    if worse < FEWEST_CASES:
        return 0.0
    return excess / sqrt(variance)


# The loss that is looked for: this share of the cases passes half as often.
HARMED_SHARE = 1 / 3
# No case multiplies the odds by more, so that it takes several to convict.
LARGEST_FACTOR = 10.0
# Strict, since its false blocks add to those of the single cases.
CONVICTING_LOG_ODDS = log(200)
# Enough to stop trusting the history where the base can be run instead.
STRAYING_LOG_ODDS = log(10)
# Below this, another run of the whole suite is not worth its cost.
OPEN_LOG_ODDS = log(1)
# How far the change must trail the base, in standard deviations: alone, beside a convicting history, to go on.
CONVICTING_GAP, CONFIRMING_GAP, OPEN_GAP = 3.0, 2.0, 1.5


class Loss(Enum):
    CONVICTED = "convicted"
    OPEN = "open"
    NO = "no"


@dataclass(frozen=True)
class Losses:
    """With the results of the same cases before and after, free of the repeats' leaning towards failures."""

    finding: Loss
    cases: int
    before: Tally
    after: Tally


def weigh_losses(settled: Sequence[Trial], pending: Sequence[Trial], prior: Prior, budget: RerunBudget) -> Losses:
    """Pending cases may yet be convicted one by one, so they can keep the question open but cannot decide it."""
    trials = [*settled, *pending]
    if _convicts(settled, prior, budget):
        finding = Loss.CONVICTED
    elif _worth_more_runs(trials, prior, budget):
        finding = Loss.OPEN
    else:
        finding = Loss.NO
    pairs = _fresh_pairs(trials, budget) if budget.runs_base else _history_pairs(trials, budget)
    return Losses(finding, len(pairs), total(before for before, _ in pairs), total(after for _, after in pairs))


def strays_from_history(trials: Sequence[Trial], prior: Prior) -> bool:
    """Whether many cases now do worse than their history, which the change or a drift could have caused."""
    return _many_failed(trials) and _log_odds(trials, prior) >= STRAYING_LOG_ODDS


def _many_failed(trials: Sequence[Trial]) -> bool:
    return sum(trial.change.failed > 0 for trial in trials) >= FEWEST_CASES


def _convicts(trials: Sequence[Trial], prior: Prior, budget: RerunBudget) -> bool:
    history_convicts = _log_odds(trials, prior) >= CONVICTING_LOG_ODDS
    if not budget.runs_base:
        # With a short history the odds lean on the prior. The gap does not.
        pairs = [(trial.history, trial.change) for trial in trials if trial.history.runs and trial.change.runs]
        return history_convicts and mantel_haenszel_z(pairs) >= CONFIRMING_GAP
    needed = CONFIRMING_GAP if history_convicts else CONVICTING_GAP
    return mantel_haenszel_z(_fresh_pairs(trials, budget)) >= needed


def _worth_more_runs(trials: Sequence[Trial], prior: Prior, budget: RerunBudget) -> bool:
    if budget.affordable == 0 or budget.left < budget.size:
        return False
    if not _many_failed(trials):
        return False
    if budget.runs_base and all(trial.base.runs for trial in trials):
        return mantel_haenszel_z(_fresh_pairs(trials, budget)) >= OPEN_GAP
    if _log_odds(trials, prior) > OPEN_LOG_ODDS:
        return True
    return budget.runs_base and mantel_haenszel_z(_fresh_pairs(trials, budget)) >= OPEN_GAP


def _log_odds(trials: Sequence[Trial], prior: Prior) -> float:
    """The odds of the loss against no change, by the history. Choosing which cases to repeat does not bias them."""
    return sum(_log_factor(prior, trial.history, trial.change) for trial in trials)


@lru_cache(REMEMBERED)
def _log_factor(prior: Prior, history: Tally, change: Tally) -> float:
    if history.runs == 0:
        return 0.0
    expected = prior.after(history)
    same = log_chance(expected, change)
    # Passing half as often is like tossing a coin at each run, and failing on tails whatever the agent did.
    halved = 0.0
    for own_failures in range(change.failed + 1):
        log_tosses = log(comb(change.failed, own_failures)) - change.runs * log(2)
        log_ratio = log_tosses + log_chance(expected, Tally(change.passed, own_failures)) - same
        halved += exp(min(log_ratio, log(LARGEST_FACTOR / HARMED_SHARE)))
    return log(min(1 - HARMED_SHARE + HARMED_SHARE * halved, LARGEST_FACTOR))


def _fresh_pairs(trials: Sequence[Trial], budget: RerunBudget) -> list[tuple[Tally, Tally]]:
    """Where only suspects were run on the base, the failure that singled each out must not count against it."""
    compared = [trial for trial in trials if trial.base.runs]
    singled_out = budget.chooses_cases and len(compared) < len(trials)
    pairs = [(trial.base, _without_first_failure(trial) if singled_out else trial.change) for trial in compared]
    return [(base, change) for base, change in pairs if change.runs]


def _history_pairs(trials: Sequence[Trial], budget: RerunBudget) -> list[tuple[Tally, Tally]]:
    compared = [trial for trial in trials if trial.history.runs and trial.change.runs]
    return [(trial.history, _first_result(trial) if budget.chooses_cases else trial.change) for trial in compared]


def _without_first_failure(trial: Trial) -> Tally:
    if trial.failed_first:
        return Tally(trial.change.passed, trial.change.failed - 1)
    return trial.change


def _first_result(trial: Trial) -> Tally:
    if trial.failed_first or trial.change.passed == 0:
        return Tally(failed=1)
    return Tally(passed=1)
