"""How a suite differs from the base's in its cases and settings, and how a run differs from the agent's last one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple, TypeVar

from gate.history.baseline import baseline_of
from gate.history.model import (
    ABSENT,
    FAIL,
    PASS,
    UNGRADED,
    Extent,
    Snapshot,
    StoredRun,
    SuiteHistory,
    keys_of,
    name_in,
    outcomes_of,
)
from gate.model.policy import Policy
from gate.model.run import Case, Run
from gate.model.text import one_line
from gate.rules.evidence import Comparison, Evidence
from gate.rules.judge import Judgement
from gate.rules.matching import matcher

T = TypeVar("T")

_COMPARED_LENGTH = 150
"""The history cuts long names, so only their beginnings can be compared."""


def following_renames(comparison: Comparison, run: Run, scope: tuple[str, ...]) -> Comparison:
    """With each renamed case's history under its new key. The store keeps the old key, so each check does this."""
    history = comparison.history
    new_keys = _new_keys(history, run) if history else {}
    if not history or not new_keys:
        return comparison
    cases = {key: outcomes for key, outcomes in history.cases.items() if key not in new_keys}
    names = dict(history.names)
    for old, new in new_keys.items():
        pairs = zip(cases.get(new, history.cases[old]), history.cases[old], strict=True)
        cases[new] = "".join(of_old if of_new == ABSENT else of_new for of_new, of_old in pairs)
        # If the base last ran it under the old key, it keeps the old name, so that the report can show the rename.
        if len(history.cases[old].rstrip(ABSENT)) == len(cases[new].rstrip(ABSENT)):
            names[new] = history.name_of(old)
    runs = tuple(_under_new_keys(stored, new_keys) for stored in history.runs)
    history = replace(history, runs=runs, cases=cases, names=names)
    return replace(comparison, history=history, baseline=baseline_of(history, scope, comparison.ci.commit))


def _new_keys(history: SuiteHistory, run: Run) -> dict[str, str]:
    """For each stored key that the run lacks, the key of the run's only case with the same content."""
    fingerprints = {key: case.fingerprint for key, case in zip(keys_of(run.cases), run.cases, strict=True)}
    counts = Counter(fingerprints.values())
    unique = {value: key for key, value in fingerprints.items() if value and counts[value] == 1}
    stored = history.fingerprints()
    gone = (key for key in history.cases if key not in fingerprints and stored.get(key) in unique)
    pairs = ((old, unique[stored[old]]) for old in gone)
    # Two keys that were ever in one run are two cases, however alike.
    return {old: new for old, new in pairs if not _ran_together(history.cases[old], history.cases.get(new, ""))}


def _ran_together(outcomes: str, others: str) -> bool:
    return any(ABSENT not in pair for pair in zip(outcomes, others, strict=False))


def _under_new_keys(run: StoredRun, new_keys: Mapping[str, str]) -> StoredRun:
    def moved(values: dict[str, T]) -> dict[str, T]:
        return {new_keys.get(key, key): value for key, value in values.items()}

    if not (old := run.snapshot):
        return run
    return replace(run, snapshot=Snapshot(moved(old.fingerprints), moved(old.tokens), moved(old.latency_ms)))


@dataclass(frozen=True)
class SuiteChanges:
    """Cases are given by name. A pair holds the base's value, and then this commit's."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()
    edited: tuple[str, ...] = ()
    quarantined: tuple[str, ...] = ()
    model: tuple[str, str] | None = None
    min_pass_rate: tuple[Decimal, Decimal] | None = None
    settings: tuple[str, ...] = ()
    """The names of the suite's settings that the change edits."""


class _Listed(NamedTuple):
    """A case as a suite lists it. An old history knows neither field."""

    name: str | None
    fingerprint: str | None


def suite_changes(evidence: Evidence, judgement: Judgement, policy: Policy, scope: tuple[str, ...]) -> SuiteChanges:
    run, comparison = evidence.run, evidence.comparison
    if not run or not run.cases:
        return SuiteChanges()
    base_runs = [rerun.run for rerun in evidence.reruns if rerun.request.of_base]
    latest = _latest_whole_run(comparison.history, scope)
    stored = comparison.history.runs[latest] if comparison.history and latest is not None else None
    changes = SuiteChanges()
    if (listed := _base_cases(evidence)) is not None:
        changes = _case_changes(_listing(listed), run)
    elif comparison.history and latest is not None:
        changes = _case_changes(_stored_listing(comparison.history, latest), run)

    model = next((each.model for each in base_runs if each.model), stored.model if stored else None)
    if model and run.model and _comparable(model) != _comparable(run.model):
        changes = replace(changes, model=(model, run.model))

    if stored and stored.min_pass_rate is not None and stored.quarantine is not None:
        recorded = replace(policy, min_pass_rate=stored.min_pass_rate, quarantine=stored.quarantine)
        changes = with_base_policy(changes, recorded, judgement, policy)
    return changes


