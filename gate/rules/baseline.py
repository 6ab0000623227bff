"""A suite's past, made ready to judge a run by."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from gate.rules.history import Entry, Extent, Past
from gate.rules.marks import ABSENT, BROKE, plain, tally_of
from gate.rules.record import Check, Record, record_of

_RECOVERED_SHARE = 0.75
"""How much of a loss a check must make good. Half would too often be luck."""


@dataclass(frozen=True)
class Baseline:
    records: Mapping[str, Record]
    expected: frozenset[str]
    """The keys of the latest whole run's cases."""
    whole_runs: tuple[int, ...]
    """The columns of the whole runs that still describe the branch."""
    partial_runs: int
    broken_here: frozenset[str]
    """The cases that the commit under test is already known to have broken."""
    lost_here: bool
    """Whether that commit is already known to have made many cases worse."""

    def runs(self, *, partial: bool) -> int:
        """A run of a part of the suite counts only for another such run."""
        return len(self.whole_runs) + (self.partial_runs if partial else 0)


def baseline_of(past: Past, scope: tuple[str, ...] = (), commit: str | None = None) -> Baseline | None:
    if not past.cases:
        return None
    checks = _current_checks(past)
    current = _columns(checks)
    whole = [column for column in current if past.runs[column].extent is Extent.WHOLE]
    same_scope = [column for column in whole if past.runs[column].scope == scope]
    latest = (same_scope or whole)[-1:]
    here = [column for column, run in enumerate(past.runs) if commit and run.commit == commit]
    return Baseline(
        records={key: record_of(strip, checks) for key, strip in past.cases.items()},
        expected=frozenset(key for key, strip in past.cases.items() for column in latest if strip[column] != ABSENT),
        whole_runs=tuple(whole),
        partial_runs=sum(past.runs[column].extent is Extent.PART for column in current),
        broken_here=frozenset(key for key, strip in past.cases.items() for column in here if strip[column] == BROKE),
        lost_here=any(past.runs[column].losses for column in here),
    )


def _current_checks(past: Past) -> list[Check]:
    """Those that describe the branch as it is now.

    After many losses, only the checks since then do. Once a check does as well as before, only the others do.
    """
    current: list[Check] = []
    before_losses: list[Check] = []
    for check in _checks(past.runs):
        if before_losses and _recovered(past, before_losses, current[0], check):
            current, before_losses = before_losses, []
        elif current and any(run.losses for run in past.runs[check.columns]):
            current, before_losses = [], before_losses or current
        current.append(check)
    return current


def _checks(runs: Sequence[Entry]) -> Iterator[Check]:
    start = 0
    for (_, commit), group in groupby(runs, lambda run: (run.at, run.commit)):
        end = start + len(list(group))
        yield Check(slice(start, end), commit)
        start = end


def _recovered(past: Past, before: Sequence[Check], losing: Check, check: Check) -> bool:
    # A few cases, such as those of a smoke test, can all pass while the rest are still worse.
    if _has_whole_run(past, losing) and not _has_whole_run(past, check):
        return False
    good, bad, now = (_pass_rate(past, checks) for checks in (before, [losing], [check]))
    return now >= bad + _RECOVERED_SHARE * (good - bad)


def _has_whole_run(past: Past, check: Check) -> bool:
    return any(run.extent is Extent.WHOLE for run in past.runs[check.columns])


def _pass_rate(past: Past, checks: Sequence[Check]) -> float:
    """Of the runs that were not chosen for their failures."""
    columns = [column for column in _columns(checks) if past.runs[column].extent is not Extent.EXTRA]
    tally = tally_of(plain("".join(strip[column] for strip in past.cases.values() for column in columns)))
    return tally.passed / max(tally.runs, 1)


def _columns(checks: Sequence[Check]) -> list[int]:
    return [column for check in checks for column in range(check.columns.start, check.columns.stop)]
