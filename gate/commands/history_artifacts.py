"""Gathers a branch's history from its artifacts, with as few downloads as lose nothing."""

import asyncio
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from gate.forge.artifact import Artifact, Trust, reads_alike
from gate.forge.errors import CorruptArtifact
from gate.forge.reader import Reader
from gate.history.format import CorruptHistory, Stamp, parse_history
from gate.history.model import History, Owners, SuiteHistory, lacking, owners_of, surely_owned
from gate.model.reason import GateError
from gate.runtime.log import Log

_MOST_OTHER_NAMES = 10


@dataclass
class BranchHistory:
    forge: Reader
    branch: str
    owners: Owners
    file_name: str | None
    log: Log
    pasts: list[SuiteHistory] = field(default_factory=list)
    included: set[int] = field(default_factory=set)
    """The artifacts that have nothing more to add."""
    _unreadable: GateError | None = None

    async def gather(self, name: str) -> None:
        """Those of other names are read too, since the name changes with the step's title."""
        own, recent = await asyncio.gather(
            self.forge.artifacts(name, self.branch), self.forge.artifacts(None, self.branch)
        )
        self.pasts += await self._read(own, ours=True)
        wanted = lacking(self.owners, self.pasts)
        others = [artifact for artifact in recent if artifact.name != name]
        if wanted:
            # What held nothing for the step's suites then may hold something for a suite that it has gained.
            self.included -= {artifact.id for artifact in others}
        else:
            # A job's other artifacts are those of other steps.
            jobs = {artifact.job for artifact in own}
            others = [artifact for artifact in others if artifact.job not in jobs and artifact.id not in self.included]
        names = list(dict.fromkeys(artifact.name for artifact in others))[:_MOST_OTHER_NAMES]
        readings = (self._read([each for each in others if each.name == other], ours=False) for other in names)
        for other, pasts in zip(names, await asyncio.gather(*readings), strict=True):
            if reads_alike(other, name):
                self.pasts += (past for past in pasts if owners_of(past, self.owners))
            else:
                self.pasts += (past for past in pasts if surely_owned(past, self.owners, wanted))
        self.included &= {artifact.id for artifact in own + recent}
        if self._unreadable and not self.pasts:
            raise self._unreadable

    async def _read(self, artifacts: Sequence[Artifact], *, ours: bool) -> list[SuiteHistory]:
        """Newest first. Jobs that overlap do not include each other's runs, so both are read."""
        pasts: list[SuiteHistory] = []
        for index, artifact in enumerate(artifacts):
            if artifact.id in self.included:
                continue
            self.included.add(artifact.id)
            if opened := await self._open(artifact, ours=ours):
                history, stamp = opened
                pasts += history
                self.included |= _covered(artifacts[index:], stamp, ours=ours)
        return pasts

    async def _open(self, artifact: Artifact, *, ours: bool) -> tuple[History, Stamp | None] | None:
        trust = await self.forge.trust(artifact, self.branch)
        if trust is Trust.NONE:
            return None
        try:
            content = await self.forge.download(artifact, self.file_name)
            if content is None:
                self._pass_over(artifact, "is gone", ours=ours)
                return None
            history, stamp = parse_history(content)
        except (CorruptArtifact, CorruptHistory) as error:
            self._pass_over(artifact, "is corrupt", ours=ours)
            if ours:
                self._unreadable = error if isinstance(error, CorruptHistory) else CorruptHistory(str(error))
            return None
        # Such a job may have tested a pull request, and uploaded a file of its. The gate stamps only the base's.
        stamped = stamp is not None and (stamp.branch, stamp.job) == (self.branch, artifact.job)
        return (history, stamp) if trust is Trust.DIRECT or stamped else None

    def _pass_over(self, artifact: Artifact, why: str, *, ours: bool) -> None:
        if ours:
            self.log.warn(f"The history artifact {artifact.id} {why}, so the gate looks for the one before it.")


def _covered(older: Sequence[Artifact], stamp: Stamp | None, *, ours: bool) -> Set[int]:
    """A history without a stamp stands for all that are older. Another step's speaks only for its own name."""
    ids = {artifact.id for artifact in older}
    if stamp is None:
        return ids
    return stamp.includes if ours else ids & stamp.includes
