"""Where the history comes from and goes to: the history file, else the base branch's newest artifact."""

import asyncio
from pathlib import Path

from gate import files, history
from gate.deadline import Deadline
from gate.github.session import Session
from gate.github.trouble import Trouble
from gate.history import History, Past
from gate.reasons import Problem, Reason
from gate.result import Result
from gate.settings.resolve import Settings
from gate.text import Censor

_FETCH_SECONDS = 10
"""How long the download may go on once a run has ended."""


def read_file(path: Path) -> History:
    try:
        with path.open("rb") as file:
            return history.parse(file.read(history.MAX_BYTES + 1))
    except OSError as error:
        raise Problem(Reason.HISTORY_UNAVAILABLE, f"{path}: {error.strerror}") from None


class HistorySource:
    def __init__(self, settings: Settings, github: Session | None, deadline: Deadline) -> None:
        self._path, self._deadline = settings.step.history_file, deadline
        self._history: History = {}
        self._fetch: asyncio.Future[bytes | None] | None = None
        self.wanted = settings.wants_history
        self.problem: Problem | None = None
        if self.wanted and self._path and self._path.exists():
            try:
                self._history = read_file(self._path)
            except Problem as problem:
                self.problem = problem
        elif self.wanted and github:
            self._fetch = github.fetch_history(self._path.name if self._path else None)

    def check_file(self) -> None:
        """Raises what is known to be wrong already, so that no run is paid for in vain."""
        if self.problem and not self._fetch:
            raise self.problem

    async def read(self) -> History:
        if self._fetch and not self._fetch.done():
            async with self._deadline.guard():
                await asyncio.wait([self._fetch], timeout=_FETCH_SECONDS)
        if self._fetch and not self._history and not self.problem:
            try:
                content = self._fetched(self._fetch)
                self._history = {} if content is None else history.parse(content)
            except Problem as problem:
                self.problem = problem
        if self.problem:
            raise self.problem
        return self._history

    async def record(self, result: Result, censor: Censor, workspace: Path | None) -> None:
        """Add each suite's first run. A history that could not be read is left as it is."""
        if self._path and not self.problem:
            pasts = dict(await self.read())
            for suite in result.suites:
                if suite.run:
                    pasts[suite.name] = pasts.get(suite.name, Past()).after(suite.run, result.commit)
            files.write(self._path, [history.dump(censor.record(pasts))], workspace)

    @staticmethod
    def _fetched(fetch: asyncio.Future[bytes | None]) -> bytes | None:
        cause = "The history artifact could not be fetched."
        if not fetch.done():
            raise Problem(Reason.HISTORY_UNAVAILABLE, "GitHub did not answer in time.", cause=cause)
        try:
            return fetch.result()
        except Trouble as trouble:
            raise Problem(Reason.HISTORY_UNAVAILABLE, str(trouble), cause=cause) from None
