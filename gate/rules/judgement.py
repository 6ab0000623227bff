"""What the rules made of the evidence."""

from dataclasses import dataclass

from gate.model.case import Case
from gate.model.finding import Finding
from gate.model.reason import Reason
from gate.model.verdict import Verdict
from gate.rules.classification import Classification


@dataclass(frozen=True, slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    ungraded: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.ungraded

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.passed + other.passed, self.failed + other.failed, self.ungraded + other.ungraded)


@dataclass(frozen=True, slots=True)
class JudgedCase:
    case: Case
    critical: bool = False
    quarantined: bool = False
    change: Classification | None = None
    before: str = ""
    """The case's marks in the history."""
    extra: str = ""
    """Its marks in the confirming runs."""


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    """What stands in the way of a pass, the deciding one first."""
    counts: Counts | None = None
    cases: tuple[JudgedCase, ...] = ()
    removed: tuple[str, ...] = ()
    regressions: int | None = None
    """None where there was no history to compare with."""

    @property
    def reason(self) -> Reason:
        return self.findings[0].reason if self.findings else Reason.THRESHOLD_MET

    @property
    def verdict(self) -> Verdict:
        return self.reason.verdict
