"""What the rules made of the evidence."""

from dataclasses import dataclass

from gate.model.case import Case
from gate.model.finding import Finding
from gate.model.reason import Reason
from gate.model.verdict import Verdict
from gate.rules.classification import UNDER_SUSPICION, Classification
from gate.rules.marks import marks_in, tally_of
from gate.rules.record import Record
from gate.rules.tally import Tally
from gate.rules.trial import Means, Trial
from gate.rules.weighing import Weighing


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
    """Its result in the first run."""
    critical: bool = False
    quarantined: bool = False
    key: str = ""
    """Its key in the history. This and the rest are set only where cases are compared."""
    record: Record | None = None
    repeats: tuple[Case, ...] = ()
    on_base: tuple[Case, ...] = ()
    """Its results with the base's revision."""
    classification: Classification | None = None

    @property
    def tally(self) -> Tally:
        return tally_of(marks_in((self.case, *self.repeats)))

    @property
    def base_tally(self) -> Tally:
        return tally_of(marks_in(self.on_base))


@dataclass(frozen=True)
class Inquiry:
    """The state of the sequential test, from which the next runs are chosen."""

    trials: tuple[Trial, ...]
    means: Means
    weighing: Weighing


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    """What stands in the way of a pass, the deciding one first."""
    counts: Counts | None = None
    cases: tuple[JudgedCase, ...] = ()
    removed: tuple[str, ...] = ()
    compared: bool = False
    """Whether there was a history or a base to compare with."""
    inquiry: Inquiry | None = None

    def count(self, *classifications: Classification) -> int:
        return sum(each.classification in classifications and not each.quarantined for each in self.cases)

    @property
    def regressions(self) -> int | None:
        return self.count(Classification.REGRESSED, *UNDER_SUSPICION) if self.compared else None

    @property
    def reason(self) -> Reason:
        return self.findings[0].reason if self.findings else Reason.THRESHOLD_MET

    @property
    def verdict(self) -> Verdict:
        return self.reason.verdict
