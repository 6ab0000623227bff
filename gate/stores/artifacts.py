"""The history in the artifacts of the base branch's jobs."""

import asyncio
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from gate.forge.github import GitHub
from gate.forge.github.artifacts import (
    Artifact,
    CorruptArtifact,
    Trust,
    artifact_name,
    download,
    listing,
    reads_alike,
    trust,
)
from gate.forge.interface import ForgeError
from gate.history.format import CorruptHistory, Stamp, parse_history
from gate.history.model import History, SuiteHistory
from gate.history.ownership import Owners, lineage, merged
from gate.model.reason import GateError
from gate.model.target import CiContext
from gate.runtime.deadline import background
from gate.runtime.log import Log
from gate.settings.declarations import Settings
from gate.stores.file import FileStore
from gate.stores.interface import LoadedHistory, bases_of

_MOST_OTHER_NAMES = 10


@dataclass(frozen=True)
class ArtifactStore:
    """It saves to the file, which a later step of the workflow uploads."""

    forge: GitHub
    file: FileStore
    log: Log

    async def load(self, ci: CiContext) -> LoadedHistory:
        located = await self.forge.locate()
        loaded = LoadedHistory.empty(self.file.settings, ci)
        for base in bases_of(located):
            if loaded.missing:
                loaded = await self.add_runs_of(base, loaded, located)
        return self.file.add_to(loaded, ci)

    async def add_runs_of(self, base: str, loaded: LoadedHistory, ci: CiContext) -> LoadedHistory:
        """With the suites that `loaded` lacks, where that branch's artifacts have them."""
        settings = self.file.settings
        file_name = settings.step.history_file.name if settings.step.history_file else None
        found = _BranchArtifacts(self.forge, base, loaded.owners, file_name, self.log)
        await found.gather([artifact_name(settings.title, base), artifact_name(settings.title, base, settings.subject)])
        stamp = loaded.stamp or Stamp(base, ci.job or 0, frozenset(found.included))
        return replace(loaded.adding(found.histories, loaded.missing, base), stamp=stamp)

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        await self.file.save(loaded, new_runs)


def upload_name(settings: Settings, branch: str, loaded: LoadedHistory | None) -> str:
    """The legs of a matrix that share a title must not replace each other's uploads."""
    shares_title = loaded is not None and loaded.has_namesakes
    return artifact_name(settings.title, branch, settings.subject if shares_title else None)


async def read_artifacts(forge: GitHub, log: Log) -> History:
    """What all steps have lately uploaded for the base branch."""
    branch = (await forge.locate()).base_branch
    return await _BranchArtifacts(forge, branch, Owners({}), None, log).of_all_steps() if branch else ()


@dataclass
class _BranchArtifacts:
    """Gathers one branch's history with as few requests as possible."""

    forge: GitHub
    branch: str
    owners: Owners
    file_name: str | None
    log: Log
    histories: list[SuiteHistory] = field(default_factory=list)
    included: set[int] = field(default_factory=set)
    """The artifacts that have nothing more to add."""
    _unreadable: GateError | None = None

    async def gather(self, names: Sequence[str]) -> None:
        """Those of other names are read too, since the name changes with the step's title."""
        listing_recent = background(self._list([None], newest_only=True))
        own, is_cut = await self._list(names, newest_only=True)
        self.histories += await self._read(own, ours=True)
        if is_cut and self._lacking():
            own, _ = await self._list(names, newest_only=False)
            self.histories += await self._read(own, ours=True)
        wanted = self._lacking()
        included_by_own, seen = set(self.included), own
        try:
            recent, is_cut = await listing_recent
            if is_cut and wanted:
                recent, _ = await self._list([None], newest_only=False)
            await self._add_other_names(names[0], own, [each for each in recent if each.name not in names], wanted)
            seen = own + recent
        except ForgeError:
            # With the step's own history at hand, the others could add only the runs made under another title.
            if wanted:
                raise
            self.included = included_by_own
        self.included &= {artifact.id for artifact in seen}
        if self._unreadable and not self.histories:
            raise self._unreadable

    async def of_all_steps(self) -> History:
        recent, _ = await self._list([None], newest_only=False)
        names = dict.fromkeys(artifact.name for artifact in recent)
        readings = (self._read([each for each in recent if each.name == name], ours=True) for name in names)
        return merged(suite for suites in await asyncio.gather(*readings) for suite in suites)

    def _lacking(self) -> set[str]:
        return {name for name in self.owners.subjects if not self.owners.find(name, tuple(self.histories))}

    async def _list(self, names: Sequence[str | None], *, newest_only: bool) -> tuple[list[Artifact], bool]:
        return await self.forge.call(lambda client: listing(client, names, self.branch, newest_only=newest_only))

    async def _add_other_names(
        self, name: str, own: Sequence[Artifact], others: list[Artifact], wanted: Collection[str]
    ) -> None:
        if wanted:
            # An artifact that was of no use before may hold the history of a suite that the step has since gained.
            self.included -= {artifact.id for artifact in others}
        else:
            # What a job uploaded under another title is another step's.
            jobs = {artifact.job for artifact in own}
            others = [each for each in others if reads_alike(each.name, name) or each.job not in jobs]
            others = [each for each in others if each.id not in self.included]
        others.sort(key=lambda artifact: not reads_alike(artifact.name, name))
        names = list(dict.fromkeys(artifact.name for artifact in others))[:_MOST_OTHER_NAMES]
        readings = (self._read([each for each in others if each.name == other], ours=False) for other in names)
        for other, histories in zip(names, await asyncio.gather(*readings), strict=True):
            for suite in histories:
                if self._is_of_use(suite, wanted, same_title=reads_alike(other, name)):
                    self.histories += lineage(suite, tuple(histories))

    def _is_of_use(self, suite: SuiteHistory, wanted: Collection[str], *, same_title: bool) -> bool:
        """In another step, a suite of the same name may test something else. Format 1 has only names, though."""
        if suite.subject and self.owners.owns(suite):
            return True
        if same_title:
            return any(self.owners.has_name(name, suite) for name in self.owners.subjects)
        return suite.subject is None and any(self.owners.has_name(name, suite) for name in wanted)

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
        trusted = await self.forge.call(lambda client: trust(client, artifact, self.branch))
        if trusted is Trust.NONE:
            return None
        try:
            content = await self.forge.call(lambda client: download(client, artifact, self.file_name))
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
        return (history, stamp) if trusted is Trust.DIRECT or stamped else None

    def _warn_of_skipping(self, artifact: Artifact, why: str, *, ours: bool) -> None:
        if ours:
            self.log.warn(f"The history artifact {artifact.id} {why}, so the gate looks for the one before it.")


def _covered(older: Sequence[Artifact], stamp: Stamp | None, *, ours: bool) -> Set[int]:
    """The artifacts that need no download. A history without a stamp includes all older ones of its name."""
    ids = {artifact.id for artifact in older}
    if stamp is None:
        return ids
    return stamp.includes if ours else ids & stamp.includes
