"""The history as it is stored. The field names here are the file's, and do not follow the code's."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, NonNegativeInt, ValidationError

from gate.history.model import (
    ABSENT,
    AGENT_ERROR,
    FAILURES,
    PASS,
    UNGRADED,
    Extent,
    History,
    Snapshot,
    StoredRun,
    SuiteHistory,
)
from gate.model.reason import GateError, Reason

T = TypeVar("T")

FORMAT, VERSION = "agent-eval-gate/history", 3
MAX_BYTES = 32 * 2**20
_EXTENTS = {"whole": Extent.WHOLE, "part": Extent.PART, "extra": Extent.RERUN}
_NUMBERING = re.compile(r"\t[0-9]+$")
"""Tells apart suites that share a name."""
_OUTCOMES = PASS + FAILURES + UNGRADED + AGENT_ERROR + ABSENT


@dataclass(frozen=True)
class Stamp:
    """Where on the forge the gate wrote a history."""

    branch: str
    job: int
    includes: frozenset[int]
    """The artifacts that a reader of this history need not download."""


class CorruptHistory(GateError):
    def __init__(self, why: str) -> None:
        remedy = "Restore or delete its branch, file or artifact. The next run on the base branch starts a new one."
        super().__init__(Reason.HISTORY_UNAVAILABLE, why, cause="The history is corrupt.", remedy=remedy)


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Snapshot(_Stored):
    """Each list follows the order of the suite's cases, or is empty."""

    fingerprints: list[str | None] = []
    tokens: list[NonNegativeInt | None] = []
    latency_ms: list[NonNegativeInt | None] = []


class _Run(_Stored):
    """Version 1 has only the first two fields, and version 2 ends with `job`."""

    id: str | None
    commit: str | None
    at: AwareDatetime | None = None
    extent: Literal["whole", "part", "extra"] = "whole"
    scope: tuple[str, ...] = ()
    losses: bool = False
    job: int | None = None
    model: str | None = None
    min_pass_rate: Decimal | None = None
    quarantine: tuple[str, ...] | None = None
    tokens: int | None = None
    latency_ms: int | None = None
    snapshot: _Snapshot | None = None


class _Suite(_Stored):
    subject: str | None = None
    agent: str | None = None
    files: tuple[str, ...] = ()
    follows: str | None = None
    branch: str | None = None
    runs: list[_Run] = []
    cases: dict[str, str] = {}
    names: dict[str, str] = {}


class _Written(_Stored):
    branch: str
    job: int
    includes: frozenset[int]


class _File(_Stored):
    written: _Written | None = None
    suites: dict[str, _Suite]


def dump_history(history: History, stamp: Stamp | None = None) -> str:
    written = {"branch": stamp.branch, "job": stamp.job, "includes": sorted(stamp.includes)} if stamp else None
    seen: Counter[str] = Counter()
    suites = {}
    for suite in history:
        seen[suite.name] += 1
        key = suite.name if seen[suite.name] == 1 else f"{suite.name}\t{seen[suite.name]}"
        suites[key] = {
            "subject": suite.subject,
            "agent": suite.agent,
            "files": suite.files,
            "follows": suite.follows,
            "branch": suite.branch,
            "runs": [_dump_run(run, suite.cases) for run in suite.runs],
            "cases": suite.cases,
            "names": suite.names,
        }
    document = {"format": FORMAT, "version": VERSION, "written": written, "suites": suites}
    text = json.dumps(document, ensure_ascii=False) + "\n"
    if len(text.encode()) > MAX_BYTES:
        cause = f"It would be larger than {MAX_BYTES // 2**20} MiB. Split the suites between two histories."
        raise GateError(Reason.HISTORY_UNAVAILABLE, cause=cause)
    return text


def _dump_run(run: StoredRun, keys: Collection[str]) -> dict[str, object]:
    return {
        "id": run.id,
        "commit": run.commit,
        "at": run.at.isoformat() if run.at else None,
        "extent": next(word for word, extent in _EXTENTS.items() if extent is run.extent),
        "scope": run.scope,
        "losses": run.losses,
        "job": run.job,
        "model": run.model,
        "min_pass_rate": None if run.min_pass_rate is None else str(run.min_pass_rate),
        "quarantine": run.quarantine,
        "tokens": run.tokens,
        "latency_ms": run.latency_ms,
        "snapshot": _dump_snapshot(run.snapshot, keys) if run.snapshot else None,
    }


def _dump_snapshot(snapshot: Snapshot, keys: Collection[str]) -> dict[str, object]:
    def in_order(values: Mapping[str, T]) -> list[T | None]:
        return list(map(values.get, keys)) if values else []

    return {
        "fingerprints": in_order(snapshot.fingerprints),
        "tokens": in_order(snapshot.tokens),
        "latency_ms": in_order(snapshot.latency_ms),
    }


def parse_history(content: bytes) -> tuple[History, Stamp | None]:
    try:
        file = _File.model_validate(_document(content))
    except ValidationError as error:
        raise CorruptHistory(f"{'.'.join(map(str, error.errors()[0]['loc']))} is not valid") from None
    written = file.written
    stamp = Stamp(written.branch, written.job, written.includes) if written else None
    return tuple(_parse_suite(_NUMBERING.sub("", key), suite) for key, suite in file.suites.items()), stamp


def _document(content: bytes) -> dict[str, object]:
    if len(content) > MAX_BYTES:
        raise CorruptHistory(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise CorruptHistory("it is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CorruptHistory(f'it lacks "format": "{FORMAT}"')
    if document.get("version") not in (1, 2, VERSION):
        cause = "The history has a format version that this release of the gate does not know."
        remedy = "Use the release that wrote it, or a later one."
        raise GateError(Reason.HISTORY_UNAVAILABLE, cause=cause, remedy=remedy)
    return document


def _parse_suite(name: str, suite: _Suite) -> SuiteHistory:
    for key, outcomes in suite.cases.items():
        if len(outcomes) != len(suite.runs) or outcomes.strip(_OUTCOMES):
            raise CorruptHistory(f"the outcomes of {key!r} do not fit its runs")
    runs = tuple(_parse_run(run, suite.cases) for run in suite.runs)
    return SuiteHistory(
        runs=runs,
        cases=suite.cases,
        name=name,
        subject=suite.subject,
        files=suite.files,
        names=suite.names,
        agent=suite.agent,
        follows=suite.follows,
        branch=suite.branch,
    )


def _parse_run(run: _Run, keys: Collection[str]) -> StoredRun:
    return StoredRun(
        id=run.id,
        commit=run.commit,
        at=run.at,
        extent=_EXTENTS[run.extent],
        scope=run.scope,
        losses=run.losses,
        job=run.job,
        model=run.model,
        min_pass_rate=run.min_pass_rate,
        quarantine=run.quarantine,
        tokens=run.tokens,
        latency_ms=run.latency_ms,
        snapshot=_parse_snapshot(run.snapshot, keys) if run.snapshot else None,
    )


def _parse_snapshot(snapshot: _Snapshot, keys: Collection[str]) -> Snapshot:
    def by_key(values: Sequence[T | None]) -> dict[str, T]:
        if values and len(values) != len(keys):
            raise CorruptHistory("a snapshot does not fit its suite's cases")
        return {key: value for key, value in zip(keys, values, strict=False) if value is not None}

    return Snapshot(by_key(snapshot.fingerprints), by_key(snapshot.tokens), by_key(snapshot.latency_ms))
