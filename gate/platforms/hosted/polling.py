"""Follows one open run: the handle, the reads through brief outages, and their pace."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, Self

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Run
from gate.platforms.hosted.http import Api
from gate.runtime.deadline import CUT_SHORT, now

SHORTEST_GAP = 0.52
"""At most two requests a second, as the server sees them."""
DEFAULT_GAP = 4.0
"""The longest gap when progress says little about the end: under the 5 s of a plain polling loop."""
LONGEST_GAP = 60.0

_FEW_CASES = 3
# Before the first result, the gap is a multiple of the time waited: large, unless few cases could end the run soon.
_GROWTH, _GROWTH_WITH_FEW_CASES = 7, 0.25
# A safe estimate of the cases left takes off so many deviations and part of a case, and keeps this share of the rest.
_DEVIATIONS, _CASE_UNDER_WAY, _TRUSTED_SHARE = 0.55, 0.7, 0.8
# How many polls fall into the last few cases, and into a stall as long as the one so far.
_POLLS_AT_THE_END, _POLLS_IN_A_STALL = 18, 28
_MOST_EXTRAPOLATION = 5
"""A gap is at most this many times the span over which the pace was measured."""


class Pacer:
    """When to poll next: seldom while the end is far off, often when it may be near.

    The factors were fitted on simulated runs of 20 to 100 cases with 1 to 50 workers. `make bench` measures the result.
    """

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        """About when the first results came, and how many they were."""
        self._done = 0
        self._moved_at = 0.0
        self._polled_at = 0.0

    def gap(self, elapsed: float, done: int, total: int) -> float:
        """Seconds until the next poll, given what the latest one showed."""
        previous, self._polled_at = self._polled_at, elapsed
        if done > self._done:
            self._done, self._moved_at = done, elapsed
            self._first = self._first or ((previous + elapsed) / 2, done)
        return min(max(self._estimate(elapsed, max(0, total - self._done)), SHORTEST_GAP), LONGEST_GAP)

    def _estimate(self, elapsed: float, left: int) -> float:
        if not self._first:
            return min(elapsed * (_GROWTH if left > _FEW_CASES else _GROWTH_WITH_FEW_CASES), DEFAULT_GAP)
        # Pace is measured from the first results, so that time spent in a queue does not count.
        since, at_first = self._first
        watched, seen = max(elapsed - since, 0.001), self._done - at_first + 1
        seconds_a_case = watched / seen
        # Cases vary in length, and so does a pace that was measured on few of them.
        deviation = math.sqrt(left + left * left / seen)
        surely_left = _TRUSTED_SHARE * (left - _DEVIATIONS * deviation - _CASE_UNDER_WAY)
        # Parallel workers can finish all that they hold at once. The wait for the first results bounds their number.
        in_flight = max(at_first, since / seconds_a_case)
        soonest = min(surely_left * seconds_a_case, max(DEFAULT_GAP, (surely_left - in_flight) * seconds_a_case))
        # Near the end, slow cases and a long stall both make any one moment less likely to be the last.
        last_cases, stall = min(left, _FEW_CASES) * seconds_a_case, elapsed - self._moved_at
        closing = max(last_cases / _POLLS_AT_THE_END, stall / _POLLS_IN_A_STALL)
        return max(min(soonest, _MOST_EXTRAPOLATION * watched), min(closing, DEFAULT_GAP))


MISSING_SECONDS = 30
"""How long a run that we know exists may answer 404, as a lagging replica would."""
SETTLING_SECONDS = 120
"""How long results may trail a run's end. Vapi's own client allows the same."""
_MOST_PAGES_AWAITED = 8
_UNMETERED_SHARE, _UNMETERED_GAP = 0.25, 0.25
"""Where polls are not metered: the share of the usual gap that is waited, and the shortest gap."""
_TEMPORARY = (Reason.UNREACHABLE, Reason.WRONG_ADDRESS)


def with_progress(found: Finding, run: Run) -> Finding:
    """A timeout or an interruption says how far the run had come."""
    if found.reason not in CUT_SHORT:
        return found
    return replace(found, cause=f"{found.cause} {len(run.cases)} of {run.total} cases were done.")


class Poller:
    def __init__(
        self, api: Api, read: Callable[[], Awaitable[Run]], *, known: bool, may_end_early: bool, metered: bool
    ) -> None:
        """`known` says that the run surely exists, and `may_end_early` that any result may end the wait."""
        self._api, self._read, self._known = api, read, known
        self._metered = metered
        self._longest_gap = DEFAULT_GAP if may_end_early else LONGEST_GAP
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
                async with asyncio.timeout(self._before_deadline(self._gap(latest))):
                    await woken.wait()
        if woken.is_set():
            woken.clear()
            return latest
        self._asked_at, requests = now(), self._api.requests
        run = await self._read_through_outages()
        self._pages = self._api.requests - requests
        if run.settling:
            self._settled_by = min(self._settled_by, now() + SETTLING_SECONDS)
        return replace(run, finished=True) if now() >= self._settled_by else run

    def explain(self, found: Finding, run: Run) -> Finding:
        if found.reason not in CUT_SHORT:
            return found
        source = found if found.quotes else self._last_error or found
        return with_progress(finding(found.reason, *source.quotes, cause=found.cause, said=source.said), run)

    def _gap(self, latest: Run) -> float:
        if self._asked_at is None:
            return SHORTEST_GAP if self._known else 0
        paced = min(self._pacer.gap(now() - self._began, len(latest.cases), latest.total), self._longest_gap)
        if not self._metered:
            return max(paced * _UNMETERED_SHARE, _UNMETERED_GAP) - (now() - self._asked_at)
        # Counted from the request, not the reply; a poll of several pages waits for each.
        floor = SHORTEST_GAP * min(self._pages, _MOST_PAGES_AWAITED)
        gap = max(paced, floor) - (now() - self._asked_at)
        # A request can arrive late, so the second is counted from an earlier reply. The server never sees three in one.
        gap = max(gap, self._answered_at + 1 - now())
        self._answered_at = now()
        return gap

    def _before_deadline(self, seconds: float) -> float:
        # One last look just before the deadline, so that a finished run is not called a timeout.
        last_look = self._api.deadline.remaining - 1
        return min(seconds, last_look) if last_look >= SHORTEST_GAP else seconds

    async def _read_through_outages(self) -> Run:
        lost_at = float("inf")
        while True:
            try:
                run = await self._read()
            except GateError as error:
                if error.reason is Reason.RUN_NOT_FOUND and self._known:
                    lost_at = min(lost_at, now() + MISSING_SECONDS)
                    if now() >= lost_at:
                        raise GateError(Reason.RUN_LOST) from None
                elif error.reason not in _TEMPORARY:
                    raise
                self._last_error = error.finding
                await self._api.deadline.sleep(
                    self._before_deadline(1 if error.reason is Reason.RUN_NOT_FOUND else DEFAULT_GAP)
                )
            else:
                self._known, self._last_error = True, None
                return run


_GONE = (Reason.RUN_LOST, Reason.RUN_NOT_FOUND)


class PollingHandle:
    """Implements `Handle`. An adapter subclasses it, unless its runs are finished from the start."""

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
        poller = Poller(self.api, self.read, known=self.ours, may_end_early=decided is not None, metered=self.metered)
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

    def _refuse_other_agent(self, foreign: bool) -> None:
        """Another agent's run is a wrong `run-id`. If we started it, the adapter reports a contradiction instead."""
        if foreign and not self.ours:
            raise GateError(Reason.RUN_NOT_FOUND)


def _merge(before: Run, after: Run) -> Run:
    # Some facts come only with the start. The total never shrinks, or a lost case would go unnoticed.
    return replace(
        after,
        total=max(before.total, after.total),
        url=after.url or before.url,
        version=after.version or before.version,
        notes=tuple(dict.fromkeys(before.notes + after.notes)),
    )
