"""A request for one paid run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Order:
    keys: tuple[str, ...] = ()
    """The cases that are wanted. Empty for all, which is also what a platform runs if it cannot choose."""

    repeats: int = 1
    """How often each case is run. A run then lists a case once for each time."""
    of_base: bool = False
    """Whether it is a run of the base's revision, and not of the change's."""

    fills_history: bool = False
    """Whether `baseline-runs` asked for it, so that it is not paid from `confirm-runs`."""
