"""The files of JSON lines that a runner writes. They come from the change's code, so nothing in them is trusted."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError

from gate.model.reason import GateError, Reason
from gate.model.run import Case, Details, Outcome, fingerprint

MOST_BYTES = 128 * 2**20
_LONGEST_TEXT = 20_000
_REMARKS = ("error", "judge error", "replayed", "skipped")
"""A remark is shown in public repositories too, so only our own plugins' words are taken."""
_OUTCOMES = {True: Outcome.PASSED, False: Outcome.FAILED, None: Outcome.UNGRADED}
_FORMS = {
    "id": "a text of 1 to 20,000 characters, or a number",
    "passed": "`true`, `false` or `null`",
    "tokens": "a number from 0 up",
    "latency_ms": "a number from 0 up",
}

# Python writes NaN for a missing score, though it is not JSON.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_Text = Annotated[str | None, BeforeValidator(_as_text)]
_Amount = Annotated[float, Field(ge=0, le=1e15)]


class Record(BaseModel):
    # Built on first use, which keeps it out of a hosted platform's start-up.
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class Row(Record):
    """One result. The `command` contract is this, without `remark`."""

    id: str = Field(min_length=1, max_length=_LONGEST_TEXT)
    passed: StrictBool | None
    name: _Text = None
    question: _Text = None
    expected: _Text = None
    answer: _Text = None
    reason: _Text = None
    tokens: _Amount | None = None
    latency_ms: _Amount | None = None
    remark: Any = None

    def case(self, listed: Case | None = None) -> Case:
        """`listed` is the case as the runner's list has it. Each look at a run's progress asks for this again."""
        if not self._made:
            self._made.append(self._new_case(listed))
        return self._made[0]

    @cached_property
    def _made(self) -> list[Case]:
        return []

    def _new_case(self, listed: Case | None) -> Case:
        remark = self.remark if self.remark in _REMARKS and self.passed is None else None
        return Case(
            key=listed.key if listed else self.id,
            name=listed.name if listed else _cut(self.name) or self.id,
            outcome=_OUTCOMES[self.passed],
            remark=remark,
            agent_error=remark == "error",
            latency_ms=self.latency_ms,
            tokens=None if self.tokens is None else round(self.tokens),
            details=Details(
                question=_cut(self.question),
                expected=_cut(self.expected),
                answer=_cut(self.answer),
                answer_truncated=len(self.answer or "") > _LONGEST_TEXT,
                reason=_cut(self.reason),
            ),
            unnamed=listed.unnamed if listed else False,
            lasting_key=listed.lasting_key if listed else None,
            fingerprint=listed.fingerprint if listed else fingerprint(self.question, self.expected),
        )


class Listed(Record):
    id: str
    name: str | None = None
    unnamed: bool = False
    lasting_id: str | None = None
    fingerprint: str | None = None

    def case(self) -> Case:
        name = self.name or self.id
        return Case(
            self.id,
            name,
            Outcome.UNGRADED,
            lasting_key=self.lasting_id,
            fingerprint=self.fingerprint,
            unnamed=self.unnamed,
        )


class Listing(Record):
    """What pytest or promptfoo is about to run. A command that starts its runner twice writes two."""

    cases: list[Listed] = []
    left_out: list[str] = []
    """The names of tests that can have no grade."""
    model: str | None = None
    in_order: bool = False
    """Whether tests hand each other their answers, so that none can run alone."""
    problem: str | None = None
    """Why a part of the suite could not be loaded."""


RecordT = TypeVar("RecordT", bound=Record)


class JsonLines(Generic[RecordT]):
    """A file that may still be growing. Each line is parsed once."""

    def __init__(self, path: Path, record: type[RecordT]) -> None:
        self.path, self._record = path, record
        self._records: list[RecordT] = []
        self._content = hashlib.sha256()
        self._bytes = self._lines = 0

    def read(self) -> list[RecordT]:
        """The records so far, up to a line that is unfinished or wrong. The writer may yet replace that."""
        new = self._read_from(self._bytes)
        with suppress(GateError):
            self._parse(new[: new.rfind(b"\n") + 1])
        return self._records

    def read_finished(self) -> list[RecordT]:
        """All records, once nothing writes any more. A script may have replaced what was read before."""
        content = self._read_from(0)
        if hashlib.sha256(content[: self._bytes]).digest() != self._content.digest():
            return JsonLines(self.path, self._record).read_finished()
        self._parse(content[self._bytes :])
        return self._records

    def _read_from(self, offset: int) -> bytes:
        try:
            # A link could lead to the gate's own secrets, and a named pipe would never end.
            status = self.path.lstat()
            if not stat.S_ISREG(status.st_mode):
                raise GateError(Reason.BAD_RESULTS, cause="The results are not in an ordinary file.")
            if status.st_size > MOST_BYTES:
                cause = f"The results are larger than the limit of {MOST_BYTES // 2**20} MiB."
                raise GateError(Reason.BAD_RESULTS, cause=cause, remedy="Split the suite, or shorten the answers.")
            with os.fdopen(os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                file.seek(offset)
                return file.read(max(0, status.st_size - offset))
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise GateError(Reason.BAD_RESULTS, error.strerror or "", cause="The results cannot be read.") from None

    def _parse(self, content: bytes) -> None:
        for line in content.splitlines(keepends=True):
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                self._records.append(self._record_of(line))
            self._content.update(line)
            self._bytes += len(line)
            self._lines += 1

    def _record_of(self, line: bytes) -> RecordT:
        try:
            return self._record.model_validate(_DECODER.decode(line.decode("utf-8-sig")))
        except UnicodeDecodeError:
            fault = "is not in UTF-8"
        except ValidationError as error:
            field = next(iter(error.errors()[0]["loc"]), None)
            fault = f"needs `{field}` as {_FORMS[field]}" if field in _FORMS else "is not a JSON object"
        except (ValueError, RecursionError):
            fault = "is not one whole JSON object"
        raise GateError(Reason.BAD_RESULTS, cause=f"Line {self._lines + 1} of the results {fault}.")


def exit_in_words(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


def _cut(text: str | None) -> str | None:
    return text[:_LONGEST_TEXT] if text else None
