"""Compares tokens and latency with the base, case by case, and holds them to their limits. See docs/budgets.md."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from statistics import median, median_high, median_low

from gate.model.policy import Policy
from gate.model.reason import Finding, Reason, finding
from gate.model.run import Outcome
from gate.model.text import percent, plural
from gate.rules.classify import Need
from gate.rules.evidence import Evidence, Sample

_ERROR_CHANCE = 0.05
"""How often the true median ratio may lie beyond each of its bounds."""
_CLEAR_RATIO = 1.1
"""A smaller change is not worth a line in the report."""
_HISTORY_RUNS = 5
_CONFIRMING_RUNS = 2
"""Of each side, before a limit blocks."""
_SHORTEST_MS = 100
"""A quicker case counts as taking this long, since its time is the runner's and not a model's."""

Figures = Mapping[str, float]
"""One run's tokens or milliseconds, by case."""


class Measure(StrEnum):
    TOKENS = "tokens"
    LATENCY = "latency"

    @property
    def setting(self) -> str:
        return "max-token-increase" if self is Measure.TOKENS else "max-latency-increase"

    def limit(self, policy: Policy) -> Decimal | None:
        return policy.max_token_increase if self is Measure.TOKENS else policy.max_latency_increase


@dataclass(frozen=True)
class Usage:
    """How one measure compares with the base."""

    measure: Measure
    cases: int
    """How many have a figure on both sides."""
    ratio: float
    """The median of their own ratios, change over base."""
    low: float
    high: float
    """The bounds of that median. With too few cases for any, they are 0 and infinity."""
    before: float
    after: float
    """The median figure on each side."""

    @property
    def is_bounded(self) -> bool:
        return self.high < math.inf

    @property
    def is_clear(self) -> bool:
        return self.low >= _CLEAR_RATIO or self.high <= 1 / _CLEAR_RATIO

    def seems_over(self, limit: Decimal) -> bool:
        return self.ratio > _ratio_of(limit)

    def is_over(self, limit: Decimal) -> bool:
        return self.low > _ratio_of(limit)


def _ratio_of(limit: Decimal) -> float:
    return float(1 + limit / 100)


def usages(evidence: Evidence) -> tuple[Usage, ...]:
    """For each measure that can be compared."""
    return tuple(filter(None, (_usage(measure, evidence) for measure in Measure)))


def usage_rule(evidence: Evidence, policy: Policy) -> Iterator[Finding]:
    for measure, limit in _limits(policy):
        usage = _usage(measure, evidence)
        if usage is None:
            if not _stores_the_first_figures(measure, evidence):
                yield _nothing_to_compare(measure, evidence)
        elif usage.is_over(limit):
            reason = Reason.TOKEN_INCREASE if measure is Measure.TOKENS else Reason.LATENCY_INCREASE
            cause = f"`{measure.setting}` is {percent(limit)}, and the typical case grew by clearly more."
            yield finding(reason, cause=cause)
        elif usage.seems_over(limit) and not usage.is_bounded:
            cause = f"`{measure.setting}` may be exceeded, but {plural(usage.cases, 'case')} cannot rule out noise."
            yield finding(Reason.USAGE_UNKNOWN, cause=cause, remedy="Add cases to the suite, or raise the limit.")


def usage_need(evidence: Evidence, policy: Policy) -> Need | None:
    """The whole runs that the limits still need: one of the base to compare with, and more before they block."""
    for measure, limit in _limits(policy):
        usage = _usage(measure, evidence)
        if usage is None and _base_is_untried(evidence) and _figures(measure, evidence.samples[0]):
            return Need(base=1, whole=True)
        if usage and usage.seems_over(limit):
            change, base = (_CONFIRMING_RUNS - len(evidence.whole_runs(of_base=side)) for side in (False, True))
            need = Need(max(change, 0), max(base, 0) if evidence.comparison.runs_base else 0, whole=True)
            if need.change or need.base:
                return need
    return None


def _base_is_untried(evidence: Evidence) -> bool:
    return evidence.comparison.runs_base and not evidence.whole_runs(of_base=True)


def _stores_the_first_figures(measure: Measure, evidence: Evidence) -> bool:
    """Whether this job adds the figures that the history lacks. It cannot be expected to have any to compare with."""
    return evidence.comparison.records and bool(_figures(measure, evidence.samples[0]))


def _limits(policy: Policy) -> list[tuple[Measure, Decimal]]:
    return [(measure, limit) for measure in Measure if (limit := measure.limit(policy)) is not None]


