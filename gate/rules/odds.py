"""The odds that the change broke one case, and the runs that it would take to be sure."""

from functools import lru_cache
from math import exp, log, log1p, sqrt
from typing import NamedTuple

from gate.rules.prior import REMEMBERED, log_chance
from gate.rules.scales import Scales
from gate.rules.tally import Tally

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
def odds_broken(scales: Scales, results: Results) -> float:
    """The odds of "reliable on the base, and broken now" against "the same on both sides".

    They are divided by the number of cases, since each is one more chance of bad luck.
    """
    history, base, change = results
    reliable = _log_chance_after(scales, history, base.plus(Tally(passed=RELIABLE_STREAK)))
    broken = change.passed * log(BROKEN_PASS_CHANCE) + change.failed * log(1 - BROKEN_PASS_CHANCE)
    same = _log_chance_after(scales, history, base.plus(change))
    return exp(min(reliable + broken - same, LARGEST_LOG_ODDS)) / scales.cases


def convicts(scales: Scales, results: Results) -> bool:
    if results.change.failed < FEWEST_FAILURES:
        return False
    if _lacks_base_passes(scales, results):
        return False
    fresh_runs = results.base.runs + results.change.runs
    # Each run gives bad luck another try, so the bar rises slowly with them.
    needed = max(scales.bar_for(results.history) * sqrt(fresh_runs), LEAST_CONVICTING_RATIO / scales.cases)
    return odds_broken(scales, results) >= needed


@lru_cache(REMEMBERED)
def shortest_proof(scales: Scales, results: Results, most_runs: int) -> Proof | None:
    """The runs that convict if the change fails them all and the base passes them all, or None if too many."""
    imagined = results
    for _ in range(most_runs):
        imagined = _with_most_telling_run(scales, imagined)
        if convicts(scales, imagined):
            return Proof(imagined.change.runs - results.change.runs, imagined.base.runs - results.base.runs)
    return None


def _with_most_telling_run(scales: Scales, results: Results) -> Results:
    history, base, change = results
    change_fails = Results(history, base, change.plus(Tally(failed=1)))
    base_passes = Results(history, base.plus(Tally(passed=1)), change)
    if _lacks_base_passes(scales, results):
        return base_passes
    if not scales.base_passes or change.failed < FEWEST_FAILURES:
        return change_fails
    return max(change_fails, base_passes, key=lambda imagined: odds_broken(scales, imagined))


def _lacks_base_passes(scales: Scales, results: Results) -> bool:
    if not scales.base_passes:
        return False
    base = results.base
    return base.passed < scales.base_passes or base.passed <= BASE_PASSES_PER_FAILURE * base.failed


def _log_chance_after(scales: Scales, history: Tally, results: Tally) -> float:
    if_current = log_chance(scales.prior.after(history), results)
    if not scales.stale_chance:
        return if_current
    if_stale = log_chance(scales.prior, results)
    return _log_of_sum(log(1 - scales.stale_chance) + if_current, log(scales.stale_chance) + if_stale)


def _log_of_sum(one: float, other: float) -> float:
    return max(one, other) + log1p(exp(-abs(one - other)))
