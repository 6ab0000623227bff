"""The history as it is stored. The field names here are the file's, and do not follow the code's."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from gate.history.model import ABSENT, FAILURES, PASS, UNGRADED, Extent, History, StoredRun, SuiteHistory
from gate.model.reason import GateError, Reason

FORMAT, VERSION = "agent-eval-gate/history", 2
MAX_BYTES = 16 * 2**20
_EXTENTS = {"whole": Extent.WHOLE, "part": Extent.PART, "extra": Extent.EXTRA}


@dataclass(frozen=True)
class Stamp:
    """Where on the forge the gate wrote a history."""

    branch: str
    job: int
    includes: frozenset[int]
    """The artifacts that a reader of this history need not download."""


class CorruptHistory(GateError):
    def __init__(self, why: str) -> None:
        remedy = "Restore or delete the history file or artifact. The next run on the base branch starts a new one."
        super().__init__(Reason.HISTORY_UNAVAILABLE, why, cause="The history is corrupt.", remedy=remedy)


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Run(_Stored):
    """Version 1 has only the first two fields."""

    id: str | None
    commit: str | None
    at: AwareDatetime | None = None
    extent: Literal["whole", "part", "extra"] = "whole"
    scope: tuple[str, ...] = ()
    losses: bool = False
    job: int | None = None


class _Suite(_Stored):
    subject: str | None = None
    runs: list[_Run] = []
    cases: dict[str, str] = {}


class _Written(_Stored):
    branch: str
    job: int
    includes: frozenset[int]


class _File(_Stored):
    written: _Written | None = None
    suites: dict[str, _Suite]


def dump_history(history: History, stamp: Stamp | None = None) -> str:
    written = {"branch": stamp.branch, "job": stamp.job, "includes": sorted(stamp.includes)} if stamp else None
    suites = {
        suite_history.name: {
            "subject": suite_history.subject,
            "runs": [_dump_run(run) for run in suite_history.runs],
            "cases": suite_history.cases,
        }
        for suite_history in history
    }
    document = {"format": FORMAT, "version": VERSION, "written": written, "suites": suites}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _dump_run(run: StoredRun) -> dict[str, object]:
    return {
        "id": run.id,
        "commit": run.commit,
        "at": run.at.isoformat() if run.at else None,
        "extent": next(word for word, extent in _EXTENTS.items() if extent is run.extent),
        "scope": run.scope,
        "losses": run.losses,
        "job": run.job,
    }


def parse_history(content: bytes) -> tuple[History, Stamp | None]:
    try:
        file = _File.model_validate(_document(content))
    except ValidationError as error:
        raise CorruptHistory(f"{'.'.join(map(str, error.errors()[0]['loc']))} is not valid") from None
    written = file.written
    stamp = Stamp(written.branch, written.job, written.includes) if written else None
    return tuple(_past(name, suite) for name, suite in file.suites.items()), stamp


def _document(content: bytes) -> dict[str, object]:
    if len(content) > MAX_BYTES:
        raise CorruptHistory(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise CorruptHistory("it is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CorruptHistory(f'it lacks "format": "{FORMAT}"')
    if document.get("version") not in (1, VERSION):
        cause = "The history has a format version that this release of the gate does not know."
        remedy = "Use the release that wrote it, or a later one."
        raise GateError(Reason.HISTORY_UNAVAILABLE, cause=cause, remedy=remedy)
    return document


def _past(name: str, suite: _Suite) -> SuiteHistory:
    for key, strip in suite.cases.items():
        if len(strip) != len(suite.runs) or strip.strip(PASS + FAILURES + UNGRADED + ABSENT):
            raise CorruptHistory(f"the outcomes of {key!r} do not fit its runs")
    runs = (
        StoredRun(run.id, run.commit, run.at, _EXTENTS[run.extent], run.scope, run.losses, run.job)
        for run in suite.runs
    )
    return SuiteHistory(tuple(runs), suite.cases, name, suite.subject)
