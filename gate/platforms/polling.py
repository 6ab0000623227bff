"""Reads a run again and again, at the right pace and through brief outages."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Run
from gate.platforms.api import Api
from gate.platforms.pacing import BLIND_GAP, LONGEST_GAP, SHORTEST_GAP, Pacer
from gate.runtime.deadline import CUT_SHORT, now

MISSING_SECONDS = 30
"""How long a run that we know exists may answer 404, as a lagging replica would."""
SETTLING_SECONDS = 120
"""How long results may trail a run's end. Vapi's own client allows the same."""
_MOST_PAGES_AWAITED = 8
_UNMETERED_SHARE, _UNMETERED_GAP = 0.25, 0.25
"""Where polls are not metered: the share of the usual gap that is waited, and the shortest gap."""
_SURVIVABLE = (Reason.UNREACHABLE, Reason.WRONG_ADDRESS)


class Poller:
    def __init__(
        self, api: Api, read: Callable[[], Awaitable[Run]], *, known: bool, watchful: bool, metered: bool
    ) -> None:
        """`known` says that the run surely exists, and `watchful` that any result may end the wait."""
        self._api, self._read, self._known = api, read, known
        self._metered = metered
        self._longest_gap = BLIND_GAP if watchful else LONGEST_GAP
        self._pacer, self._began = Pacer(), now()
        self._asked_at: float | None = None
        self._pages = 0
        self._answered_at = float("-inf")
        self._settled_by = float("inf")
        self._last_error: Finding | None = None

    async def next(self, latest: Run, woken: asyncio.Event) -> Run:
        """If `woken` is set before the poll is due, none is made and `latest` is returned."""
        async with self._api.deadline.guard():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._in_time(self._gap(latest))):
                    await woken.wait()
        if woken.is_set():
            woken.clear()
            return latest
        self._asked_at, requests = now(), self._api.requests
        run = await self._read_patiently()
        self._pages = self._api.requests - requests
        if run.settling:
            self._settled_by = min(self._settled_by, now() + SETTLING_SECONDS)
        return replace(run, finished=True) if now() >= self._settled_by else run

    def explain(self, found: Finding, run: Run) -> Finding:
        if found.reason not in CUT_SHORT:
            return found
        cause = f"{found.cause} {len(run.cases)} of {run.total} cases were done."
        source = found if found.quotes else self._last_error or found
        return finding(found.reason, *source.quotes, cause=cause, said=source.said)

    def _gap(self, latest: Run) -> float:
        if self._asked_at is None:
            return SHORTEST_GAP if self._known else 0
        paced = min(self._pacer.gap(now() - self._began, len(latest.cases), latest.total), self._longest_gap)
        if not self._metered:
            return max(paced * _UNMETERED_SHARE, _UNMETERED_GAP) - (now() - self._asked_at)
        # Counted from the request, not the reply; a poll of several pages waits for each.
        floor = SHORTEST_GAP * min(self._pages, _MOST_PAGES_AWAITED)
        gap = max(paced, floor) - (now() - self._asked_at)
        # A poll may arrive late, but not after its reply: so the server never sees three in a second.
        gap = max(gap, self._answered_at + 1 - now())
        self._answered_at = now()
        return gap

    def _in_time(self, seconds: float) -> float:
        # One last look just before the deadline, lest a finished run be called a timeout.
        last_look = self._api.deadline.remaining - 1
        return min(seconds, last_look) if last_look >= SHORTEST_GAP else seconds

    async def _read_patiently(self) -> Run:
        lost_at = float("inf")
        while True:
            try:
                run = await self._read()
            except GateError as error:
                if error.reason is Reason.RUN_NOT_FOUND and self._known:
                    lost_at = min(lost_at, now() + MISSING_SECONDS)
                    if now() >= lost_at:
                        raise GateError(Reason.RUN_LOST) from None
                elif error.reason not in _SURVIVABLE:
                    raise
                self._last_error = error.finding
                await self._api.deadline.sleep(self._in_time(1 if error.reason is Reason.RUN_NOT_FOUND else BLIND_GAP))
            else:
                self._known, self._last_error = True, None
                return run
