"""A case's outcome in one letter, and the key that follows it from run to run."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gate.model.case import Case, Outcome
from gate.model.run import Run
from gate.rules.tally import Tally

PASS, FAIL, UNGRADED, ABSENT = "P", "F", "?", "-"
BROKE = "B"
"""It failed, and that check confirmed a break."""
STILL_BROKEN = "K"
"""It failed, and was known to be broken."""
SUSPECTED = "S"
"""It failed, and that check ended before it could tell a break from chance."""
FAILURES = FAIL + BROKE + STILL_BROKEN + SUSPECTED
_PLAIN = str.maketrans(dict.fromkeys(FAILURES, FAIL))
MARKS = {Outcome.PASSED: PASS, Outcome.UNGRADED: UNGRADED, Outcome.FAILED: FAIL}


def keys_of(cases: Sequence[Case]) -> list[str]:
    """A distinct key for each case.

    Cases that share a name arrive in any order, so they are numbered best outcome first: the second key then
    means "at least two of them passed", which holds from one run to the next.
    """
    keys = [case.history_key for case in cases]
    seen: Counter[str] = Counter()
    for outcome in Outcome:
        for index, case in enumerate(cases):
            if case.outcome is outcome:
                name = keys[index]
                seen[name] += 1
                if seen[name] > 1:
                    keys[index] = f"{name}\t{seen[name]}"
    return keys


def name_in(key: str) -> str:
    return key.partition("\t")[0]


def marks_of(run: Run) -> dict[str, str]:
    return {key: MARKS[case.outcome] for key, case in zip(keys_of(run.cases), run.cases, strict=True)}


def plain(strip: str) -> str:
    """The marks with every kind of failure as FAIL."""
    return strip.translate(_PLAIN)


def graded(strip: str) -> str:
    return strip.replace(UNGRADED, "").replace(ABSENT, "")


def marks_in(cases: Iterable[Case]) -> str:
    return "".join(MARKS[case.outcome] for case in cases)


def tally_of(marks: str) -> Tally:
    return Tally(marks.count(PASS), marks.count(FAIL))
