"""One case of a run, in words that are the same for every platform."""

from dataclasses import dataclass
from enum import StrEnum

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

    @property
    def history_key(self) -> str:
        return one_line(self.lasting_key or self.key)
