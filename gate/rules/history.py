"""The history of a base branch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gate.model.run import Run
from gate.rules.marks import ABSENT, PASS, marks_of

KEPT_RUNS = 20


@dataclass(frozen=True)
class Entry:
    id: str | None
    commit: str | None


@dataclass(frozen=True)
class Past:
    """One suite's runs, oldest first. Each case has one mark for each run."""

    runs: tuple[Entry, ...] = ()
    cases: dict[str, str] = field(default_factory=dict)

    def after(self, run: Run, commit: str | None = None) -> "Past":
        if run.id and any(entry.id == run.id for entry in self.runs):
            return self
        marks, absent = marks_of(run), ABSENT * len(self.runs)
        cases = {
            key: (self.cases.get(key, absent) + marks.get(key, ABSENT))[-KEPT_RUNS:]
            for key in sorted({*self.cases, *marks})
        }
        runs = (*self.runs, Entry(run.id, commit))[-KEPT_RUNS:]
        return Past(runs, {key: strip for key, strip in cases.items() if strip.strip(ABSENT)})

    @property
    def counts(self) -> tuple[tuple[int, int], ...]:
        """Passed and total cases of each run."""
        columns = zip(*self.cases.values(), strict=True)
        return tuple((column.count(PASS), len(column) - column.count(ABSENT)) for column in columns)


History = Mapping[str, Past]
