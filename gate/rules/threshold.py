"""`min-pass-rate`, in exact arithmetic."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean, stdev

from gate.history.baseline import Baseline
from gate.history.model import FAIL, SUSPECTED, tally_of
from gate.model.policy import Policy
from gate.model.reason import Finding, Reason, finding
from gate.model.run import Outcome
from gate.rules.classify import OF_THE_BASE, Classification, JudgedCase
from gate.rules.evidence import Evidence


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


def counts_of(outcomes: Iterable[Outcome], total: int) -> Counts:
    """What is missing of `total` is ungraded."""
    found = Counter(outcomes)
    passed, failed = found[Outcome.PASSED], found[Outcome.FAILED]
    return Counts(passed, failed, total - passed - failed)


_MOST_POOLED_RUNS, _RUNS_A_ROUND = 5, 2
_LUCKY_DEVIATIONS = 3
"""A miss by more standard errors than this is no bad luck."""


@dataclass(frozen=True)
class Pool:
    """The whole runs that the threshold judges together."""

    counts: Counts
    runs: int = 1


def pool_of(first: Counts, cases: Sequence[JudgedCase], evidence: Evidence, policy: Policy) -> Pool:
    """The first run, and with `max-regressions` the next ones for as long as the threshold is missed."""
    pool = Pool(first)
    if policy.max_regressions is None:
        return pool
    for sample in evidence.whole_runs(of_base=False)[1:_MOST_POOLED_RUNS]:
        # Each look is one more chance for an agent that is short to pass by luck, so there is one a round.
        if (pool.runs - 1) % _RUNS_A_ROUND == 0 and not _misses(pool.counts, policy):
            break
        results = (sample.results.get(each.key) for each in cases if not each.quarantined)
        counts = counts_of((found[0].outcome for found in results if found), first.total)
        # A run with gaps would turn a miss into a doubt.
        pool = Pool(pool.counts + Counts(counts.passed, counts.failed), pool.runs + 1)
    return pool


def _misses(counts: Counts, policy: Policy) -> bool:
    return counts.passed + counts.ungraded < passes_needed(counts, policy)


def runs_to_pool(pool: Pool, cases: Sequence[JudgedCase], policy: Policy) -> int:
    """How many more whole runs a miss is worth now: none, unless luck could explain it and they could make it good."""
    counts, left = pool.counts, _MOST_POOLED_RUNS - pool.runs
    if not _misses(counts, policy):
        return 0
    rate = float(policy.min_pass_rate) / 100
    shortfall = rate * counts.total - counts.passed - counts.ungraded
    counted = [each for each in cases if not each.quarantined]
    hopeless = sum(each.classification in (Classification.REGRESSED, *OF_THE_BASE) for each in counted)
    most_gain = left * (len(counted) * (1 - rate) - hopeless)
    if shortfall > min(_LUCKY_DEVIATIONS * math.sqrt(counts.total * rate * (1 - rate)), most_gain + 1e-9):
        return 0
    return min(_RUNS_A_ROUND, left)


def threshold_rule(pool: Pool, policy: Policy) -> Iterator[Finding]:
    counts, needed = pool.counts, passes_needed(pool.counts, policy)
    must = f"{needed} of {counts.total} cases must pass"
    if pool.runs > 1:
        must = f"Over {pool.runs} runs, {needed} of {counts.total} results must pass"
    if not counts.total:
        yield finding(Reason.EMPTY_SUITE)
    elif _misses(counts, policy):
        yield finding(Reason.BELOW_THRESHOLD, cause=f"{must}, and {counts.failed} failed.")
    elif counts.passed < needed:
        yield finding(Reason.UNGRADED, cause=f"{must}. {counts.passed} did, and {counts.ungraded} had no grade.")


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
    by_case = [record.outcomes.replace(SUSPECTED, FAIL) for record in records]
    tallies = (tally_of("".join(outcomes[column] for outcomes in by_case)) for column in baseline.whole_runs)
    rates = [Fraction(100 * tally.passed, tally.runs) for tally in tallies if tally.runs]
    misses = sum(rate < policy.min_pass_rate for rate in rates)
    if len(rates) < _FEWEST_RUNS or misses < max(_FEWEST_MISSES, _OFTEN * len(rates)):
        return None
    safe = min(float(min(rates)), fmean(rates) - _SAFE_DEVIATIONS * stdev(map(float, rates)))
    return CoinToss(misses, len(rates), max(0, math.floor(safe)))
