"""Classes each case against its history. No I/O."""

from dataclasses import dataclass
from enum import StrEnum

from gate.history import ABSENT, FAIL, PASS, UNGRADED, marks_of, name_in
from gate.run import Run

WINDOW = 10
"""A case is steady if it passed in each of its last WINDOW graded runs."""


class Change(StrEnum):
    REGRESSED = "regressed"
    NEW = "new"
    STILL_FAILING = "still failing"
    FLAKY = "flaky"
    FIXED = "fixed"


def graded(strip: str) -> str:
    return strip.replace(UNGRADED, "").replace(ABSENT, "")[-WINDOW:]


def is_steady(strip: str) -> bool:
    return set(graded(strip)) == {PASS}


def classify(strip: str, mark: str, extra: str) -> Change | None:
    """`strip` is the case's history, `mark` its outcome now and `extra` its outcomes in confirming runs."""
    before = graded(strip)
    if not strip:
        return Change.NEW
    if mark == UNGRADED:
        return None
    if not before:
        return Change.NEW
    if FAIL not in before:
        if mark == PASS:
            return None
        return Change.FLAKY if PASS in extra else Change.REGRESSED
    broke_and_stayed = FAIL not in before.rstrip(FAIL) or before.endswith(FAIL * 5)
    if broke_and_stayed:
        return Change.FIXED if mark == PASS else Change.STILL_FAILING
    mended_and_stayed = mark == PASS and before.startswith(FAIL * 3) and PASS + FAIL not in before
    return None if mended_and_stayed else Change.FLAKY


@dataclass(frozen=True)
class Difference:
    """How a run differs from the agent's previous one. Shown only: that run may be anyone's."""

    url: str | None
    passed: int
    total: int
    now_failing: tuple[str, ...]
    now_passing: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def difference(previous: Run, run: Run) -> Difference:
    old, new = marks_of(previous), marks_of(run)

    def moved(before: str, after: str) -> tuple[str, ...]:
        keys = (key for key in sorted({*old, *new}) if old.get(key, ABSENT) in before and new.get(key, ABSENT) in after)
        return tuple(map(name_in, keys))

    present = PASS + FAIL + UNGRADED
    return Difference(
        previous.url,
        passed=[*old.values()].count(PASS),
        total=previous.total,
        now_failing=moved(PASS, FAIL),
        now_passing=moved(FAIL, PASS),
        added=() if previous.missing else moved(ABSENT, present),
        removed=() if run.missing else moved(present, ABSENT),
    )
