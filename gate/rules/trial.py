"""What the regression rule is given: each case's results, and the means to get more."""

from dataclasses import dataclass
from typing import NamedTuple

from gate.rules.tally import Tally

# Each round is a wait. Few checks get this far, and none may go on for as long as a large budget lasts.
MOST_ROUNDS = 5


class Trial(NamedTuple):
    key: str
    history: Tally  # Its record on the base branch.
    base: Tally  # Fresh runs of the base in this check.
    change: Tally  # All runs of the change in this check, the first included.
    failed_first: bool


@dataclass(frozen=True)
class Means:
    size: int  # Cases in one whole run.
    budget: int  # Runs of a single case that are still affordable.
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
        return max(self.budget, 0) // self.price
