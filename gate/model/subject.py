"""What a suite tests, apart from how it is judged."""

import hashlib
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    platform: str | None = None
    agent_id: str | None = None
    scope: tuple[str, ...] = ()
    """What chooses the cases, such as a suite's id."""
    version: str | None = None
    files: tuple[str, ...] = ()
    """The paths of `agent-file` and `instructions-file`."""
    host: str | None = None
    grading: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        # Without the version: a pull request's version shares the history of the base branch's.
        return " ".join(filter(None, (self.platform, self.agent_id, *self.scope)))

    @property
    def digest(self) -> str:
        """It is stored in histories, so its parts and their order must stay as they are."""
        parts = [self.platform, self.agent_id, sorted(self.scope), self.version, self.files, self.host, self.grading]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
