"""An event loop whose clock jumps whenever the gate and the servers are all waiting. HTTP stays real."""

import asyncio
import math
import selectors
import socket
import threading

EPOCH = 1_800_000_000


class VirtualTime:
    def __init__(self):
        self.elapsed = 0.0
        self._sleepers = {}
        self._lock = threading.Lock()
        self._closed = False

    def now(self):
        return EPOCH + self.elapsed

    def sleep(self, seconds):
        """For a server's thread, which is named after its client's port."""
        woken = threading.Event()
        with self._lock:
            if seconds > 0 and not self._closed:
                self._sleepers[threading.current_thread().name] = (self.elapsed + seconds, woken)
            else:
                woken.set()
        woken.wait()
        if self._closed:
            raise ConnectionAbortedError

    def close(self):
        self._closed = True
        self._wake(math.inf)

    def new_loop(self):
        clock = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                while True:
                    idle = clock._idle(self.get_map())
                    events = super().select(0 if idle or timeout == 0 else 0.002)
                    if events or timeout == 0 or (idle and clock._jump(timeout)):
                        return events

        class Loop(asyncio.SelectorEventLoop):
            def time(self):
                return clock.elapsed

        return Loop(Selector())

    def _idle(self, watched):
        if any(thread.name == "github" for thread in threading.enumerate()):
            return False
        for descriptor in watched:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
                address = copy.getsockname()
            if isinstance(address, tuple) and f"client-{address[1]}" not in self._sleepers:
                return False
        return True

    def _jump(self, timeout):
        with self._lock:
            moments = [moment for moment, _ in self._sleepers.values()]
        moments += [] if timeout is None else [self.elapsed + max(timeout, 1e-6)]
        if moments:
            self.elapsed = min(moments)
            self._wake(self.elapsed)
        return bool(moments)

    def _wake(self, until):
        with self._lock:
            for name, (moment, woken) in list(self._sleepers.items()):
                if moment <= until:
                    del self._sleepers[name]
                    woken.set()
