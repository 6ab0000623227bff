"""The history as it is stored. The field names here are the file's, and do not follow the code's."""

import json

from pydantic import BaseModel, TypeAdapter, ValidationError

from gate.model.finding import GateError
from gate.model.reason import Reason
from gate.rules.history import Entry, History, Past
from gate.rules.marks import ABSENT, FAIL, PASS, UNGRADED

FORMAT, VERSION = "agent-eval-gate/history", 1
MAX_BYTES = 16 * 2**20


class _StoredRun(BaseModel):
    id: str | None
    commit: str | None


class _StoredSuite(BaseModel):
    runs: list[_StoredRun] = []
    cases: dict[str, str] = {}


def dump(history: History) -> str:
    suites = {
        name: {"runs": [{"id": run.id, "commit": run.commit} for run in past.runs], "cases": past.cases}
        for name, past in history.items()
    }
    return json.dumps({"format": FORMAT, "version": VERSION, "suites": suites}, indent=1, ensure_ascii=False) + "\n"


def parse(content: bytes) -> History:
    if len(content) > MAX_BYTES:
        raise _corrupt(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise _corrupt("it is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _corrupt(f'it lacks "format": "{FORMAT}"')
    if document.get("version") != VERSION:
        cause = "The history has a format version that this release of the gate does not know."
        raise GateError(
            Reason.HISTORY_UNAVAILABLE, cause=cause, remedy="Use the release that wrote it, or a later one."
        )
    try:
        suites = TypeAdapter(dict[str, _StoredSuite]).validate_python(document.get("suites"))
    except ValidationError as error:
        raise _corrupt(f"suites.{'.'.join(map(str, error.errors()[0]['loc']))} is not valid") from None
    history = {
        name: Past(tuple(Entry(run.id, run.commit) for run in suite.runs), suite.cases)
        for name, suite in suites.items()
    }
    for past in history.values():
        for key, strip in past.cases.items():
            if len(strip) != len(past.runs) or strip.strip(PASS + FAIL + UNGRADED + ABSENT):
                raise _corrupt(f"the outcomes of {key!r} do not fit its runs")
    return history


def _corrupt(why: str) -> GateError:
    remedy = "Restore or delete the history file or artifact. The next passing run on the base branch starts a new one."
    return GateError(Reason.HISTORY_UNAVAILABLE, why, cause="The history is corrupt.", remedy=remedy)
