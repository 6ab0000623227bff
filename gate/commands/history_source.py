"""Where the history comes from and goes to: the history file, else the base branch's newest artifact."""

import asyncio
from pathlib import Path

from gate.forge.errors import ForgeError
from gate.forge.session import Session
from gate.model.censor import Censor
from gate.model.finding import GateError
from gate.model.reason import Reason
from gate.report.result import Result
from gate.rules import history_format
from gate.rules.history import History, Past
from gate.runtime import files
from gate.runtime.deadline import Deadline
from gate.settings.settings import Settings

_FETCH_SECONDS = 10
"""How long the download may go on once a run has ended."""


def read_file(path: Path) -> History:
    try:
        with path.open("rb") as file:
            return history_format.parse(file.read(history_format.MAX_BYTES + 1))
    except OSError as error:
        raise GateError(Reason.HISTORY_UNAVAILABLE, f"{path}: {error.strerror}") from None


class HistorySource:
    def __init__(self, settings: Settings, github: Session | None, deadline: Deadline) -> None:
        self._path, self._deadline = settings.step.history_file, deadline
        self._history: History = {}
        self._fetch: asyncio.Future[bytes | None] | None = None
        self.wanted = settings.wants_history
        self.error: GateError | None = None
        if self.wanted and self._path and self._path.exists():
            try:
                self._history = read_file(self._path)
            except GateError as error:
                self.error = error
        elif self.wanted and github:
            self._fetch = github.fetch_history(self._path.name if self._path else None)

    def check_file(self) -> None:
        """Raises what is known to be wrong already, so that no run is paid for in vain."""
        if self.error and not self._fetch:
            raise self.error

    async def read(self) -> History:
        if self._fetch and not self._fetch.done():
            async with self._deadline.guard():
                await asyncio.wait([self._fetch], timeout=_FETCH_SECONDS)
        if self._fetch and not self._history and not self.error:
            try:
                content = self._fetched(self._fetch)
                self._history = {} if content is None else history_format.parse(content)
            except GateError as error:
                self.error = error
        if self.error:
            raise self.error
        return self._history

    async def record(self, result: Result, censor: Censor, workspace: Path | None) -> None:
        """Add each suite's first run. A history that could not be read is left as it is."""
        if self._path and not self.error:
            pasts = dict(await self.read())
            for suite in result.suites:
                if suite.run:
                    pasts[suite.name] = pasts.get(suite.name, Past()).after(suite.run, result.commit)
            files.write(self._path, [history_format.dump(censor.record(pasts))], workspace)

    @staticmethod
    def _fetched(fetch: asyncio.Future[bytes | None]) -> bytes | None:
        cause = "The history artifact could not be fetched."
        if not fetch.done():
            raise GateError(Reason.HISTORY_UNAVAILABLE, "GitHub did not answer in time.", cause=cause)
        try:
            return fetch.result()
        except ForgeError as error:
            raise GateError(Reason.HISTORY_UNAVAILABLE, str(error), cause=cause) from None
