"""The test of one case: did the change break it, or was it unlucky? docs/regressions.md states the model."""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import exp, sqrt
from typing import NamedTuple

from gate.history.baseline import is_steady
from gate.history.model import Tally

PRIOR = (2.0, 0.4)
"""The Beta distribution of a case's pass chance on the base."""
WORKING_CHANCE, BROKEN_CHANCE = 0.7, 0.05
"""A break takes a case from the first pass chance or more down to the second."""
REWORD_DEVIATION = 0.7
"""A harmless edit moves a case's log-odds by a normal amount with this standard deviation."""

BLOCKING_ODDS = 10.0
UNSETTLED_ODDS = 0.7
"""A case that is still at these odds when the budget ends makes the check inconclusive."""
CLEARING_RATIO_ALONE, CLEARING_RATIO_WHOLE = 0.1, 1.5
"""Below this likelihood ratio a case is not worth another run. A whole run costs more than one case does."""
FEWEST_FAILURES = 4
"""Fewer never block, unless the budget could not have paid for as many."""
CONFIRMING_LEAD, EXCUSING_LEAD = 2, 3
"""By how many the base's fresh passes must outnumber its failures to confirm a break, and the reverse to excuse."""
FIRST_REPEATS = 2
MOST_RESULTS = 31
"""No case is run more often on one side. Repeats double, so this is four rounds."""


class Results(NamedTuple):
    history: Tally
    base: Tally
    """Fresh runs of the base, in this check."""
    change: Tally

    @property
    def before(self) -> Tally:
        return self.history.plus(self.base)

    @property
    def base_lead(self) -> int:
        return self.base.passed - self.base.failed


class State(Enum):
    BROKEN = "broken"
    LIKELY = "likely"
    """Worth more runs, and inconclusive without them."""
    POSSIBLE = "possible"
    """Worth more runs, but no reason to hold a merge once the budget is spent."""
    CLEARED = "cleared"


@dataclass(frozen=True)
class CaseTest:
    """The test, as it applies to one check."""

    cases: int
    chooses_cases: bool
    runs_base: bool
    affordable: int
    """How many reruns of one case the whole budget could pay for."""

    def odds(self, results: Results) -> float:
        """Beforehand, one case of the suite is as likely to be broken as none."""
        return likelihood_ratio(results.before, results.change) / self.cases

    def state(self, results: Results) -> State:
        before, change = results.before, results.change
        never_worked = not self.runs_base and not before.passed
        if not change.failed or never_worked or results.base_lead <= -EXCUSING_LEAD:
            return State.CLEARED
        odds = self.odds(results)
        if odds >= BLOCKING_ODDS and self.failed_enough(change) and self._confirmed(results):
            return State.BROKEN
        # Whatever the odds, a steady case is never let through without a single pass.
        if odds >= UNSETTLED_ODDS or (is_steady(before) and not change.passed):
            return State.LIKELY
        clearing = CLEARING_RATIO_ALONE if self.chooses_cases else CLEARING_RATIO_WHOLE
        return State.POSSIBLE if likelihood_ratio(before, change) >= clearing else State.CLEARED

    def failed_enough(self, change: Tally) -> bool:
        return change.failed >= min(FEWEST_FAILURES, 1 + max(self.affordable, 1))

    def next_runs(self, results: Results) -> tuple[int, int]:
        """How many more results an open case should get, of the change and of the base."""
        change, base = self._next_repeats(results) if self.chooses_cases else self._next_whole_runs(results)
        change_room, base_room = (max(MOST_RESULTS - side.runs, 0) for side in (results.change, results.base))
        return min(change, change_room), min(base, base_room)

    def more_of_the_change(self, results: int) -> int:
        """Each round doubles the runs. Whole runs start slowly, since most cases clear at once."""
        return results + 1 if self.chooses_cases else max(results - 1, 1)

    def _confirmed(self, results: Results) -> bool:
        return not self.runs_base or results.base_lead >= CONFIRMING_LEAD

    def _next_repeats(self, results: Results) -> tuple[int, int]:
        history, base, change = results
        repeats = self.more_of_the_change(change.runs)
        # Most cases clear in their first round, for which a history is enough.
        if not self.runs_base or (history.runs and change.runs == 1):
            return repeats, 0
        if results.base_lead < 0:
            return 0, EXCUSING_LEAD + results.base_lead + base.passed
        if self._confirmed(results) and results.before.runs >= change.runs + repeats:
            return repeats, 0
        return repeats, max(base.runs + 1, FIRST_REPEATS)

    def _next_whole_runs(self, results: Results) -> tuple[int, int]:
        """One side at a time. Beside a longer history, the base only confirms what that has shown."""
        change = results.change
        shown = self.failed_enough(change) and self.state(results) is State.LIKELY
        if self.runs_base and shown and not self._confirmed(results):
            return 0, min(CONFIRMING_LEAD - results.base_lead, EXCUSING_LEAD + results.base_lead)
        if self.runs_base and change.failed > max(results.before.runs, 1):
            return 0, change.failed - results.before.runs
        one_more = results._replace(change=change.plus(Tally(failed=1)))
        if self.odds(one_more) >= BLOCKING_ODDS and self.failed_enough(one_more.change):
            return 1, 0
        return self.more_of_the_change(change.runs), 0


# Cases share few distinct tallies, so remembering the answers keeps a large suite quick.
@lru_cache(2**16)
def likelihood_ratio(before: Tally, change: Tally) -> float:
    """How much likelier the results are if the change broke the case than if it was a harmless edit."""
    working = harmless = 0.0
    for log_odds in _GRID:
        chance = _chance(log_odds)
        # Over log-odds, the Beta density has these exponents.
        weight = chance ** (PRIOR[0] + before.passed) * (1 - chance) ** (PRIOR[1] + before.failed)
        if chance >= WORKING_CHANCE:
            working += weight
        for deviations, share in _NORMAL:
            # Without the floor, enough failures would speak for a harmless edit.
            edited = max(_chance(log_odds + deviations * REWORD_DEVIATION), BROKEN_CHANCE)
            harmless += weight * share * _likelihood(edited, change)
    return working * _likelihood(BROKEN_CHANCE, change) / harmless


_GRID = [step / 4 for step in range(-28, 37)]
"""The log-odds over which the pass chance is integrated."""
_NORMAL = ((-sqrt(3), 1 / 6), (0.0, 2 / 3), (sqrt(3), 1 / 6))
"""The three-point Gauss-Hermite rule for a standard normal distribution."""


def _chance(log_odds: float) -> float:
    return 1 / (1 + exp(-log_odds))


def _likelihood(chance: float, results: Tally) -> float:
    return chance**results.passed * (1 - chance) ** results.failed
