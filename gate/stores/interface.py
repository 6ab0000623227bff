"""What the gate asks of a place that keeps the history."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from gate.history.format import Stamp
from gate.history.model import History, SuiteHistory
from gate.history.ownership import Owners, joined, lineage, merged, tidied
from gate.model.target import CiContext
from gate.model.text import Redactor
from gate.settings.declarations import Settings


@dataclass(frozen=True)
class LoadedHistory:
    """What a store holds for a step."""

    owners: Owners
    suites: History = ()
    """Those of other steps too, since a file is written back whole."""
    branches: Mapping[str, str] = field(default_factory=dict)
    """For each of the step's suites, the branch whose history it has. Unknown for a file."""
    stamp: Stamp | None = None

    @classmethod
    def empty(cls, settings: Settings, ci: CiContext) -> "LoadedHistory":
        subjects = {suite.title: suite.subject for suite in settings.suites}
        records = ci.on_base and settings.step.keeps_history
        return cls(Owners(subjects, records, ci.job, lambda path: Path(path).exists()))

    @property
    def missing(self) -> set[str]:
        """The step's suites that have no history yet."""
        return {name for name in self.owners.subjects if not any(suite.runs for suite in self.lineage(name))}

    @property
    def has_namesakes(self) -> bool:
        return any(self.owners.namesakes(name, self.suites) for name in self.owners.subjects)

    def of(self, name: str) -> SuiteHistory:
        """Without runs if the store has nothing on the suite."""
        return joined(self.lineage(name))

    def lineage(self, name: str) -> History:
        blank = self.owners.blank(name)
        own = next((suite for suite in self.suites if suite.subject == blank.subject), blank)
        return lineage(replace(own, name=name), self.suites)

    def notes(self, name: str) -> tuple[str, ...]:
        """What a reader should know about whose runs the suite is judged by."""
        own, *earlier = self.lineage(name)
        if any(suite.agent not in (own.agent, None) for suite in earlier):
            return ("The history is that of another agent with the same `name`.",)
        if not own.runs and not earlier and self.owners.namesakes(name, self.suites):
            return ("The history under this name is of another agent, file or command, so it was not used.",)
        return ()

    def adding(self, found: Iterable[SuiteHistory], wanted: Collection[str], branch: str | None) -> "LoadedHistory":
        """With the histories of the wanted suites, and those of suites that this step does not have."""
        history = merged(found)
        own = {name: suites[0] for name in wanted if (suites := self.owners.find(name, history))}
        others = [suite for suite in history if not self.owners.owns(suite)]
        branches = dict.fromkeys(own, branch) if branch else {}
        suites = merged([*self.suites, *own.values(), *others])
        return replace(self, suites=suites, branches={**branches, **self.branches})

    def additions(self, new_runs: Mapping[str, SuiteHistory], redactor: Redactor) -> History:
        """The step's own part of the history, with the new runs."""
        suites = []
        for name in self.owners.subjects:
            own, *earlier = self.lineage(name)
            own = replace(own, name=redactor.text(name))
            suites += [own.merge(redactor.record(new_runs.get(name, SuiteHistory()))), *earlier]
        return tuple(suites)

    def with_runs(self, new_runs: Mapping[str, SuiteHistory], redactor: Redactor) -> History:
        """All that is to be kept."""
        others = [suite for suite in self.suites if not self.owners.owns(suite)]
        return tidied(merged([*self.additions(new_runs, redactor), *others]))


def bases_of(ci: CiContext) -> list[str]:
    """A branch without a history, such as the base of a stacked pull request, uses the default branch's."""
    return list(dict.fromkeys(filter(None, (ci.base_branch, ci.default_branch))))


class HistoryStore(Protocol):
    async def load(self, ci: CiContext) -> LoadedHistory:
        """Raises a GateError or a ForgeError if the history cannot be read."""

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        """Adds each named suite's new runs to what `load` gave. Raises a GateError or an OSError if it cannot."""
