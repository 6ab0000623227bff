"""What the gate asks of a place that keeps the history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from gate.history.format import Stamp
from gate.history.model import History, Owners, SuiteHistory, history_of, lacking, owners_of
from gate.model.target import CiContext


@dataclass(frozen=True)
class LoadedHistory:
    """What a store holds for a step."""

    owners: Owners
    suites: History = ()
    """As they were found: a suite may be there several times, or under an old name."""
    branches: Mapping[str, str] = field(default_factory=dict)
    """For each of the step's suites, the branch whose history it has. Unknown for a file."""
    stamp: Stamp | None = None

    @property
    def missing(self) -> set[str]:
        """The step's suites that have no history yet."""
        return lacking(self.owners, self.suites)

    def of(self, name: str) -> SuiteHistory:
        return history_of(name, self.owners, self.suites)

    def adding(self, found: Iterable[SuiteHistory], wanted: set[str]) -> "LoadedHistory":
        """With the histories of the wanted suites, and those of suites that this step does not have."""
        added = [each for each in found if wanted.issuperset(owners_of(each, self.owners))]
        return replace(self, suites=(*self.suites, *added))

    def with_runs(self, new_runs: Mapping[str, SuiteHistory]) -> History:
        """All that is to be kept, each suite once."""
        kept = {name: self.of(name) for name in self.owners}
        for name, runs in new_runs.items():
            kept[name] = kept[name].merge(runs)
        for other in self.suites:
            if not owners_of(other, self.owners):
                kept[other.name] = kept[other.name].merge(other) if other.name in kept else other
        return tuple(each for each in kept.values() if each.runs)


class HistoryStore(Protocol):
    async def load(self, ci: CiContext) -> LoadedHistory:
        """Raises a GateError or a ForgeError if the history cannot be read."""

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        """Adds each named suite's new runs to what `load` gave."""
