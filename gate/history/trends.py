"""What a history shows over time: the figures of each job, and the broken, slipping and flaky cases.

All of it is only shown. No verdict rests on it.
"""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from gate.history.baseline import baseline_of
from gate.history.model import ABSENT, FAIL, PASS, Extent, SuiteHistory, Tally, graded, plain, tally_of

_BROKEN_AFTER = 5
"""Failures in a row."""
_RECENT = 3
"""A case that passed this many times in a row is not slipping any more. One that failed less often is not yet."""
_SLIPPING_LOG_RATIO = 6
"""How much better a drop must explain a case's runs than one steady pass rate does."""


@dataclass(frozen=True)
class Point:
    """The runs of one job, averaged."""

    commit: str | None
    at: datetime | None
    runs: int
    tally: Tally
    """As in a report's pass rate, an ungraded case counts as not passed."""
    tokens: float | None
    latency_ms: float | None


class Slip(NamedTuple):
    key: str
    before: Tally
    now: Tally


class Break(NamedTuple):
    key: str
    failures: int
    """In a row."""
    since: str | None
    """The commit of the first of them. None if the case has no pass in the history."""


def points(history: SuiteHistory) -> list[Point]:
    """Oldest first."""
    by_run = ["".join(outcomes) for outcomes in zip(*map(plain, history.cases.values()), strict=True)]
    found = []
    for (commit, at), group in groupby(_comparable(history), lambda column: _job_of(history, column)):
        columns = list(group)
        runs = [history.runs[column] for column in columns]
        outcomes = "".join(by_run[column] for column in columns).replace(ABSENT, "")
        tally = Tally(outcomes.count(PASS), len(outcomes) - outcomes.count(PASS))
        tokens, latency_ms = _mean(run.tokens for run in runs), _mean(run.latency_ms for run in runs)
        if tally.runs:
            found.append(Point(commit, at, len(runs), tally, tokens, latency_ms))
    return found


def broken(history: SuiteHistory) -> list[Break]:
    """The cases that keep failing, or whose break a check has confirmed. The newest break is first."""
    baseline = baseline_of(history)
    confirmed = {key for key, record in baseline.records.items() if record.confirmed} if baseline else set()
    found = []
    for key, outcomes in _current_cases(history):
        after_last_pass = outcomes.rfind(PASS) + 1
        failures = outcomes.count(FAIL, after_last_pass)
        if failures >= _BROKEN_AFTER or (failures and key in confirmed):
            first = history.runs[outcomes.index(FAIL, after_last_pass)]
            found.append(Break(key, failures, first.commit if after_last_pass else None))
    return sorted(found, key=lambda each: each.failures)


def slipping(history: SuiteHistory) -> list[Slip]:
    """The cases that pass clearly less often than they did, the largest drop first."""
    found = []
    for key, outcomes in _without_reruns(history):
        if split := _drop_in(outcomes):
            found.append(Slip(key, tally_of(outcomes[:split]), tally_of(outcomes[split:])))
    return sorted(found, key=lambda slip: pass_rate(slip.now) - pass_rate(slip.before))


def flaky(history: SuiteHistory) -> list[tuple[str, Tally]]:
    """The cases that began to fail more than once, those that change most often first."""
    changing = [(key, each) for key, each in _without_reruns(history) if (PASS + each).count(PASS + FAIL) > 1]
    changing.sort(key=lambda pair: -(pair[1].count(PASS + FAIL) + pair[1].count(FAIL + PASS)))
    return [(key, tally_of(outcomes)) for key, outcomes in changing]


def pass_rate(tally: Tally) -> float:
    return tally.passed / tally.runs


def _job_of(history: SuiteHistory, column: int) -> tuple[str | None, datetime | None]:
    return history.runs[column].commit, history.runs[column].at


def _mean(values: Iterable[int | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _comparable(history: SuiteHistory) -> list[int]:
    """The columns of the whole runs, or of the partial ones in a suite that is never run whole."""
    whole = [column for column, run in enumerate(history.runs) if run.extent is Extent.WHOLE]
    return whole or [column for column, run in enumerate(history.runs) if run.extent is Extent.PART]


def _current_cases(history: SuiteHistory) -> Iterator[tuple[str, str]]:
    """Those that are still in the suite, with their plain outcomes."""
    for latest in _comparable(history)[-1:]:
        for key, outcomes in history.cases.items():
            if outcomes[latest] != ABSENT:
                yield key, plain(outcomes)


def _without_reruns(history: SuiteHistory) -> Iterator[tuple[str, str]]:
    """Without the repeats of failing cases, which would make one bad minute count many times."""
    columns = [column for column, run in enumerate(history.runs) if run.extent is not Extent.RERUN]
    for key, outcomes in _current_cases(history):
        if FAIL in outcomes:
            yield key, graded("".join([outcomes[column] for column in columns]))


def _drop_in(outcomes: str) -> int | None:
    """The index at which the pass rate most likely fell, if it clearly did."""
    if outcomes.endswith(PASS * _RECENT):
        return None
    steady = _log_likelihood(tally_of(outcomes))
    best_ratio, best_split = float(_SLIPPING_LOG_RATIO), None
    for split in range(1, len(outcomes)):
        if outcomes[split - 1 : split + 1] != PASS + FAIL:
            continue
        before, now = tally_of(outcomes[:split]), tally_of(outcomes[split:])
        ratio = _log_likelihood(before) + _log_likelihood(now) - steady
        if now.failed >= _RECENT and pass_rate(now) < pass_rate(before) and ratio > best_ratio:
            best_ratio, best_split = ratio, split
    return best_split


def _log_likelihood(tally: Tally) -> float:
    return sum(count * math.log(count / tally.runs) for count in tally if count)
