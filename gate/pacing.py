"""When to poll next: seldom while the end is far off, often when it may be near. No I/O, no clock."""

import math

SHORTEST_GAP = 0.5
BLIND_GAP = 4.0
"""The longest gap when progress says nothing about the end: under the 5 s of a plain polling loop."""
LONGEST_GAP = 60.0


class Pacer:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._done = 0
        self._moved_at = 0.0
        self._polled_at = 0.0

    def gap(self, elapsed: float, done: int, total: int) -> float:
        """Seconds until the next poll, given what the latest one showed."""
        previous, self._polled_at = self._polled_at, elapsed
        if done > self._done:
            self._done, self._moved_at = done, elapsed
            # Pace is measured from the first results, so that time spent in a queue does not count.
            self._first = self._first or ((previous + elapsed) / 2, done)
        return min(max(self._estimate(elapsed, done, total - done), SHORTEST_GAP), LONGEST_GAP)

    def _estimate(self, elapsed: float, done: int, left: int) -> float:
        stalled = elapsed - self._moved_at
        if not self._first:
            return min(elapsed * (4 if left > 3 else 0.25), BLIND_GAP)
        since, at_first = self._first
        watched, seen = elapsed - since, done - at_first
        seconds_a_case = watched / (seen + 1)
        # The soonest end that is likely: cases vary in length, and so does a pace measured on few of them.
        margin = 0.8 * math.sqrt(left + left * left / (seen + 1))
        soonest = (left - margin - 0.5) * seconds_a_case
        return max(min(soonest, 3 * watched), min(stalled / 16, BLIND_GAP))
