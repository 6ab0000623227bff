"""One open run: its state, its polling and its cancelling."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Self

from gate.model.reason import GateError, Reason
from gate.model.run import Run
from gate.platforms.api import Api
from gate.platforms.polling import Poller

_GONE = (Reason.RUN_LOST, Reason.RUN_NOT_FOUND)


class Handle:
    """Use it with `async with`: leaving the block cancels an unfinished run of ours, where the platform can.

    An adapter subclasses it, unless its runs are finished from the start.
    """

    metered: ClassVar[bool] = True
    """Whether polls count against a vendor's limit. The user's own server can be asked more often."""

    def __init__(self, api: Api, run: Run, *, ours: bool = True) -> None:
        # A copy, so that the requests of each run are counted apart.
        self.api = replace(api, requests=0)
        self.run, self.ours = run, ours
        self.cancelled: bool | None = None
        """Whether the platform agreed to cancel. None if it was not asked."""
        self._woken = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.ours and self.unfinished:
            self.cancelled = await self.cancel()

    @property
    def unfinished(self) -> bool:
        """Whether the run may still be going on."""
        gone = self.run.finding is not None and self.run.finding.reason in _GONE
        return not self.run.finished and not gone

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        """The finished run, or its last known state. The wait ends early once `decided` says so."""
        poller = Poller(self.api, self.read, known=self.ours, watchful=decided is not None, metered=self.metered)
        try:
            while not self.run.finished and not (decided and self.run.cases and decided(self.run)):
                self.run = _merge(self.run, await poller.next(self.run, self._woken))
                on_progress(self.run)
            self.run = replace(self.run, tested=await self.verify())
        except GateError as error:
            self.run = replace(self.run, finding=poller.explain(error.finding, self.run))
        return self.run

    def wake(self) -> None:
        """Makes `wait` ask `decided` now, and not only after its next poll."""
        self._woken.set()

    async def read(self) -> Run:
        """The run as it stands, with the cases that are done."""
        return self.run

    async def verify(self) -> str | None:
        """Called when the wait is over. The digest of the revision that ran, or None if it was the deployed agent.

        Raises a GateError if a revision was asked for and the platform does not show that it ran.
        """
        return None

    async def cancel(self) -> bool | None:
        """Whether the platform agreed. None where it has no such call."""
        return None

    def _refuse_foreign(self, foreign: bool) -> None:
        """Another agent's run is a wrong `run-id`. If we started it, the adapter reports a contradiction instead."""
        if foreign and not self.ours:
            raise GateError(Reason.RUN_NOT_FOUND)


def _merge(before: Run, after: Run) -> Run:
    # Some facts come only with the start. A total that shrinks must not make lost cases vanish.
    return replace(
        after,
        total=max(before.total, after.total),
        url=after.url or before.url,
        version=after.version or before.version,
        notes=tuple(dict.fromkeys(before.notes + after.notes)),
    )
