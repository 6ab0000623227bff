"""The stored runs of a base branch, suite by suite: their outcomes, and how two copies merge."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from operator import itemgetter
from typing import NamedTuple

from gate.model.policy import Policy
from gate.model.run import Case, Outcome, Run
from gate.model.text import one_line


class Tally(NamedTuple):
    """Ungraded results are in neither count."""

    passed: int = 0
    failed: int = 0

    @property
    def runs(self) -> int:
        return self.passed + self.failed

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed)


def total(tallies: Iterable[Tally]) -> Tally:
    passed = failed = 0
    for tally in tallies:
        passed += tally.passed
        failed += tally.failed
    return Tally(passed, failed)


PASS, FAIL, UNGRADED, ABSENT = "P", "F", "?", "-"
AGENT_ERROR = "E"
"""It was ungraded because the agent itself ended in an error or a timeout."""
BROKE = "B"
"""It failed, and that check confirmed a break."""
STILL_BROKEN = "K"
"""It failed, and was known to be broken."""
SUSPECTED = "S"
"""It failed, and that check ended before it could tell a break from chance."""
FAILURES = FAIL + BROKE + STILL_BROKEN + SUSPECTED
_PLAIN = str.maketrans({**dict.fromkeys(FAILURES, FAIL), AGENT_ERROR: UNGRADED})
LETTERS = {Outcome.PASSED: PASS, Outcome.UNGRADED: UNGRADED, Outcome.FAILED: FAIL}
_LONGEST_NAME = 200


def keys_of(cases: Sequence[Case]) -> list[str]:
    """A distinct key for each case.

    Cases that share a name arrive in any order, so they are numbered best outcome first: the second key then
    means "at least two of them passed", which holds from one run to the next.
    """
    keys = [case.history_key for case in cases]
    seen: Counter[str] = Counter()
    for outcome in Outcome:
        for index, case in enumerate(cases):
            if case.outcome is outcome:
                name = keys[index]
                seen[name] += 1
                if seen[name] > 1:
                    keys[index] = f"{name}\t{seen[name]}"
    return keys


def name_in(key: str) -> str:
    return key.partition("\t")[0]


def outcome_of(case: Case) -> str:
    """The letter under which the history stores a result."""
    return AGENT_ERROR if case.agent_error and case.outcome is Outcome.UNGRADED else LETTERS[case.outcome]


def names_of(run: Run) -> dict[str, str]:
    """For each key that is not its case's name, that name."""
    names = {key: one_line(case.name, _LONGEST_NAME) for key, case in zip(keys_of(run.cases), run.cases, strict=True)}
    return {key: name for key, name in names.items() if name != name_in(key)}


def outcomes_of(run: Run) -> dict[str, str]:
    return {key: LETTERS[case.outcome] for key, case in zip(keys_of(run.cases), run.cases, strict=True)}


def plain(outcomes: str) -> str:
    """With every kind of failure as FAIL, and an agent's error as UNGRADED."""
    return outcomes.translate(_PLAIN)


def graded(outcomes: str) -> str:
    return outcomes.replace(UNGRADED, "").replace(AGENT_ERROR, "").replace(ABSENT, "")


def outcomes_in(cases: Iterable[Case]) -> str:
    return "".join(LETTERS[case.outcome] for case in cases)


def tally_of(outcomes: str) -> Tally:
    return Tally(outcomes.count(PASS), outcomes.count(FAIL))


KEPT_RUNS = 30
"""Of whole runs, and as many again of partial ones."""
KEPT_RERUNS = 120
KEPT_SNAPSHOTS = 10
"""Snapshots make up most of a history's size, so only the newest runs keep theirs."""
_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


class Extent(StrEnum):
    WHOLE = "whole"
    PART = "part"
    """It was meant for a part of the suite, or some results were lost."""
    RERUN = "extra"
    """It says something of few cases, as a confirming run does, and so pushes no other kind out."""


@dataclass(frozen=True)
class Snapshot:
    """What a run showed of its cases besides their outcomes, by key. A case without such a value is left out."""

    fingerprints: dict[str, str] = field(default_factory=dict)
    tokens: dict[str, int] = field(default_factory=dict)
    latency_ms: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRun:
    """One run, or one repeat of a run."""

    id: str | None
    commit: str | None
    at: datetime | None = None
    """When its check began. The runs of one check share it."""
    extent: Extent = Extent.WHOLE
    scope: tuple[str, ...] = ()
    losses: bool = False
    """Its check confirmed that many cases got worse."""
    job: int | None = None
    """The forge's number for the workflow run, which a second attempt keeps."""
    model: str | None = None
    min_pass_rate: Decimal | None = None
    quarantine: tuple[str, ...] | None = None
    """The patterns. None where they were not stored."""
    tokens: int | None = None
    """Of all its cases together."""
    latency_ms: int | None = None
    """Of its median case."""
    snapshot: Snapshot | None = None

    @property
    def time(self) -> datetime:
        """A run that was stored without its time is older than any other."""
        return self.at or _BEFORE_ALL

    def describing(self, run: Run, policy: Policy) -> "StoredRun":
        """With the settings, the totals and the snapshot of a run that holds each case once."""
        cases = dict(zip(keys_of(run.cases), run.cases, strict=True))
        fingerprints = {key: case.fingerprint for key, case in cases.items() if case.fingerprint}
        tokens = _measured({key: case.tokens for key, case in cases.items()})
        latency_ms = _measured({key: case.latency_ms for key, case in cases.items()})
        return replace(
            self,
            model=one_line(run.model, _LONGEST_NAME) if run.model else None,
            min_pass_rate=policy.min_pass_rate,
            quarantine=policy.quarantine,
            tokens=sum(tokens.values()) if tokens else run.tokens,
            latency_ms=round(statistics.median(latency_ms.values())) if latency_ms else None,
            snapshot=Snapshot(fingerprints, tokens, latency_ms),
        )


