"""What a suite's history says of each case: how often it passes, and whether it is broken."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from gate.history.model import (
    ABSENT,
    BROKE,
    FAIL,
    PASS,
    STILL_BROKEN,
    SUSPECTED,
    UNGRADED,
    Extent,
    StoredRun,
    SuiteHistory,
    Tally,
    graded,
    plain,
    tally_of,
)

PASSES_TO_RECOVER = 3
"""A broken case passes now and then, so a break ends only with this many passes in a row."""
_FAILURES_TO_BREAK = 5
"""So many in a row are a break of a steady case, though no check confirmed it."""
_TELLING_RESULTS = 8
"""Fewer results show no turn by themselves. So many passes in a row replace a poor record."""
_RECOVERED_SHARE = 0.75
"""After many losses, the share of the fall that a check must regain. Half would too often be luck."""

_END = f"(?={PASS * PASSES_TO_RECOVER}|$)"
_BREAK = re.compile(
    f"(?P<confirmed>[{FAIL}{SUSPECTED}]*[{BROKE}{STILL_BROKEN}].*?{_END})"
    f"|[{FAIL}{SUSPECTED}]{{{_FAILURES_TO_BREAK},}}(?:{_END}|{PASS}{{1,{PASSES_TO_RECOVER - 1}}}$)"
)


def is_steady(tally: Tally) -> bool:
    """Whether a case passed at least four times in five. Without results, nothing says otherwise."""
    return tally.passed >= 4 * tally.failed


@dataclass(frozen=True, slots=True)
class CaseHistory:
    outcomes: str
    """Every outcome, as it is stored."""
    tally: Tally
    """How the case does when it works. Its breaks are left out."""
    broken: bool = False
    since: str | None = None
    """The commit at which a check confirmed the break, if the history reaches back so far."""
    confirmed: bool = False
    """Whether a check confirmed the break."""
    provisional: bool = False
    """Whether an outage could be all that speaks against the case, so that fresh runs of the base know better."""

    @property
    def unsettled(self) -> bool:
        """Whether its latest results went wrong, and no check has told a break from chance."""
        return not self.broken and graded(self.outcomes).endswith((SUSPECTED, FAIL * 2))

    @property
    def keeps_erring(self) -> bool:
        return plain(self.outcomes).replace(ABSENT, "").endswith(UNGRADED * 2)

    @property
    def latest_passes(self) -> int:
        return _latest_passes(graded(self.outcomes))

    @property
    def grades(self) -> Tally:
        """How often it had a grade, as passes, and how often it had none."""
        return Tally(len(graded(self.outcomes)), plain(self.outcomes).count(UNGRADED))


@dataclass(frozen=True)
class Baseline:
    records: Mapping[str, CaseHistory]
    expected: frozenset[str]
    """The keys of the latest whole run's cases."""
    whole_runs: tuple[int, ...]
    """The columns of the whole runs that still describe the branch."""
    partial_runs: int

    def runs(self, *, partial: bool) -> int:
        """A run of a part of the suite counts only for another such run."""
        return len(self.whole_runs) + (self.partial_runs if partial else 0)


class Check(NamedTuple):
    """The runs of one job."""

    columns: slice
    commit: str | None
    losses: bool


def as_of(history: SuiteHistory, base_commit: str | None, newer: Collection[str] = ()) -> SuiteHistory:
    """Without the runs of later commits: those in `newer`, and those that the history has after the base commit."""
    commits = [run.commit for run in history.runs]
    later = set(newer)
    if base_commit and base_commit in commits:
        first = commits.index(base_commit)
        later |= set(filter(None, commits[first:])) - {base_commit, *commits[:first]}
    kept = [column for column, commit in enumerate(commits) if commit not in later]
    if len(kept) == len(commits):
        return history
    by_case = {key: "".join(stored[column] for column in kept) for key, stored in history.cases.items()}
    cases = {key: stored for key, stored in by_case.items() if stored.strip(ABSENT)}
    return replace(history, runs=tuple(history.runs[column] for column in kept), cases=cases)


