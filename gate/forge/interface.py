"""What the gate asks of the service that holds the repository and runs the job."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gate.model.target import CiContext, Link

LINK_MODE, SUBMODULE_MODE = "120000", "160000"


class ForgeError(Exception):
    """Its text is a cause and a remedy."""


class NoBase(ForgeError):
    """Nothing went wrong, but there is no commit to compare with."""


@dataclass(frozen=True)
class Tree:
    """A commit's files. As an entry, it is a submodule."""

    commit: str
    repository: str | None = None
    """Where the forge finds a submodule's repository. None for the job's own."""


@dataclass(frozen=True)
class Folder:
    pass


Entry = bytes | Link | Tree | Folder
"""What a commit has at one path. A file's content is cut one byte past the limit of 1 MiB."""


@dataclass(frozen=True)
class Remote:
    """Where git fetches the job's repository."""

    server: str
    url: str
    token: str | None = field(repr=False)


@dataclass(frozen=True)
class PublishOptions:
    name: str
    """Identifies the comment."""
    subject: str
    """Tells apart the legs of a matrix that share a name. Empty if the settings are wrong."""
    comment_mode: str
    may_create_comment: bool
    status_context: str | None


@dataclass(frozen=True)
class Post:
    """A result as the pull request's comment and the commit's status show it."""

    body: str
    passed: bool
    state: str
    description: str
    create: bool = True
    """Without it, an earlier comment is updated but none is started."""


class Forge(Protocol):
    """Trouble is raised as a ForgeError. The caller bounds the wait for an answer."""

    @property
    def ci(self) -> CiContext:
        """As far as it is known without a request."""

    @property
    def workspace(self) -> Path | None:
        """The folder that the CI checks out to, where it names one."""

    @property
    def remote(self) -> Remote | None:
        """None where the checkout's own origin serves."""

    @property
    def test_merge(self) -> str | None:
        """The commit in which the forge merged the change with its base, for the job to check out."""

    @property
    def may_skip(self) -> bool:
        """Whether a change itself started the job. A push or a release is always tested."""

    async def locate(self) -> CiContext:
        """With all that only a request can tell, such as the pull request of a push."""

    async def changed_files(self) -> list[str] | None:
        """A renamed file is there under both names. None unless the whole list is certain."""

    async def former_name(self, path: str) -> str | None:
        """The file's name before the change, if the change is known to have renamed it."""

    async def job_files(self, changed: Sequence[str] | None) -> list[str]:
        """Those of the changed files that may define this job. Of unknown changes, those that are known to."""

    async def refuse_code_of_fork(self) -> None:
        """Raises a GateError if the change may be a fork's, in a job that has the repository's secrets."""

    async def head_commit(self) -> str | None:
        """The commit that gets the verdict. None for a working tree with its user's uncommitted edits."""

    async def base_commit(self) -> str:
        """Where the head left the base branch, or the commit before a push. It may be the head itself."""

    async def parents(self, commit: str) -> list[str]: ...

    async def commits_since(self, commit: str) -> Collection[str]:
        """The base branch's commits that this one does not contain. Of very many, the newest."""

    async def entry(self, tree: Tree, path: str) -> Entry | None:
        """It follows no link and enters no submodule. None only if there surely is no such entry."""

    async def links(self, commits: Collection[str]) -> list[Link]:
        """All the symbolic links and submodules of these commits."""

    def prepare_to_publish(self, options: PublishOptions) -> None:
        """Starts the look-ups that publishing needs, so that they overlap with the run."""

    async def locate_for_report(self) -> CiContext:
        """As `locate`, within the time limit for publishing. What cannot be looked up is taken to be a change."""

    def set_outputs(self, outputs: Mapping[str, str]) -> None: ...

    def add_summary(self, render: Callable[[int], str]) -> None:
        """`render` is given the most bytes that the summary may have."""

    async def post(self, post: Post) -> str | None:
        """Writes the comment and the status. Returns one warning for all that went wrong."""

    def hurry(self) -> None:
        """After a signal: shortens the time limit for publishing."""


def commit_id(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"[0-9A-Za-z]{1,64}", text) else None
