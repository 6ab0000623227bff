"""What a suite tests, apart from how it is judged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    platform: str | None = None
    agent_id: str | None = None
    scope: tuple[str, ...] = ()
    """What chooses the cases, such as a suite's id."""
    version: str | None = None

    @property
    def title(self) -> str:
        # Without the version: a pull request's version shares the history of the base branch's.
        return " ".join(filter(None, (self.platform, self.agent_id, *self.scope)))