def baseline_of(history: SuiteHistory, scope: tuple[str, ...] = (), commit: str | None = None) -> Baseline | None:
    """`commit` is the one under test. Its own losses do not become the standard that it is judged by."""
    if not history.cases:
        return None
    checks, after_losses = _current_checks(history, commit)
    current = _columns(checks)
    whole = [column for column in current if history.runs[column].extent is Extent.WHOLE]
    same_scope = [column for column in whole if history.runs[column].scope == scope]
    latest = (same_scope or whole)[-1:]
    records = {}
    # Most cases of a large suite have the same outcomes.
    made: dict[str, CaseHistory] = {}
    for key, stored in history.cases.items():
        if stored not in made:
            outcomes = stored if len(current) == len(stored) else "".join(stored[column] for column in current)
            record = _case_history(stored, graded(outcomes), checks)
            made[stored] = replace(record, provisional=True) if after_losses else record
        records[key] = made[stored]
    return Baseline(
        records,
        expected=frozenset(
            key for key, stored in history.cases.items() for column in latest if stored[column] != ABSENT
        ),
        whole_runs=tuple(whole),
        partial_runs=sum(history.runs[column].extent is Extent.PART for column in current),
    )


def _case_history(stored: str, outcomes: str, checks: Sequence[Check]) -> CaseHistory:
    working, open_break = _without_breaks(outcomes)
    tally = tally_of(plain(working))
    latest_passes = _latest_passes(working)
    if not is_steady(tally) and latest_passes >= _TELLING_RESULTS:
        tally = Tally(passed=latest_passes)
    confirmed = BROKE in open_break or STILL_BROKEN in open_break
    # A steady case is not written off on failures that no check has confirmed.
    broken = confirmed or (bool(open_break) and not is_steady(tally_of(plain(outcomes))))
    if not broken and tally.passed:
        return CaseHistory(stored, tally)
    seen = [check for check in checks if graded(stored[check.columns])]
    confirming = [check.commit for check in seen if BROKE in stored[check.columns] and BROKE in open_break]
    if confirmed and set(graded(stored[seen[-1].columns])) == {PASS}:
        # The latest check only passed. It bought no more passes for want of a budget, or had not seen the break.
        return CaseHistory(stored, tally)
    provisional = tally.passed > 0 or len(seen) < 2
    return CaseHistory(stored, tally, broken, confirming[-1] if confirming else None, confirmed, provisional)


def _latest_passes(outcomes: str) -> int:
    return len(outcomes) - len(outcomes.rstrip(PASS))


def _without_breaks(outcomes: str) -> tuple[str, str]:
    """The outcomes from the times when a case worked, and those of a break that has not ended."""
    working, position = "", 0
    for found in _BREAK.finditer(outcomes):
        before = working + outcomes[position : found.start()]
        # A flaky case has long runs of failures by chance, and a short record does not show that it is flaky.
        is_telling = len(before) + len(found[0]) >= _TELLING_RESULTS and is_steady(tally_of(plain(before)))
        if found["confirmed"] or is_telling:
            working, position = before, found.end()
            if position == len(outcomes):
                return working, found[0]
    return working + outcomes[position:], ""


def _current_checks(history: SuiteHistory, commit: str | None) -> tuple[list[Check], bool]:
    """Those that describe the branch as it is now, and whether that is a time after many losses.

    Many losses set the earlier checks aside. A recovery brings them back, and drops the checks in between.
    """
    current: list[Check] = []
    before_losses: list[Check] = []
    for check in _checks(history.runs):
        if check.losses and commit and check.commit == commit:
            continue
        if before_losses and _recovered(history, before_losses, current[0], check):
            current, before_losses = before_losses, []
        elif current and check.losses:
            current, before_losses = [], before_losses or current
        current.append(check)
    return current, bool(before_losses)


def _checks(runs: Sequence[StoredRun]) -> Iterator[Check]:
    start = 0
    for (_, commit), group in groupby(runs, lambda run: (run.at, run.commit)):
        own = list(group)
        yield Check(slice(start, start + len(own)), commit, any(run.losses for run in own))
        start += len(own)


def _recovered(history: SuiteHistory, before: Sequence[Check], losing: Check, check: Check) -> bool:
    # A few cases, such as those of a smoke test, can all pass while the rest are still worse.
    if _has_whole_run(history, losing) and not _has_whole_run(history, check):
        return False
    good, bad, now = (_pass_rate(history, checks) for checks in (before, [losing], [check]))
    return now >= bad + _RECOVERED_SHARE * (good - bad)


def _has_whole_run(history: SuiteHistory, check: Check) -> bool:
    return any(run.extent is Extent.WHOLE for run in history.runs[check.columns])


def _pass_rate(history: SuiteHistory, checks: Sequence[Check]) -> float:
    """Of the runs that were not chosen for their failures."""
    columns = [column for column in _columns(checks) if history.runs[column].extent is not Extent.RERUN]
    tally = tally_of(plain("".join(stored[column] for stored in history.cases.values() for column in columns)))
    return tally.passed / max(tally.runs, 1)


def _columns(checks: Sequence[Check]) -> list[int]:
    return [column for check in checks for column in range(check.columns.start, check.columns.stop)]
