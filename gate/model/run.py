"""A run of an eval suite and its cases, in words that are the same for every platform."""

import hashlib
import json
from dataclasses import dataclass, replace
from enum import StrEnum

from gate.model.reason import Finding
from gate.model.text import one_line


class Outcome(StrEnum):
    PASSED = "passed"
    UNGRADED = "ungraded"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Details:
    """What was said in a case. It can hold customers' words, so `details: none` drops all of it."""

    question: str | None = None
    expected: str | None = None
    answer: str | None = None
    answer_truncated: bool = False
    reason: str | None = None
    differences: str | None = None
    omissions: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    key: str
    """The platform's id for the case. It repeats where a platform has only names."""
    name: str
    outcome: Outcome
    remark: str | None = None
    """Our own words on the outcome, such as "partial". Shown in public repositories too."""
    scorer: str | None = None
    score: float | None = None
    top_score: int = 1
    latency_ms: float | None = None
    tokens: int | None = None
    details: Details | None = None

    lasting_key: str | None = None
    """What the history knows it by, where the platform's id may be new in every job."""
    fingerprint: str | None = None
    """A digest of the case's own content, by which an edit or a rename shows."""
    unnamed: bool = False
    """Its name is only an id."""
    agent_error: bool = False
    """It is ungraded because the agent itself ended in an error or a timeout, and not the judge or the platform."""

    @property
    def history_key(self) -> str:
        return one_line(self.lasting_key or self.key)


@dataclass(frozen=True)
class RunRequest:
    keys: tuple[str, ...] = ()
    """The cases that are wanted. Empty for all, which is also what a platform runs if it cannot choose."""

    repeats: int = 1
    """How often each case is run. A run then lists a case once for each time."""
    of_base: bool = False
    """Whether it is a run of the base's revision, and not of the change's."""

    fills_history: bool = False
    """Whether `baseline-runs` asked for it, so that it is not paid from `confirm-runs`."""


@dataclass(frozen=True, slots=True)
class Run:
    total: int = 0
    """Cases in the run, with those whose result has not arrived."""
    cases: tuple[Case, ...] = ()
    finished: bool = False
    id: str | None = None
    url: str | None = None
    settling: bool = False
    """The platform has ended the run, but results are still trailing in."""
    finding: Finding | None = None
    """Why this run cannot pass, whatever its counts."""
    doubt: Finding | None = None
    """For a run of the base: why its failures excuse nothing."""
    base_cases: tuple[Case, ...] | None = None
    """The base's suite, where it was listed: without results, and under the keys that the change's cases have."""
    whole: bool = False
    """It holds the whole suite, though only some cases were asked for."""
    partial: bool = False
    """The user chose to run only a part of the suite, so a case that is not here may still exist."""
    tested: str | None = None
    """The digest of the revision that ran, where the platform's replies prove it."""
    version: str | None = None
    """The version or branch that ran, where the platform has them."""
    notes: tuple[str, ...] = ()
    model: str | None = None
    tokens: int | None = None
    seconds: float | None = None

    @property
    def missing(self) -> int:
        return max(0, self.total - len(self.cases))

    def without_details(self) -> "Run":
        return replace(self, cases=tuple(replace(case, details=None) for case in self.cases))


def fingerprint(*parts: object) -> str | None:
    """Of what a case asks and expects, without its name. None if the platform shows none of it."""
    if not any(parts):
        return None
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]