def _measured(values: Mapping[str, float | None]) -> dict[str, int]:
    return {key: round(value) for key, value in values.items() if value is not None and 0 <= value < math.inf}


@dataclass(frozen=True)
class SuiteHistory:
    """One suite's runs, oldest first. Each case has one outcome for each run."""

    runs: tuple[StoredRun, ...] = ()
    cases: dict[str, str] = field(default_factory=dict)
    name: str = ""
    subject: str | None = None
    """The digest of what was tested, by which a renamed suite finds it."""
    files: tuple[str, ...] = ()
    """The paths of the files that were tested."""
    names: dict[str, str] = field(default_factory=dict)
    """The latest name of each case whose key is not its name."""
    agent: str | None = None
    """The digest of the platform and the agent's id."""
    follows: str | None = None
    """The subject that the suite had before this one."""
    branch: str | None = None
    """Where one file serves several base branches: which one, or None for the default branch."""

    def name_of(self, key: str) -> str:
        return self.names.get(key) or name_in(key)

    def fingerprints(self) -> dict[str, str]:
        """The latest one that is known of each case."""
        latest: dict[str, str] = {}
        for run in self.runs:
            if run.snapshot:
                latest |= run.snapshot.fingerprints
        return latest

    def merge(self, other: "SuiteHistory") -> "SuiteHistory":
        """The runs of both in order of time, each run once, and without the oldest if there are too many."""
        follows = self.follows or other.follows
        runs = self.runs + other.runs
        columns: dict[object, int] = {}
        for column, identity in enumerate([*_identities(self.runs), *_identities(other.runs)]):
            columns.setdefault(identity, column)
        kept = _newest(sorted(columns.values(), key=lambda column: runs[column].time), runs)
        if not kept:
            return replace(self, follows=follows)
        pick = itemgetter(*kept)
        ours, theirs = ABSENT * len(self.runs), ABSENT * len(other.runs)
        cases = {}
        for key in sorted({*self.cases, *other.cases}):
            outcomes = "".join(pick(self.cases.get(key, ours) + other.cases.get(key, theirs)))
            if outcomes.strip(ABSENT):
                cases[key] = outcomes
        ours_is_newer = kept[-1] < len(self.runs)
        all_names = other.names | self.names if ours_is_newer else self.names | other.names
        names = {key: name for key, name in all_names.items() if key in cases}
        kept_runs = _with_newest_snapshots([runs[column] for column in kept])
        return replace(self, runs=kept_runs, cases=cases, names=names, follows=follows)


History = tuple[SuiteHistory, ...]


def _identities(runs: Sequence[StoredRun]) -> Iterator[object]:
    """A run without an id is known by its check, and by its place among that check's runs."""
    seen: Counter[object] = Counter()
    for run in runs:
        seen[run.commit, run.at] += 1
        yield run.id or (run.commit, run.at, seen[run.commit, run.at])


def _newest(columns: list[int], runs: Sequence[StoredRun]) -> list[int]:
    room = {Extent.WHOLE: KEPT_RUNS, Extent.PART: KEPT_RUNS, Extent.RERUN: KEPT_RERUNS}
    kept = []
    for column in reversed(columns):
        extent = runs[column].extent
        # Once enough whole runs are kept, all older runs go, of any extent.
        if room[extent] and room[Extent.WHOLE]:
            room[extent] -= 1
            kept.append(column)
    return kept[::-1]


def _with_newest_snapshots(runs: Sequence[StoredRun]) -> tuple[StoredRun, ...]:
    """Whole runs keep theirs apart from other runs, so that frequent smoke tests do not push them out."""
    seen: Counter[bool] = Counter()
    kept = []
    for run in reversed(runs):
        is_whole = run.extent is Extent.WHOLE
        seen[is_whole] += run.snapshot is not None
        kept.append(run if seen[is_whole] <= KEPT_SNAPSHOTS else replace(run, snapshot=None))
    return tuple(reversed(kept))
