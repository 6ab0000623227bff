"""Whose commit is tested, on any CI."""

from dataclasses import dataclass
from typing import Self

from gate.forge.event import Event


@dataclass(frozen=True)
class Place:
    """A tag, or a commit of which too little is known, is neither on the base branch nor in a change."""

    commit: str | None = None
    on_base: bool = False
    in_change: bool = False
    base_branch: str | None = None
    job: int | None = None

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(event.sha, event.on_base, event.in_change, event.base_branch, event.run_id or None)
