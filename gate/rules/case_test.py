"""The statistical test of one case: the odds that the change broke it, and the runs it would take to be sure."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import exp, lgamma, log, log1p, sqrt
from typing import NamedTuple

from gate.history.model import Tally

# Each round is a wait. Few checks get this far, and none may go on for as long as a large budget lasts.
MOST_ROUNDS = 5


class Trial(NamedTuple):
    key: str
    history: Tally  # Its record on the base branch.
    base: Tally  # Fresh runs of the base in this check.
    change: Tally  # All runs of the change in this check, the first included.
    failed_first: bool


@dataclass(frozen=True)
class RerunBudget:
    size: int  # Cases in one whole run.
    left: int  # Runs of a single case that are still affordable.
    chooses_cases: bool
    runs_base: bool
    rounds_done: int  # Rounds after the first run.

    @property
    def price(self) -> int:
        """What one more result for one case takes from the budget."""
        return 1 if self.chooses_cases else max(self.size, 1)

    @property
    def affordable(self) -> int:
        """How many more results one case could get, if the whole budget went to it."""
        if self.rounds_done >= MOST_ROUNDS:
            return 0
        return max(self.left, 0) // self.price


# Imagined cases that join every fit, so that a small suite or a short history is taken to be ordinarily flaky.
TYPICAL_CASES = (Tally(10, 0), Tally(10, 0), Tally(10, 0), Tally(10, 0), Tally(9, 1), Tally(7, 3), Tally(3, 7))
# From "each case always passes or always fails" to "the cases are much alike".
STRENGTHS = (0.5, 1, 2, 3, 5, 8)
# No suite, however clean, rules out a flaky case or a sound one.
LOWEST_MEAN, HIGHEST_MEAN = 0.05, 0.98
# Cases share few distinct tallies, so remembering answers makes a large suite cheap to weigh again.
REMEMBERED = 2**16


class Prior(NamedTuple):
    """A Beta distribution of pass chances, as the passes and failures that a case is credited with in advance."""

    passes: float
    failures: float

    def after(self, seen: Tally) -> "Prior":
        return Prior(self.passes + seen.passed, self.failures + seen.failed)

    def mirrored(self) -> "Prior":
        return Prior(passes=self.failures, failures=self.passes)


def fit_prior(histories: Iterable[Tally]) -> Prior:
    counts = Counter(TYPICAL_CASES)
    counts.update(histories)
    del counts[Tally()]
    mean = _mean_pass_rate(counts)
    candidates = [Prior(mean * strength, (1 - mean) * strength) for strength in STRENGTHS]
    return max(candidates, key=lambda prior: _log_fit(prior, counts))


@lru_cache(REMEMBERED)
def log_chance(prior: Prior, results: Tally) -> float:
    """The logarithm of the chance of these results, in one given order."""
    return _log_beta(prior.after(results)) - _log_beta(prior)


def _mean_pass_rate(counts: Counter[Tally]) -> float:
    mean = sum(cases * tally.passed / tally.runs for tally, cases in counts.items()) / counts.total()
    # Rounding lets like suites share remembered answers.
    return min(max(round(mean, 2), LOWEST_MEAN), HIGHEST_MEAN)


def _log_fit(prior: Prior, counts: Counter[Tally]) -> float:
    return sum(cases * log_chance(prior, tally) for tally, cases in counts.items())


def _log_beta(prior: Prior) -> float:
    return lgamma(prior.passes) + lgamma(prior.failures) - lgamma(prior.passes + prior.failures)


# The odds that a conviction needs. Each blocks an unchanged agent in about one check of a hundred.
# Where runs are plentiful, more proof costs little. Where they are few, bad luck has few tries.
HIGHEST_BAR, LOWEST_BAR = 27.0, 8.8
# A bar below the highest is safe as it stands only for a case whose history is this long.
LONG_HISTORY = 30


class Parameters(NamedTuple):
    prior: Prior
    cases: int
    bar: float  # The odds that a conviction needs, before allowing for the case's history and runs.
    stale_chance: float
    base_passes: int  # The fewest fresh passes on the base that a conviction needs; 0 if the base cannot be run.

    def bar_for(self, history: Tally) -> float:
        shortness = max(LONG_HISTORY / max(history.runs, 1), 1)
        return min(self.bar * sqrt(shortness), HIGHEST_BAR)


# Even a broken case passes now and then.
BROKEN_PASS_CHANCE = 0.07
# Only a reliable case can break. It is as reliable as it is likely to pass this many runs in a row.
RELIABLE_STREAK = 8
# However small the suite, a case's results must be this much likelier if it is broken than if it is not.
LEAST_CONVICTING_RATIO = 100.0
# One failure never convicts, however clean the record.
FEWEST_FAILURES = 2
# A case passes on the base if it has more than this many fresh passes for each fresh failure.
BASE_PASSES_PER_FAILURE = 2
# Far beyond any bar, and short of a float's overflow.
LARGEST_LOG_ODDS = 100.0


class Results(NamedTuple):
    history: Tally
    base: Tally
    change: Tally

    def mirrored(self) -> "Results":
        return Results(self.history.mirrored(), self.base.mirrored(), self.change.mirrored())


class Proof(NamedTuple):
    """More runs on each side."""

    change: int
    base: int


@lru_cache(REMEMBERED)
def odds_broken(parameters: Parameters, results: Results) -> float:
    """The odds of "reliable on the base, and broken now" against "the same on both sides".

    They are divided by the number of cases, since each is one more chance of bad luck.
    """
    history, base, change = results
    reliable = _log_chance_after(parameters, history, base.plus(Tally(passed=RELIABLE_STREAK)))
    broken = change.passed * log(BROKEN_PASS_CHANCE) + change.failed * log(1 - BROKEN_PASS_CHANCE)
    same = _log_chance_after(parameters, history, base.plus(change))
    return exp(min(reliable + broken - same, LARGEST_LOG_ODDS)) / parameters.cases


def is_regression(parameters: Parameters, results: Results) -> bool:
    if results.change.failed < FEWEST_FAILURES:
        return False
    if _lacks_base_passes(parameters, results):
        return False
    fresh_runs = results.base.runs + results.change.runs
    # Each run gives bad luck another try, so the bar rises slowly with them.
    needed = max(parameters.bar_for(results.history) * sqrt(fresh_runs), LEAST_CONVICTING_RATIO / parameters.cases)
    return odds_broken(parameters, results) >= needed


@lru_cache(REMEMBERED)
def shortest_proof(parameters: Parameters, results: Results, most_runs: int) -> Proof | None:
    """The runs that convict if the change fails them all and the base passes them all, or None if too many."""
    imagined = results
    for _ in range(most_runs):
        imagined = _with_most_telling_run(parameters, imagined)
        if is_regression(parameters, imagined):
            return Proof(imagined.change.runs - results.change.runs, imagined.base.runs - results.base.runs)
    return None


def _with_most_telling_run(parameters: Parameters, results: Results) -> Results:
    history, base, change = results
    change_fails = Results(history, base, change.plus(Tally(failed=1)))
    base_passes = Results(history, base.plus(Tally(passed=1)), change)
    if _lacks_base_passes(parameters, results):
        return base_passes
    if not parameters.base_passes or change.failed < FEWEST_FAILURES:
        return change_fails
    return max(change_fails, base_passes, key=lambda imagined: odds_broken(parameters, imagined))


def _lacks_base_passes(parameters: Parameters, results: Results) -> bool:
    if not parameters.base_passes:
        return False
    base = results.base
    return base.passed < parameters.base_passes or base.passed <= BASE_PASSES_PER_FAILURE * base.failed


def _log_chance_after(parameters: Parameters, history: Tally, results: Tally) -> float:
    if_current = log_chance(parameters.prior.after(history), results)
    if not parameters.stale_chance:
        return if_current
    if_stale = log_chance(parameters.prior, results)
    return _log_of_sum(log(1 - parameters.stale_chance) + if_current, log(parameters.stale_chance) + if_stale)


def _log_of_sum(one: float, other: float) -> float:
    return max(one, other) + log1p(exp(-abs(one - other)))
