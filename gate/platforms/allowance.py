"""Keeps the suites of one step within the rate limits of a platform that they share."""

from collections import deque

from gate.runtime.deadline import now


class Window:
    def __init__(self, requests: int, seconds: float) -> None:
        self._slots: deque[float] = deque(maxlen=requests)
        self._seconds = seconds

    def reserve(self) -> float:
        """Take the next free slot, and return the seconds until it."""
        full = len(self._slots) == self._slots.maxlen
        self._slots.append(max(now(), self._slots[0] + self._seconds) if full else now())
        return self._slots[-1] - now()


class Allowance:
    def __init__(self, starts_per_minute: int, reads_per_minute: int) -> None:
        # A second to spare, since the server's minute begins when the first start arrives.
        self.starts = Window(starts_per_minute, 61)
        # Short windows: a poll that waits for a slot should not wait a minute.
        self.reads = Window(reads_per_minute // 6, 10)
