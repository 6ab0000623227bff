"""Catches SIGINT and SIGTERM from the first moment: as PID 1, a signal without a handler is ignored."""

import signal
from collections.abc import Callable


class Signals:
    def __init__(self) -> None:
        self.received = False
        self._wake: Callable[[], object] = lambda: None

    def install(self) -> "Signals":
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.receive)
        return self

    def receive(self, *_: object) -> None:
        self.received = True
        self._wake()

    def notify(self, *listeners: Callable[[], object]) -> None:
        """Call the listeners in the running event loop on a signal, or now if one has already come."""
        import asyncio  # Too slow to import before the handlers are in place.

        loop = asyncio.get_running_loop()

        def tell() -> None:
            for listener in listeners:
                listener()

        self._wake = lambda: loop.is_closed() or loop.call_soon_threadsafe(tell)
        if self.received:
            tell()
