"""The history of a base branch, and its stored form. No I/O."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter, ValidationError

from gate.reasons import Problem, Reason
from gate.run import Case, Outcome, Run
from gate.text import one_line

FORMAT, VERSION = "agent-eval-gate/history", 1
KEPT_RUNS = 20
MAX_BYTES = 16 * 2**20

PASS, FAIL, UNGRADED, ABSENT = "P", "F", "?", "-"
MARKS = {Outcome.PASSED: PASS, Outcome.UNGRADED: UNGRADED, Outcome.FAILED: FAIL}


@dataclass(frozen=True)
class Entry:
    id: str | None
    commit: str | None


@dataclass(frozen=True)
class Past:
    """One suite's runs, oldest first. Each case has one mark for each run."""

    runs: tuple[Entry, ...] = ()
    cases: dict[str, str] = field(default_factory=dict)

    def after(self, run: Run, commit: str | None = None) -> "Past":
        if run.id and any(entry.id == run.id for entry in self.runs):
            return self
        marks, absent = marks_of(run), ABSENT * len(self.runs)
        cases = {
            key: (self.cases.get(key, absent) + marks.get(key, ABSENT))[-KEPT_RUNS:]
            for key in sorted({*self.cases, *marks})
        }
        runs = (*self.runs, Entry(run.id, commit))[-KEPT_RUNS:]
        return Past(runs, {key: strip for key, strip in cases.items() if strip.strip(ABSENT)})

    @property
    def counts(self) -> tuple[tuple[int, int], ...]:
        """Passed and total cases of each run."""
        columns = zip(*self.cases.values(), strict=True)
        return tuple((column.count(PASS), len(column) - column.count(ABSENT)) for column in columns)


History = Mapping[str, Past]


def keys_of(cases: Sequence[Case]) -> list[str]:
    """A distinct key for each case.

    Cases that share a name arrive in any order, so they are numbered best outcome first: the second key then
    means "at least two of them passed", which holds from one run to the next.
    """
    keys = [one_line(case.key) for case in cases]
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


def marks_of(run: Run) -> dict[str, str]:
    return {key: MARKS[case.outcome] for key, case in zip(keys_of(run.cases), run.cases, strict=True)}


def dump(history: History) -> str:
    suites = {name: asdict(past) for name, past in history.items()}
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
        raise Problem(Reason.HISTORY_UNAVAILABLE, cause=cause, remedy="Use the release that wrote it, or a later one.")
    try:
        history = TypeAdapter(dict[str, Past]).validate_python(document.get("suites"))
    except ValidationError as error:
        raise _corrupt(f"suites.{'.'.join(map(str, error.errors()[0]['loc']))} is not valid") from None
    for past in history.values():
        for key, strip in past.cases.items():
            if len(strip) != len(past.runs) or strip.strip(PASS + FAIL + UNGRADED + ABSENT):
                raise _corrupt(f"the outcomes of {key!r} do not fit its runs")
    return history


def _corrupt(why: str) -> Problem:
    remedy = "Restore or delete the history file or artifact. The next passing run on the base branch starts a new one."
    return Problem(Reason.HISTORY_UNAVAILABLE, why, cause="The history is corrupt.", remedy=remedy)
