"""An event loop whose clock jumps whenever the gate and the servers are all waiting. HTTP stays real.

A server's thread is named after its client's port, which is how the clock knows what the gate is waiting for.
One that serves a child process of the gate is named after that process.
"""

import asyncio
import math
import os
import selectors
import socket
import stat
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

EPOCH = 1_800_000_000


@dataclass
class _Sleeper:
    until: float
    woken: threading.Event = field(default_factory=threading.Event)


class VirtualTime:
    def __init__(self):
        self.elapsed = 0.0
        self._sleepers = {}
        self._turns = {}
        """The name of the request that a thread is serving in `turn`."""
        self._children = []
        self._transports = []
        self._lock = threading.Lock()
        self._closed = False

    def now(self):
        return EPOCH + self.elapsed

    def sleep(self, seconds):
        """For a server's thread."""
        if seconds > 0:
            self._sleep_until(self.elapsed + seconds)
        if self._closed:
            raise ConnectionAbortedError

    @contextmanager
    def turn(self, request_name):
        """Holds a request until the gate has nothing more to send. Those held are served one at a time, by name."""
        thread = threading.current_thread().name
        with self._lock:
            self._turns[thread] = request_name
        try:
            self._sleep_until(self.elapsed)
            yield
        finally:
            with self._lock:
                self._turns.pop(thread, None)

    def watch(self, child):
        """Time stands still while this Popen runs, unless a server's thread sleeps in its name."""
        self._children.append(child)
        return child

    def close(self):
        with self._lock:
            self._closed = True
            for sleeper in self._sleepers.values():
                sleeper.woken.set()

    def new_loop(self):
        clock = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                if timeout == 0:
                    return super().select(0)
                timer = math.inf if timeout is None else clock.elapsed + max(timeout, 1e-6)
                while True:
                    awaited = _server_threads(self.get_map())
                    awaited += [f"process-{child.pid}" for child in clock._children if child.poll() is None]
                    idle = clock._idle(awaited)
                    if events := super().select(0 if idle else 0.001):
                        return events
                    if idle and not clock._wake_next(timer, awaited) and timer < math.inf:
                        clock.elapsed = timer
                        return []

        class Loop(asyncio.SelectorEventLoop):
            def time(self):
                return clock.elapsed

            async def subprocess_exec(self, *arguments, **options):
                transport, protocol = await super().subprocess_exec(*arguments, **options)
                clock._transports.append(transport)
                return transport, protocol

            def close(self):
                # A request that the gate gave up on still takes effect.
                while clock._is_serving() or clock._wake_next(clock.elapsed, []):
                    threading.Event().wait(0.001)
                super().close()

        return Loop(Selector())

    def _sleep_until(self, moment):
        sleeper = _Sleeper(moment)
        with self._lock:
            if self._closed:
                return
            self._sleepers[threading.current_thread().name] = sleeper
        sleeper.woken.wait()

    def _is_serving(self):
        with self._lock:
            return not self._turns.keys() <= self._sleepers.keys()

    def _idle(self, awaited):
        if self._is_serving() or any(thread.name == "github" for thread in threading.enumerate()):
            return False
        if any(transport.get_returncode() is None for transport in self._transports):
            return False
        return all(thread in self._sleepers for thread in awaited)

    def _wake_next(self, latest, awaited):
        """Wakes one sleeper, if any is due by `latest`. Equal requests go in the order in which the gate sent them."""

        def place(thread):
            sent = awaited.index(thread) if thread in awaited else -1
            return self._sleepers[thread].until, self._turns.get(thread, ""), sent

        with self._lock:
            thread = min(self._sleepers, key=place, default=None)
            if thread is None or self._sleepers[thread].until > latest:
                return False
            sleeper = self._sleepers.pop(thread)
            self.elapsed = max(self.elapsed, sleeper.until)
        sleeper.woken.set()
        return True


def _server_threads(descriptors):
    threads = []
    for descriptor in descriptors:
        if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            continue
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
            address = copy.getsockname()
        if isinstance(address, tuple):
            threads.append(f"client-{address[1]}")
    return threads
