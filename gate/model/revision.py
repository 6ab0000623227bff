"""One commit's version of the agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Revision:
    """With neither part it stands for the agent as it is deployed, and is false."""

    instructions: str | None = field(default=None, repr=False)
    configuration: Mapping[str, Any] | None = field(default=None, repr=False)
    """The content of `agent-file`. It can hold secrets, and is never shown."""
    digest: str | None = None
    """The SHA-256 of the files' bytes, `agent-file` first."""

    def __bool__(self) -> bool:
        return self.digest is not None

    def same_as(self, other: "Revision") -> bool:
        """Whether both would be sent alike, however their files are laid out."""
        return (self.instructions, self.configuration) == (other.instructions, other.configuration)
