"""A run of an eval suite, in words that are the same for every platform."""

from dataclasses import dataclass, replace

from gate.model.case import Case
from gate.model.finding import Finding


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
    notes: tuple[str, ...] = ()
    model: str | None = None
    tokens: int | None = None
    seconds: float | None = None

    @property
    def missing(self) -> int:
        return max(0, self.total - len(self.cases))

    def without_details(self) -> "Run":
        return replace(self, cases=tuple(replace(case, details=None) for case in self.cases))
