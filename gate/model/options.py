"""The settings that only some platforms have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """A platform subclasses this, and declares each of its options as a field."""

    @property
    def scope(self) -> tuple[str, ...]:
        """The values that choose which cases run."""
        return ()

    @property
    def grading(self) -> tuple[str, ...]:
        """The values that decide what counts as a pass."""
        return ()

    @property
    def version(self) -> str | None:
        """The version of the agent that was asked for."""
        return None

    @property
    def overwrites(self) -> str | None:
        """The id of the agent that the gate writes to."""
        return None