def with_base_policy(changes: SuiteChanges, base: Policy, judgement: Judgement, policy: Policy) -> SuiteChanges:
    before = matcher(base.quarantine)
    newly = (each.case.name for each in judgement.cases if each.quarantined and not before.matches(each.case))
    rates = (base.min_pass_rate, policy.min_pass_rate) if base.min_pass_rate != policy.min_pass_rate else None
    return replace(changes, quarantined=tuple(sorted(newly)), min_pass_rate=rates)


def _latest_whole_run(history: SuiteHistory | None, scope: tuple[str, ...]) -> int | None:
    """Its column. A run of the same scope comes first."""
    runs = history.runs if history else ()
    whole = [column for column, run in enumerate(runs) if run.extent is Extent.WHOLE]
    return max([column for column in whole if runs[column].scope == scope] or whole, default=None)


def _base_cases(evidence: Evidence) -> Iterable[Case] | None:
    """The base's own suite, where a platform listed it or ran all of it."""
    runs = [evidence.first, *(rerun.run for rerun in evidence.reruns)]
    for run in runs:
        if run and run.base_cases is not None:
            return run.base_cases
    if evidence.capabilities.cases_in_repository:
        for rerun, sample in zip(evidence.reruns, evidence.samples[1:], strict=True):
            if sample.of_base and sample.whole and sample.finished and not rerun.run.missing:
                return [cases[0] for cases in sample.results.values()]
    return None


Listing = Mapping[str, set[_Listed]]
"""The cases under each key. Cases that share a key have no order, so they are compared as a set."""


def _listing(cases: Iterable[Case]) -> Listing:
    listing = defaultdict(set)
    for case in cases:
        listing[case.history_key].add(_Listed(case.name, case.fingerprint))
    return dict(listing)


def _stored_listing(history: SuiteHistory, column: int) -> Listing:
    snapshot = history.runs[column].snapshot
    listing = defaultdict(set)
    for key, outcomes in history.cases.items():
        if outcomes[column] != ABSENT:
            known = _Listed(history.name_of(key), snapshot.fingerprints.get(key)) if snapshot else _Listed(None, None)
            listing[name_in(key)].add(known)
    return dict(listing)


def _case_changes(before: Listing, run: Run) -> SuiteChanges:
    now = _listing(run.cases)
    added = [key for key in now if key not in before]
    removed = [] if run.missing or run.partial else [key for key in before if key not in now]
    pairs = {key: key for key in now if key in before} | _same_content(before, removed, now, added)
    renamed, edited = [], []
    for old, new in pairs.items():
        old_name, new_name = _name(before, old), _name(now, new)
        if all(each.name for each in before[old]) and _comparable(old_name) != _comparable(new_name):
            renamed.append((old_name, new_name))
        old_content, new_content = _content(before, old), _content(now, new)
        if None not in old_content | new_content and old_content != new_content:
            edited.append(new_name)
    paired = set(pairs.values())
    return SuiteChanges(
        added=tuple(sorted(_name(now, key) for key in added if key not in paired)),
        removed=tuple(sorted(_name(before, key) for key in removed if key not in pairs)),
        renamed=tuple(sorted(renamed)),
        edited=tuple(sorted(edited)),
    )


def _same_content(before: Listing, removed: Iterable[str], now: Listing, added: Iterable[str]) -> dict[str, str]:
    """Pairs removed keys with added keys that hold the same cases."""
    by_content = {_content(now, key): key for key in added if None not in _content(now, key)}
    return {key: by_content.pop(_content(before, key)) for key in removed if _content(before, key) in by_content}


def _name(listing: Listing, key: str) -> str:
    return min(each.name or key for each in listing[key])


def _content(listing: Listing, key: str) -> frozenset[str | None]:
    return frozenset(each.fingerprint for each in listing[key])


def _comparable(name: str) -> str:
    return one_line(name, _COMPARED_LENGTH)


@dataclass(frozen=True)
class Difference:
    """How a run differs from the agent's previous one. Shown only: that run may be anyone's."""

    url: str | None
    passed: int
    total: int
    now_failing: tuple[str, ...]
    now_passing: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def difference(previous: Run, run: Run) -> Difference:
    old, new = outcomes_of(previous), outcomes_of(run)

    def moved(before: str, after: str) -> tuple[str, ...]:
        keys = (key for key in sorted({*old, *new}) if old.get(key, ABSENT) in before and new.get(key, ABSENT) in after)
        return tuple(map(name_in, keys))

    present = PASS + FAIL + UNGRADED
    return Difference(
        previous.url,
        passed=[*old.values()].count(PASS),
        total=previous.total,
        now_failing=moved(PASS, FAIL),
        now_passing=moved(FAIL, PASS),
        added=() if previous.missing else moved(ABSENT, present),
        removed=() if run.missing else moved(present, ABSENT),
    )
