"""`min-pass-rate`, in exact arithmetic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean, stdev

from gate.history.baseline import Baseline
from gate.history.model import FAIL, SUSPECTED, tally_of
from gate.model.policy import Policy
from gate.model.reason import Finding, Reason, finding
from gate.rules.classify import JudgedCase


@dataclass(frozen=True, slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    ungraded: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.ungraded

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.passed + other.passed, self.failed + other.failed, self.ungraded + other.ungraded)


def passes_needed(counts: Counts, policy: Policy) -> int:
    return math.ceil(Fraction(policy.min_pass_rate) * counts.total / 100)


def threshold_rule(counts: Counts, policy: Policy) -> Iterator[Finding]:
    needed = passes_needed(counts, policy)
    if not counts.total:
        yield finding(Reason.EMPTY_SUITE)
    elif counts.passed + counts.ungraded < needed:
        cause = f"{needed} of {counts.total} cases must pass, and {counts.failed} failed."
        yield finding(Reason.BELOW_THRESHOLD, cause=cause)
    elif counts.passed < needed:
        cause = f"{needed} of {counts.total} cases must pass. {counts.passed} did, and {counts.ungraded} had no grade."
        yield finding(Reason.UNGRADED, cause=cause)


_FEWEST_RUNS, _FEWEST_MISSES = 5, 2
_OFTEN = 0.1
_SAFE_DEVIATIONS = 2.5


@dataclass(frozen=True)
class CoinToss:
    """The base branch itself often misses the threshold."""

    misses: int
    runs: int
    safe_rate: int


def coin_toss(cases: Sequence[JudgedCase], baseline: Baseline, policy: Policy) -> CoinToss | None:
    """Goes by today's cases. The failures of a break are left out, since those are no bad luck."""
    records = (each.record for each in cases if each.record and not each.quarantined)
    strips = [record.strip.replace(SUSPECTED, FAIL) for record in records]
    tallies = (tally_of("".join(strip[column] for strip in strips)) for column in baseline.whole_runs)
    rates = [Fraction(100 * tally.passed, tally.runs) for tally in tallies if tally.runs]
    misses = sum(rate < policy.min_pass_rate for rate in rates)
    if len(rates) < _FEWEST_RUNS or misses < max(_FEWEST_MISSES, _OFTEN * len(rates)):
        return None
    safe = min(float(min(rates)), fmean(rates) - _SAFE_DEVIATIONS * stdev(map(float, rates)))
    return CoinToss(misses, len(rates), max(0, math.floor(safe)))
