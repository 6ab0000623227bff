"""What the gate asks of the service that holds the repository and runs the job."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gate.model.target import CiContext


class ForgeError(Exception):
    """Its text is a cause and a remedy."""


class NotInRepository(ForgeError):
    def __init__(self) -> None:
        super().__init__("The file is in no repository that the gate can ask. Name the base's version in `base-file`.")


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

    async def locate(self) -> CiContext:
        """With all that only a request can tell, such as the pull request of a push."""

    async def changed_files(self) -> list[str] | None:
        """A renamed file is there under both names. None unless the whole list is certain."""

    async def base_file(self, path: str) -> bytes | None:
        """The file before the change, cut one byte past 1 MiB. None only if it surely was not there."""

    async def tested_file(self, path: str) -> bytes | None:
        """As `base_file`, at the commit under test."""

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
