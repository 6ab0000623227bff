"""The history in the artifacts of the base branch's jobs."""

import asyncio
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from gate.forge.github import GitHub
from gate.forge.github.artifacts import Artifact, CorruptArtifact, Trust, artifact_name, reads_alike
from gate.history.format import CorruptHistory, Stamp, parse_history
from gate.history.model import History, Owners, SuiteHistory, lacking, owners_of, surely_owned
from gate.model.reason import GateError
from gate.model.target import CiContext
from gate.runtime.log import Log
from gate.stores.file import FileStore
from gate.stores.interface import LoadedHistory

_MOST_OTHER_NAMES = 10


@dataclass(frozen=True)
class ArtifactStore:
    """It saves to the file, which a later step of the workflow uploads."""

    forge: GitHub
    title: str
    file: FileStore
    log: Log

    async def load(self, ci: CiContext) -> LoadedHistory:
        located = await self.forge.locate()
        loaded = LoadedHistory(self.file.owners)
        file_name = self.file.path.name if self.file.path else None
        # A branch without a history, such as the base of a stacked pull request, uses the default branch's.
        for branch in dict.fromkeys(filter(None, (located.base_branch, located.default_branch))):
            if wanted := loaded.missing:
                found = _BranchArtifacts(self.forge, branch, loaded.owners, file_name, self.log)
                await found.gather(artifact_name(self.title, branch))
                loaded = loaded.adding(found.histories, wanted)
                branches = {**loaded.branches, **dict.fromkeys(wanted - loaded.missing, branch)}
                stamp = loaded.stamp or Stamp(branch, located.job or 0, frozenset(found.included))
                loaded = replace(loaded, branches=branches, stamp=stamp)
        return self.file.add_to(loaded, ci)

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        await self.file.save(loaded, new_runs)


@dataclass
class _BranchArtifacts:
    """Gathers one branch's history with as few downloads as possible."""

    forge: GitHub
    branch: str
    owners: Owners
    file_name: str | None
    log: Log
    histories: list[SuiteHistory] = field(default_factory=list)
    included: set[int] = field(default_factory=set)
    """The artifacts that have nothing more to add."""
    _unreadable: GateError | None = None

    async def gather(self, name: str) -> None:
        """Those of other names are read too, since the name changes with the step's title."""
        own, recent = await asyncio.gather(
            self.forge.artifacts(name, self.branch), self.forge.artifacts(None, self.branch)
        )
        self.histories += await self._read(own, ours=True)
        wanted = lacking(self.owners, self.histories)
        others = [artifact for artifact in recent if artifact.name != name]
        if wanted:
            # An artifact that was of no use before may hold the history of a suite that the step has since gained.
            self.included -= {artifact.id for artifact in others}
        else:
            # A job's other artifacts are those of other steps.
            jobs = {artifact.job for artifact in own}
            others = [artifact for artifact in others if artifact.job not in jobs and artifact.id not in self.included]
        names = list(dict.fromkeys(artifact.name for artifact in others))[:_MOST_OTHER_NAMES]
        readings = (self._read([each for each in others if each.name == other], ours=False) for other in names)
        for other, histories in zip(names, await asyncio.gather(*readings), strict=True):
            if reads_alike(other, name):
                self.histories += (each for each in histories if owners_of(each, self.owners))
            else:
                self.histories += (each for each in histories if surely_owned(each, self.owners, wanted))
        self.included &= {artifact.id for artifact in own + recent}
        if self._unreadable and not self.histories:
            raise self._unreadable

    async def _read(self, artifacts: Sequence[Artifact], *, ours: bool) -> list[SuiteHistory]:
        """Newest first. Jobs that overlap do not include each other's runs, so both are read."""
        histories: list[SuiteHistory] = []
        for index, artifact in enumerate(artifacts):
            if artifact.id in self.included:
                continue
            self.included.add(artifact.id)
            if opened := await self._open(artifact, ours=ours):
                history, stamp = opened
                histories += history
                self.included |= _covered(artifacts[index:], stamp, ours=ours)
        return histories

    async def _open(self, artifact: Artifact, *, ours: bool) -> tuple[History, Stamp | None] | None:
        trust = await self.forge.trust(artifact, self.branch)
        if trust is Trust.NONE:
            return None
        try:
            content = await self.forge.download(artifact, self.file_name)
            if content is None:
                self._warn_of_skipping(artifact, "is gone", ours=ours)
                return None
            history, stamp = parse_history(content)
        except (CorruptArtifact, CorruptHistory) as error:
            self._warn_of_skipping(artifact, "is corrupt", ours=ours)
            if ours:
                self._unreadable = error if isinstance(error, CorruptHistory) else CorruptHistory(str(error))
            return None
        # An indirectly trusted job may have uploaded a pull request's own file. Only the base's carries this stamp.
        stamped = stamp is not None and (stamp.branch, stamp.job) == (self.branch, artifact.job)
        return (history, stamp) if trust is Trust.DIRECT or stamped else None

    def _warn_of_skipping(self, artifact: Artifact, why: str, *, ours: bool) -> None:
        if ours:
            self.log.warn(f"The history artifact {artifact.id} {why}, so the gate looks for the one before it.")


def _covered(older: Sequence[Artifact], stamp: Stamp | None, *, ours: bool) -> Set[int]:
    """The artifacts that need no download. A history without a stamp includes all older ones of its name."""
    ids = {artifact.id for artifact in older}
    if stamp is None:
        return ids
    return stamp.includes if ours else ids & stamp.includes
