"""What the history says of one case: how often it passes, and whether it is broken."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from gate.rules.marks import BROKE, FAIL, PASS, STILL_BROKEN, SUSPECTED, graded, plain, tally_of
from gate.rules.tally import Tally

FAILURES_IN_A_ROW = 3
"""So many, with no pass since, show that a case fails on the base branch, confirmed or not."""
PASSES_TO_MEND = 3
"""A broken case passes now and then, so it takes several passes to show that it is mended."""
# Long failure, then steady passing. Where the case had passed before, chance makes that more often.
_TURNAROUND = re.compile(f"^{FAIL}{{5,}}(?={PASS * PASSES_TO_MEND})|^.*{FAIL * 5}(?={PASS * 8})")
_NEVER_WORKED = re.compile(f"{FAIL}{{5,}}{PASS}{{0,{PASSES_TO_MEND - 1}}}")
_FLAGGED = re.compile(f"[{BROKE}{STILL_BROKEN}{SUSPECTED}]")


class Health(Enum):
    SOUND = "sound"
    DOUBTED = "doubted"
    """Its latest failures were neither confirmed nor excused."""
    BROKEN = "broken"


class Check(NamedTuple):
    """The runs of one job."""

    columns: slice
    commit: str | None


@dataclass(frozen=True, slots=True)
class Record:
    strip: str
    """Every mark, as it is stored."""
    marks: str
    """The passes and failures that describe the case when it works: a break and its time are left out."""
    health: Health = Health.SOUND
    since: str | None = None
    """The commit at which it stopped being sound, if the history reaches back so far."""

    @property
    def tally(self) -> Tally:
        return tally_of(self.marks)

    @property
    def failing(self) -> bool:
        return self.health is Health.BROKEN or self.marks.endswith(FAIL * FAILURES_IN_A_ROW)

    @property
    def awaits_mend(self) -> bool:
        return self.health is Health.BROKEN or _NEVER_WORKED.fullmatch(self.marks) is not None

    @property
    def reliable(self) -> bool:
        """Whether a break could be told from its usual failures."""
        return not self.failing and self.tally.passed > self.tally.failed


def record_of(strip: str, checks: Sequence[Check]) -> Record:
    if _FLAGGED.search(strip):
        record = _follow(strip, checks)
    else:
        record = Record(strip, graded("".join([strip[columns] for columns, _ in checks])))
    # A case that failed for long and was then mended is judged by what it has done since.
    turned = _TURNAROUND.match(record.marks)
    return replace(record, marks=record.marks[turned.end() :]) if turned else record


def _follow(strip: str, checks: Sequence[Check]) -> Record:
    """A break or a doubt lasts until a check in which the case only passes."""
    health, since = Health.SOUND, None
    settled = doubtful = ""
    for columns, commit in checks:
        marks = graded(strip[columns])
        if not marks:
            continue
        if set(marks) == {PASS}:
            health, since = Health.SOUND, None
            settled, doubtful = settled + doubtful + marks, ""
        elif health is Health.SOUND and not _FLAGGED.search(marks):
            settled += marks
        else:
            if health is Health.SOUND and STILL_BROKEN not in marks:
                since = commit
            doubtful += plain(marks)
            confirmed = health is Health.BROKEN or BROKE in marks or STILL_BROKEN in marks
            if confirmed or doubtful.endswith(FAIL * FAILURES_IN_A_ROW):
                health, doubtful = Health.BROKEN, ""
            else:
                health = Health.DOUBTED
    return Record(strip, settled + doubtful, health, since)
