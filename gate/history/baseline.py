"""What a suite's history says of each case: how often it passes, and whether it is broken."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import groupby
from typing import NamedTuple

from gate.history.model import (
    ABSENT,
    BROKE,
    FAIL,
    PASS,
    STILL_BROKEN,
    SUSPECTED,
    Extent,
    StoredRun,
    SuiteHistory,
    Tally,
    graded,
    plain,
    tally_of,
)

FAILURES_IN_A_ROW = 3
"""So many, with no pass since, show that a case fails on the base branch, confirmed or not."""
PASSES_TO_RECOVER = 3
"""A broken case passes now and then, so it takes several passes to show that it is mended."""
# Long failure, then steady passing. Where the case had passed before, chance makes that more often.
_TURNAROUND = re.compile(f"^{FAIL}{{5,}}(?={PASS * PASSES_TO_RECOVER})|^.*{FAIL * 5}(?={PASS * 8})")
_NEVER_WORKED = re.compile(f"{FAIL}{{5,}}{PASS}{{0,{PASSES_TO_RECOVER - 1}}}")
_FLAGGED = re.compile(f"[{BROKE}{STILL_BROKEN}{SUSPECTED}]")


class Health(Enum):
    SOUND = "sound"
    DOUBTED = "doubted"
    """Its latest failures were neither confirmed nor excused."""
    BROKEN = "broken"


class Check(NamedTuple):
    """The runs of one job."""

    columns: slice
    commit: str | None


@dataclass(frozen=True, slots=True)
class CaseHistory:
    strip: str
    """Every mark, as it is stored."""
    outcomes: str
    """The passes and failures that describe the case when it works: a break and its time are left out."""
    health: Health = Health.SOUND
    since: str | None = None
    """The commit at which it stopped being sound, if the history reaches back so far."""

    @property
    def tally(self) -> Tally:
        return tally_of(self.outcomes)

    @property
    def failing(self) -> bool:
        return self.health is Health.BROKEN or self.outcomes.endswith(FAIL * FAILURES_IN_A_ROW)

    @property
    def awaits_recovery(self) -> bool:
        return self.health is Health.BROKEN or _NEVER_WORKED.fullmatch(self.outcomes) is not None

    @property
    def reliable(self) -> bool:
        """Whether a break could be told from its usual failures."""
        return not self.failing and self.tally.passed > self.tally.failed


def case_history_of(strip: str, checks: Sequence[Check]) -> CaseHistory:
    if _FLAGGED.search(strip):
        record = _follow(strip, checks)
    else:
        record = CaseHistory(strip, graded("".join([strip[columns] for columns, _ in checks])))
    # A case that failed for long and was then mended is judged by what it has done since.
    turned = _TURNAROUND.match(record.outcomes)
    return replace(record, outcomes=record.outcomes[turned.end() :]) if turned else record


def _follow(strip: str, checks: Sequence[Check]) -> CaseHistory:
    """A break or a doubt lasts until a check in which the case only passes."""
    health, since = Health.SOUND, None
    settled = doubtful = ""
    for columns, commit in checks:
        outcomes = graded(strip[columns])
        if not outcomes:
            continue
        if set(outcomes) == {PASS}:
            health, since = Health.SOUND, None
            settled, doubtful = settled + doubtful + outcomes, ""
        elif health is Health.SOUND and not _FLAGGED.search(outcomes):
            settled += outcomes
        else:
            if health is Health.SOUND and STILL_BROKEN not in outcomes:
                since = commit
            doubtful += plain(outcomes)
            confirmed = health is Health.BROKEN or BROKE in outcomes or STILL_BROKEN in outcomes
            if confirmed or doubtful.endswith(FAIL * FAILURES_IN_A_ROW):
                health, doubtful = Health.BROKEN, ""
            else:
                health = Health.DOUBTED
    return CaseHistory(strip, settled + doubtful, health, since)


_RECOVERED_SHARE = 0.75
"""How much of a loss a check must make good. Half would too often be luck."""


@dataclass(frozen=True)
class Baseline:
    records: Mapping[str, CaseHistory]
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


def baseline_of(suite_history: SuiteHistory, scope: tuple[str, ...] = (), commit: str | None = None) -> Baseline | None:
    if not suite_history.cases:
        return None
    checks = _current_checks(suite_history)
    current = _columns(checks)
    whole = [column for column in current if suite_history.runs[column].extent is Extent.WHOLE]
    same_scope = [column for column in whole if suite_history.runs[column].scope == scope]
    latest = (same_scope or whole)[-1:]
    here = [column for column, run in enumerate(suite_history.runs) if commit and run.commit == commit]
    return Baseline(
        records={key: case_history_of(strip, checks) for key, strip in suite_history.cases.items()},
        expected=frozenset(
            key for key, strip in suite_history.cases.items() for column in latest if strip[column] != ABSENT
        ),
        whole_runs=tuple(whole),
        partial_runs=sum(suite_history.runs[column].extent is Extent.PART for column in current),
        broken_here=frozenset(
            key for key, strip in suite_history.cases.items() for column in here if strip[column] == BROKE
        ),
        lost_here=any(suite_history.runs[column].losses for column in here),
    )


def _current_checks(suite_history: SuiteHistory) -> list[Check]:
    """Those that describe the branch as it is now.

    After many losses, only the checks since then do. Once a check does as well as before, only the others do.
    """
    current: list[Check] = []
    before_losses: list[Check] = []
    for check in _checks(suite_history.runs):
        if before_losses and _recovered(suite_history, before_losses, current[0], check):
            current, before_losses = before_losses, []
        elif current and any(run.losses for run in suite_history.runs[check.columns]):
            current, before_losses = [], before_losses or current
        current.append(check)
    return current


def _checks(runs: Sequence[StoredRun]) -> Iterator[Check]:
    start = 0
    for (_, commit), group in groupby(runs, lambda run: (run.at, run.commit)):
        end = start + len(list(group))
        yield Check(slice(start, end), commit)
        start = end


def _recovered(suite_history: SuiteHistory, before: Sequence[Check], losing: Check, check: Check) -> bool:
    # A few cases, such as those of a smoke test, can all pass while the rest are still worse.
    if _has_whole_run(suite_history, losing) and not _has_whole_run(suite_history, check):
        return False
    good, bad, now = (_pass_rate(suite_history, checks) for checks in (before, [losing], [check]))
    return now >= bad + _RECOVERED_SHARE * (good - bad)


def _has_whole_run(suite_history: SuiteHistory, check: Check) -> bool:
    return any(run.extent is Extent.WHOLE for run in suite_history.runs[check.columns])


def _pass_rate(suite_history: SuiteHistory, checks: Sequence[Check]) -> float:
    """Of the runs that were not chosen for their failures."""
    columns = [column for column in _columns(checks) if suite_history.runs[column].extent is not Extent.EXTRA]
    tally = tally_of(plain("".join(strip[column] for strip in suite_history.cases.values() for column in columns)))
    return tally.passed / max(tally.runs, 1)


def _columns(checks: Sequence[Check]) -> list[int]:
    return [column for check in checks for column in range(check.columns.start, check.columns.stop)]
