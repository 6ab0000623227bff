"""A request for one paid run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Order:
    keys: tuple[str, ...] = ()
    """The cases that are wanted. Empty for all, which is also what a platform runs if it cannot choose."""
