"""Runs the user's shell line in a process group of its own, with none of the gate's secrets."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_POLL_SECONDS = 0.01
_GRACE_SECONDS = 2
"""For a runner's own clean-up. GitHub kills a cancelled step 7.5 s after its first signal."""
_KEPT_LINES = 25
_LONGEST_LINE = 4096
_READ_BYTES = 1 << 20

_WITHHELD = re.compile(
    r"(INPUT_|EVAL_GATE_|ACTIONS_(RUNTIME|RESULTS|CACHE|ID_TOKEN)_).*"
    r"|(GITHUB|GITEA|FORGEJO)_(TOKEN|OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|GH_TOKEN|CI_JOB_TOKEN"
)
"""The step's inputs, the job's tokens, and the files through which a step sends commands to the runner."""
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
"""A shorter value, such as "none" for a local model's key, also occurs in harmless text."""
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def child_environment(environment: Mapping[str, str], secrets: Iterable[str]) -> dict[str, str]:
    """The user's own variables, without the runner's and without any that holds one of the gate's `secrets`."""
    hidden = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
    return {
        name: value
        for name, value in environment.items()
        if not _WITHHELD.fullmatch(name) and not any(secret in value for secret in hidden)
    }


def secret_values(environment: Mapping[str, str]) -> list[str]:
    """What looks like the user's keys. A traceback can print one, and GitHub masks logs but not comments."""
    return [
        value for name, value in environment.items() if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]


@dataclass(frozen=True)
class Launch:
    line: str
    folder: Path
    environment: Mapping[str, str] = field(repr=False)


class Process:
    """Use it with `async with`. Leaving the block stops the process and all that it started."""

    def __init__(self, launch: Launch, on_line: Callable[[str], None] | None = None) -> None:
        self._launch, self._on_line = launch, on_line
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._unfinished_line = b""

    async def __aenter__(self) -> Self:
        # As in a workflow's `run`: a failure anywhere in the line is the line's failure.
        bash = shutil.which("bash")
        shell = [bash, "--noprofile", "--norc", "-eo", "pipefail"] if bash else ["/bin/sh", "-e"]
        # asyncio's own subprocess waits for the pipe to close, which a child left in the background holds open.
        self._pipe, writing_end = os.pipe()
        try:
            self._child = subprocess.Popen(  # noqa: ASYNC220
                [*shell, "-c", self._launch.line],
                cwd=self._launch.folder,
                env=self._launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=writing_end,
                stderr=writing_end,
                start_new_session=True,
            )
        finally:
            os.close(writing_end)
        os.set_blocking(self._pipe, False)
        asyncio.get_running_loop().add_reader(self._pipe, self._read)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self.exit_code is None:
                # On SIGINT, pytest tears its fixtures down and Inspect saves its log. On SIGTERM, neither does.
                self._signal(signal.SIGINT)
                await self.wait(_GRACE_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._child.wait()
            self._read()
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and negative if a signal ended it."""
        return self._child.poll()

    @property
    def output(self) -> str:
        """The last lines that it printed. They are outside text."""
        return "\n".join([*self._lines, _decoded(self._unfinished_line)]).strip()

    async def wait(self, seconds: float | None = None) -> int | None:
        """The exit code, or None if the process still runs after `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.exit_code is None:  # noqa: ASYNC110 (no event tells of an exit on every system)
                    await asyncio.sleep(_POLL_SECONDS)
                self._read()
        return self.exit_code

    def _signal(self, number: int) -> None:
        # macOS refuses a signal to a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def _read(self) -> None:
        try:
            chunk = os.read(self._pipe, _READ_BYTES)
        except BlockingIOError:
            return
        if not chunk:
            asyncio.get_running_loop().remove_reader(self._pipe)
        *lines, rest = (self._unfinished_line + chunk).split(b"\n")
        self._unfinished_line = rest[: _LONGEST_LINE + 1]
        for line in filter(None, map(_decoded, lines)):
            self._lines.append(line)
            if self._on_line:
                self._on_line(line)


def _decoded(line: bytes) -> str:
    if len(line) > _LONGEST_LINE:
        # The cut word goes too: it could be the start of a secret, which the redactor would not know.
        line = line[:_LONGEST_LINE].rpartition(b" ")[0] + " …".encode()
    return _COLOUR.sub("", line.decode(errors="replace")).rstrip()
