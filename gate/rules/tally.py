"""How often a case passed and failed."""

from collections.abc import Iterable
from typing import NamedTuple


class Tally(NamedTuple):
    """Ungraded results are in neither count."""

    passed: int = 0
    failed: int = 0

    @property
    def runs(self) -> int:
        return self.passed + self.failed

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed)

    def mirrored(self) -> "Tally":
        return Tally(passed=self.failed, failed=self.passed)


def total(tallies: Iterable[Tally]) -> Tally:
    passed = failed = 0
    for tally in tallies:
        passed += tally.passed
        failed += tally.failed
    return Tally(passed, failed)
