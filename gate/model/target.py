"""What is tested: the commit, the agent, its revision, and the platform's part in that."""

import hashlib
import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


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

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that the options name. A change to one always starts a run."""
        return ()

    @property
    def runs_command(self) -> bool:
        """Whether the gate runs code from the workspace."""
        return False


@dataclass(frozen=True)
class Revision:
    """With neither part it stands for the agent as it is deployed, and is false."""

    instructions: str | None = field(default=None, repr=False)
    configuration: Mapping[str, Any] | None = field(default=None, repr=False)
    """The content of `agent-file`. It can hold secrets, and is never shown."""
    digest: str | None = None
    """The SHA-256 of the files' bytes, `agent-file` first."""
    commit: str | None = None
    """For a platform that runs a checkout: the base's commit."""
    command: str | None = None
    """The base's own `command`, if the change has altered it. Empty if the base had none."""

    def __bool__(self) -> bool:
        return self.digest is not None or self.commit is not None

    def same_as(self, other: "Revision") -> bool:
        """Whether both would be sent alike, however their files are laid out."""
        return (self.instructions, self.configuration, self.commit) == (
            other.instructions,
            other.configuration,
            other.commit,
        )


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

    @property
    def agent_digest(self) -> str:
        """Of the agent alone, whichever of its cases and files are tested."""
        return Subject(self.platform, self.agent_id).digest


@dataclass(frozen=True)
class Target:
    agent_id: str = ""
    run_id: str | None = None
    options: Options = field(default_factory=Options)
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    revision: Revision = field(default_factory=Revision)
    """What this commit asks to have tested."""
    critical: tuple[str, ...] = ()
    """For a platform that can tell beforehand that a name will match no case."""


@dataclass(frozen=True)
class Link:
    """A path of the repository behind which lie other files: a symbolic link or a submodule."""

    path: str
    target: str | None = None
    """As the link has it. None for a submodule."""

    @property
    def leads_to(self) -> str | None:
        """Counted from the top of the repository. None if it is outside."""
        if self.target is None:
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), self.target))
        return None if path.split("/")[0] in ("", "..") else path


@dataclass(frozen=True)
class CiContext:
    """Whose commit is tested, on any CI.

    A tag, or a commit of which too little is known, is neither on the base branch nor in a change.
    """

    commit: str | None = None
    on_base: bool = False
    in_change: bool = False
    base_branch: str | None = None
    """The branch whose history this job is compared with."""
    default_branch: str | None = None
    pull: int | None = None
    job: int | None = None
    job_url: str | None = None
    private: bool = False
    """Whether what the gate writes is known to stay out of public view."""
    without_secrets: bool = False
    event_with_base_checkout: str | None = None
    """The event's name, if a plain checkout holds the base's files on that event."""


@dataclass(frozen=True)
class Capabilities:
    """What a platform can do."""

    chooses_cases: bool = False
    """Whether a run can hold only the cases that were asked for."""
    most_repeats: int = 1
    """The most repeats that one request may ask for."""
    takes_turns: bool = False
    """Whether runs of different revisions must not overlap."""
    built_from_commit: bool = False
    """Whether the agent is as a rule built from the commit under test, so that an old job meets an old agent."""
    runs_checkout: bool = False
    """Whether it runs the workspace itself, so that the commit is surely what is tested, and its base is a checkout."""
    cases_in_repository: bool = False
    """Whether the change can add, edit and remove cases."""
    cases_share_state: bool = False
    """Whether a case may depend on an earlier one, and so pass in the suite but fail alone."""
