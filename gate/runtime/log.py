"""The only writer to the terminal or the job's log."""

import asyncio
import shutil
from contextlib import suppress
from typing import TextIO

from gate.model.text import Redactor, log_line, one_line
from gate.runtime.deadline import now

HEARTBEAT_SECONDS = 30
_BAR_WIDTH = 24
_ANNOTATION_CHARACTERS = 4000
_COLOURS = {"✅": "32", "❌": "31", "⚠": "33"}


class Log:
    def __init__(
        self, stream: TextIO, redactor: Redactor, *, actions: bool, live: bool, colour: bool, debug: bool
    ) -> None:
        self._stream, self._redactor = stream, redactor
        self._actions, self._live, self._colour, self._debug = actions, live, colour, debug
        self._progress: dict[str, tuple[int, int]] = {}
        self._bar_drawn = False

    def line(self, text: str = "") -> None:
        line = log_line(self._redactor.text(text))
        colour = _COLOURS.get(line[:1]) if self._colour else None
        self._write(f"\x1b[1;{colour}m{line}\x1b[0m\n" if colour else f"{line}\n")

    def debug(self, text: str) -> None:
        for line in self._redactor.text(text).splitlines() if self._debug else ():
            self.line(f"debug: {line}")

    def warn(self, text: str) -> None:
        if self._actions:
            self.annotate("warning", text)
        else:
            self.line(f"Warning: {text}")

    def annotate(self, level: str, text: str) -> None:
        if self._actions:
            self._write(_annotation(level, self._redactor.text(text)) + "\n")

    def progress(self, name: str, done: int, total: int) -> None:
        if self._progress.get(name) == (done, total) or not total:
            return
        self._progress[name] = (done, total)
        if not self._live:
            self.line(f"{name}: {done} of {total} cases done")
            return
        done, total = map(sum, zip(*self._progress.values(), strict=True))
        filled = _BAR_WIDTH * min(done, total) // total
        title = one_line(self._redactor.text(", ".join(self._progress)))
        bar = f"{'█' * filled}{'░' * (_BAR_WIDTH - filled)} {done}/{total} {title}"
        self._write(bar[: shutil.get_terminal_size().columns - 1])
        self._bar_drawn = True

    async def heartbeat(self) -> None:
        """Shows that the step is alive through a long call or a slow case. Runs until cancelled."""
        began = now()
        while not (self._live and self._progress):
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if not self._bar_drawn:
                self.line(f"Still waiting for results ({now() - began:.0f} s)")

    def _write(self, text: str) -> None:
        erase = "\r\x1b[K" if self._bar_drawn else ""
        self._bar_drawn = False
        # A closed pipe must not cost the user the reports of a paid run.
        with suppress(OSError):
            self._stream.write(erase + text)
            self._stream.flush()


def _annotation(level: str, text: str) -> str:
    data = text[:_ANNOTATION_CHARACTERS].replace("##[", "## [").replace("%", "%25").replace("\n", "%0A")
    return f"::{level} title=Agent Eval Gate::{data}"
