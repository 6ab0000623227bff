"""Classes each case against its history. No I/O."""

from enum import StrEnum

from gate.rules.marks import ABSENT, FAIL, PASS, UNGRADED

WINDOW = 10
"""A case is steady if it passed in each of its last WINDOW graded runs."""


class Classification(StrEnum):
    REGRESSED = "regressed"
    NEW = "new"
    STILL_FAILING = "still failing"
    FLAKY = "flaky"
    FIXED = "fixed"


def graded(strip: str) -> str:
    return strip.replace(UNGRADED, "").replace(ABSENT, "")[-WINDOW:]


def is_steady(strip: str) -> bool:
    return set(graded(strip)) == {PASS}


def classify(strip: str, mark: str, extra: str) -> Classification | None:
    """`strip` is the case's history, `mark` its outcome now and `extra` its outcomes in confirming runs."""
    before = graded(strip)
    if not strip:
        return Classification.NEW
    if mark == UNGRADED:
        return None
    if not before:
        return Classification.NEW
    if FAIL not in before:
        if mark == PASS:
            return None
        return Classification.FLAKY if PASS in extra else Classification.REGRESSED
    broke_and_stayed = FAIL not in before.rstrip(FAIL) or before.endswith(FAIL * 5)
    if broke_and_stayed:
        return Classification.FIXED if mark == PASS else Classification.STILL_FAILING
    mended_and_stayed = mark == PASS and before.startswith(FAIL * 3) and PASS + FAIL not in before
    return None if mended_and_stayed else Classification.FLAKY
