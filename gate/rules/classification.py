"""What a case's results mean, beside those of the base."""

from enum import StrEnum


class Classification(StrEnum):
    """From worst to best. The values are public, in the JSON report."""

    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """It may have broken, and the runs that would tell were not made."""
    UNPROVEN = "unproven"
    """It always passed and now always fails, in too few runs to be sure."""
    DOUBTED = "doubted"
    """It is broken, but perhaps was on the base branch already."""
    NO_BASELINE = "no-baseline"
    SUSPECT = "suspect"
    """The budget ended with too little against it to block."""
    NEW = "new"
    BROKEN_ON_BASE = "broken-on-base"
    FAILS_ON_BASE = "fails-on-base"
    """It fails with the base's revision too."""
    FLAKY = "flaky"
    PASSES_NOW = "passes-now"
    """It fails on the base branch and passed here, in too few runs to call it fixed."""
    FIXED = "fixed"


UNDER_SUSPICION = (Classification.UNCONFIRMED, Classification.UNPROVEN, Classification.DOUBTED)
"""Any of these could be a regression, so they count against `max-regressions` as unknown."""
