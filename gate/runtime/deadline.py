"""The one limit on waiting. Time is the event loop's, so a test can pass in a loop whose time is simulated."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TypeVar

from gate.model.reason import GateError, Reason

T = TypeVar("T")

CUT_SHORT = (Reason.TIMEOUT, Reason.INTERRUPTED)
"""The reasons with which a deadline ends a wait."""


def now() -> float:
    return asyncio.get_running_loop().time()


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = now() + seconds
        self._timers: set[asyncio.Timeout] = set()
        self.interrupted = False

    @property
    def remaining(self) -> float:
        return self._end - now()

    def interrupt(self, grace: float = 0) -> None:
        """End every guarded wait, at the latest `grace` seconds from now."""
        self.interrupted = True
        self._end = min(self._end, now() + grace)
        for timer in self._timers:
            if not timer.expired():
                timer.reschedule(self._end)

    def check(self) -> None:
        if self.remaining <= 0:
            raise self._error()

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        """Raise a GateError out of whatever the body is waiting for when the time is up."""
        self.check()
        timer = asyncio.timeout_at(self._end)
        try:
            async with timer:
                self._timers.add(timer)
                yield
        except TimeoutError:
            if not timer.expired():
                raise
            raise self._error() from None
        finally:
            self._timers.discard(timer)

    async def sleep(self, seconds: float) -> None:
        async with self.guard():
            await asyncio.sleep(seconds)

    def _error(self) -> GateError:
        return GateError(Reason.INTERRUPTED if self.interrupted else Reason.TIMEOUT)


def background(work: Awaitable[T]) -> asyncio.Future[T]:
    task = asyncio.ensure_future(work)
    # If nothing comes to need the result, asyncio must not log its failure at exit.
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    return task
