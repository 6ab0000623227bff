"""A case's outcome in one letter, and the key that follows it from run to run."""

from collections import Counter
from collections.abc import Sequence

from gate.model.case import Case, Outcome
from gate.model.run import Run
from gate.model.text import one_line

PASS, FAIL, UNGRADED, ABSENT = "P", "F", "?", "-"
MARKS = {Outcome.PASSED: PASS, Outcome.UNGRADED: UNGRADED, Outcome.FAILED: FAIL}


def keys_of(cases: Sequence[Case]) -> list[str]:
    """A distinct key for each case.

    Cases that share a name arrive in any order, so they are numbered best outcome first: the second key then
    means "at least two of them passed", which holds from one run to the next.
    """
    keys = [one_line(case.key) for case in cases]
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
