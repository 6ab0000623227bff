"""The verdicts from best to worst, and the exit codes."""

from enum import StrEnum


class Verdict(StrEnum):
    SKIPPED = "skipped"
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"

    @property
    def is_red(self) -> bool:
        return self in (Verdict.INCONCLUSIVE, Verdict.FAIL)


# Exit codes.
PASSED, FAILED, MISCONFIGURED, UNDECIDED = 0, 1, 2, 3
