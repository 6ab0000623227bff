"""The three verdicts, and the exit codes."""

from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"


# Exit codes.
PASSED, FAILED, MISCONFIGURED, UNDECIDED = 0, 1, 2, 3
