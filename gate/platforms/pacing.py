"""When to poll next: seldom while the end is far off, often when it may be near. No I/O, no clock.

The factors were fitted on simulated runs of 20 to 100 cases with 1 to 50 workers. `make bench` measures the result.
"""

import math

SHORTEST_GAP = 0.52
"""At most two requests a second, as the server sees them."""
BLIND_GAP = 4.0
"""The longest gap when progress says little about the end: under the 5 s of a plain polling loop."""
LONGEST_GAP = 60.0

_FEW_CASES = 3
# Before the first result, the gap is a multiple of the time waited: large, unless few cases could end the run soon.
_BLIND_GROWTH, _BLIND_GROWTH_OF_FEW = 7, 0.25
# The cases that are surely left are fewer than those left: by so many deviations, by part of a case, and by a share.
_DEVIATIONS, _CASE_UNDER_WAY, _TRUSTED_SHARE = 0.55, 0.7, 0.8
# How many polls fall into the last few cases, and into a stall as long as the one so far.
_POLLS_AT_THE_END, _POLLS_IN_A_STALL = 18, 28
_MOST_EXTRAPOLATION = 5
"""A gap is at most this many times the span over which the pace was measured."""


class Pacer:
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
            return min(elapsed * (_BLIND_GROWTH if left > _FEW_CASES else _BLIND_GROWTH_OF_FEW), BLIND_GAP)
        # Pace is measured from the first results, so that time spent in a queue does not count.
        since, at_first = self._first
        watched, seen = max(elapsed - since, 0.001), self._done - at_first + 1
        seconds_a_case = watched / seen
        # Cases vary in length, and so does a pace that was measured on few of them.
        deviation = math.sqrt(left + left * left / seen)
        surely_left = _TRUSTED_SHARE * (left - _DEVIATIONS * deviation - _CASE_UNDER_WAY)
        # Parallel workers can finish all that they hold at once. The wait for the first results bounds their number.
        in_flight = max(at_first, since / seconds_a_case)
        soonest = min(surely_left * seconds_a_case, max(BLIND_GAP, (surely_left - in_flight) * seconds_a_case))
        # Near the end, slow cases and a long stall both make any one moment less likely to be the last.
        last_cases, stall = min(left, _FEW_CASES) * seconds_a_case, elapsed - self._moved_at
        closing = max(last_cases / _POLLS_AT_THE_END, stall / _POLLS_IN_A_STALL)
        return max(min(soonest, _MOST_EXTRAPOLATION * watched), min(closing, BLIND_GAP))
