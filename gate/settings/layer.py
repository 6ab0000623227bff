"""Settings from one source, still as text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Typed:
    """A value as it was typed, and where."""

    text: str
    where: str = ""
    """File and line, for a value from the config file."""


Layer = dict[str, Typed]
