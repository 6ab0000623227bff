"""A suite's past, made ready to judge a run by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from gate.rules.history import Entry, Extent, Past
from gate.rules.marks import ABSENT, BROKE
from gate.rules.record import Check, Record, record_of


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
    checks = _current_checks(past.runs)
    current = range(checks[0].columns.start, len(past.runs))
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


def _current_checks(runs: Sequence[Entry]) -> list[Check]:
    checks: list[Check] = []
    start = 0
    for (_, commit), group in groupby(runs, lambda run: (run.at, run.commit)):
        entries = list(group)
        if any(entry.losses for entry in entries):
            checks.clear()
        checks.append(Check(slice(start, start + len(entries)), commit))
        start += len(entries)
    return checks