def _nothing_to_compare(measure: Measure, evidence: Evidence) -> Finding:
    if not _figures(measure, evidence.samples[0]):
        cause = f"`{measure.setting}` is set, but the run reports no {measure} for its cases."
        remedy = f"Have the suite report each case's {measure}, or remove `{measure.setting}`."
    else:
        cause = f"`{measure.setting}` is set, but the base's {measure} could be compared for too few cases, or none."
        remedy = "Run this workflow on the base branch with a history, then re-run this job."
        if _base_is_untried(evidence):
            remedy = "Leave `confirm-runs` and `timeout` room for one run of the base, then re-run this job."
    return finding(Reason.USAGE_UNKNOWN, cause=cause, remedy=remedy)


def _usage(measure: Measure, evidence: Evidence) -> Usage | None:
    """Fresh runs of the base come before the history, since they share the day and the runner with the change's."""
    if not evidence.first or not evidence.first.finished:
        return None
    changes = [_figures(measure, sample) for sample in evidence.whole_runs(of_base=False)]
    fresh = [] if evidence.base_doubt else [_figures(measure, each) for each in evidence.whole_runs(of_base=True)]
    base = _typical(fresh) or _typical(_from_history(measure, evidence, changes[0]))
    pooled = _compare(measure, base, _typical(changes))
    # A slow minute raises all the figures of one run. So if one of two runs is clearly lower, it alone counts.
    if pooled and len(changes) == _CONFIRMING_RUNS:
        for single in (_compare(measure, base, change) for change in changes):
            if single and single.high < pooled.low:
                return single
    return pooled


def _figures(measure: Measure, sample: Sample) -> Figures:
    """An ungraded case may have been cut short, so its figure is left out."""
    graded = {key: cases[0] for key, cases in sample.results.items() if cases[0].outcome is not Outcome.UNGRADED}
    values = {key: case.tokens if measure is Measure.TOKENS else case.latency_ms for key, case in graded.items()}
    return _comparable(measure, values)


def _comparable(measure: Measure, values: Mapping[str, float | None]) -> Figures:
    known = {key: value for key, value in values.items() if value is not None and 0 <= value < math.inf}
    if measure is Measure.LATENCY:
        return {key: max(value, _SHORTEST_MS) for key, value in known.items()}
    return {key: value for key, value in known.items() if value}


def _from_history(measure: Measure, evidence: Evidence, change: Figures) -> list[Figures]:
    """The history's latest runs, back to its last clear change: a rise that was merged is no later change's fault."""
    history, commit = evidence.comparison.history, evidence.comparison.ci.commit
    runs: list[Figures] = []
    for run in reversed(history.runs if history else ()):
        # A job that is run again must not be compared with itself.
        if not run.snapshot or (commit and run.commit == commit):
            continue
        figures = _comparable(measure, run.snapshot.tokens if measure is Measure.TOKENS else run.snapshot.latency_ms)
        if not _overlap(figures, change):
            continue
        step = _compare(measure, figures, runs[0]) if runs else None
        if len(runs) == _HISTORY_RUNS or (step and step.is_clear):
            break
        runs.append(figures)
    return runs


def _typical(runs: Iterable[Figures]) -> Figures:
    """Each case's median. Between two middle figures it is their geometric mean, as suits ratios."""
    by_case = defaultdict(list)
    for run in runs:
        for key, value in run.items():
            by_case[key].append(value)
    return {key: math.sqrt(median_low(values) * median_high(values)) for key, values in by_case.items()}


def _overlap(base: Figures, change: Figures) -> Sequence[str]:
    """The cases that both sides measured, if they are at least half of the change's. Fewer do not stand for it."""
    shared = [key for key in change if key in base]
    return shared if 2 * len(shared) >= len(change) else []


def _compare(measure: Measure, base: Figures, change: Figures) -> Usage | None:
    keys = _overlap(base, change)
    if not keys:
        return None
    ratios = sorted(change[key] / base[key] for key in keys)
    rank = _bounding_rank(len(ratios))
    low, high = (ratios[rank - 1], ratios[-rank]) if rank else (0, math.inf)
    before, after = (median(side[key] for key in keys) for side in (base, change))
    return Usage(measure, len(keys), median(ratios), low, high, before, after)


def _bounding_rank(count: int) -> int:
    """The sign test: the highest rank whose value lies above the true median with at most `_ERROR_CHANCE`."""
    chance = 0.0
    for rank in range(count):
        log_ways = math.lgamma(count + 1) - math.lgamma(rank + 1) - math.lgamma(count - rank + 1)
        chance += math.exp(log_ways - count * math.log(2))
        if chance > _ERROR_CHANCE:
            return rank
    return count
