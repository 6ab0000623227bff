"""The runs of a base branch, suite by suite, and how two copies of them merge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from operator import itemgetter

from gate.rules.marks import ABSENT

KEPT_RUNS = 30
"""Of whole runs, and as many again of partial ones."""
KEPT_EXTRA_RUNS = 120
_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


class Extent(StrEnum):
    WHOLE = "whole"
    PART = "part"
    """It was meant for a part of the suite, or some results were lost."""
    EXTRA = "extra"
    """It says something of few cases, as a confirming run does, and so pushes no other kind out."""


@dataclass(frozen=True)
class Entry:
    """One run, or one repeat of a run."""

    id: str | None
    commit: str | None
    at: datetime | None = None
    """When its check began. The runs of one check share it."""
    extent: Extent = Extent.WHOLE
    scope: tuple[str, ...] = ()
    losses: bool = False
    """Its check confirmed that many cases got worse."""
    job: int | None = None
    """The forge's number for the workflow run, which a second attempt keeps."""


@dataclass(frozen=True)
class Past:
    """One suite's runs, oldest first. Each case has one mark for each run."""

    runs: tuple[Entry, ...] = ()
    cases: dict[str, str] = field(default_factory=dict)
    name: str = ""
    subject: str | None = None
    """The digest of what was tested, by which a renamed suite finds it."""

    def merge(self, other: "Past") -> "Past":
        """Both pasts in order of time, each run once, and without the oldest if there are too many."""
        runs = self.runs + other.runs
        places: dict[object, int] = {}
        for place, identity in enumerate([*_identities(self.runs), *_identities(other.runs)]):
            places.setdefault(identity, place)
        kept = _newest(sorted(places.values(), key=lambda place: runs[place].at or _BEFORE_ALL), runs)
        if not kept:
            return self
        pick = itemgetter(*kept)
        ours, theirs = ABSENT * len(self.runs), ABSENT * len(other.runs)
        cases = {}
        for key in sorted({*self.cases, *other.cases}):
            strip = "".join(pick(self.cases.get(key, ours) + other.cases.get(key, theirs)))
            if strip.strip(ABSENT):
                cases[key] = strip
        return replace(self, runs=tuple(runs[place] for place in kept), cases=cases)


History = tuple[Past, ...]


def _identities(runs: Sequence[Entry]) -> Iterator[object]:
    """A run without an id is known by its check, and by its place among that check's runs."""
    seen: Counter[object] = Counter()
    for run in runs:
        seen[run.commit, run.at] += 1
        yield run.id or (run.commit, run.at, seen[run.commit, run.at])


def _newest(places: list[int], runs: Sequence[Entry]) -> list[int]:
    room = {Extent.WHOLE: KEPT_RUNS, Extent.PART: KEPT_RUNS, Extent.EXTRA: KEPT_EXTRA_RUNS}
    kept = []
    for place in reversed(places):
        extent = runs[place].extent
        # Nothing outlives the whole runs of its time.
        if room[extent] and room[Extent.WHOLE]:
            room[extent] -= 1
            kept.append(place)
    return kept[::-1]
