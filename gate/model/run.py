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
