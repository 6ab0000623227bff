"""What a local platform is given: its settings, and the job's checkout."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gate.model import values
from gate.model.setting import setting
from gate.model.target import Options
from gate.runtime.deadline import Deadline
from gate.runtime.log import Log

_LOGGED_LINES = 25
_QUOTED_CHARACTERS = 400


@dataclass(frozen=True)
class LocalOptions(Options):
    command: str | None = setting(
        values.shell_line,
        "A shell line that runs the suite, with your own arguments. Unset, it is `promptfoo eval` or `pytest`.",
    )
    setup_command: str | None = setting(
        values.shell_line,
        "Run once in the base's checkout, to install and build all that the base needs, such as `npm ci` or `uv sync`. "
        "Unset, the base uses what is installed for the change.",
    )

    @property
    def runs_command(self) -> bool:
        return True

    @property
    def grading(self) -> tuple[str, ...]:
        return (self.command,) if self.command else ()


class Checkout(Protocol):
    """A commit in a temporary folder."""

    @property
    def top(self) -> Path: ...

    @property
    def folder(self) -> Path:
        """Its counterpart of the folder in which the gate runs."""

    @property
    def workspace_top(self) -> Path:
        """The top of the change's repository."""

    @property
    def changed(self) -> Sequence[str]:
        """The files in which the two differ, counted from the top."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    """Where the command runs."""
    environment: Mapping[str, str] = field(repr=False)
    """The user's own variables, without the gate's secrets."""
    log: Log
    deadline: Deadline
    show_details: bool
    changed_files: Callable[[], Awaitable[Sequence[str] | None]]
    """As far as they are known without a checkout. None if they cannot be listed."""
    built_files: Callable[[], Awaitable[Sequence[str]]]
    """The files and folders in the workspace that git does not hold, as they were when this was first asked."""
    checkout: Callable[[str], AbstractAsyncContextManager[Checkout]]
    """Checks a commit out, and removes it afterwards."""

    def show_output(self, line: str) -> None:
        """A runner prints questions and answers, so its output follows `details`."""
        if self.show_details:
            self.log.debug(line)

    def quote(self, output: str) -> str:
        """Logs the end of a failed command's output, and returns its last lines for the report."""
        lines = output.splitlines()[-_LOGGED_LINES:]
        for line in lines if self.show_details else ():
            self.log.line(f"  | {line}")
        while len(lines) > 1 and len(" ".join(lines)) > _QUOTED_CHARACTERS:
            del lines[0]
        return "\n".join(lines)
