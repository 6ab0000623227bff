"""Where a step's history comes from and goes to: the base branch's artifacts, the default branch's, or the file."""

from collections.abc import Iterable
from pathlib import Path

from gate.commands.asking import ask
from gate.commands.history_artifacts import BranchHistory
from gate.forge.artifact import artifact_name
from gate.forge.errors import ForgeError
from gate.forge.place import Place
from gate.forge.reader import Reader
from gate.history.format import MAX_BYTES, Stamp, dump_history, parse_history
from gate.history.model import SuiteHistory, history_of, lacking, owners_of
from gate.model.reason import GateError, Reason
from gate.model.text import Redactor
from gate.runtime import files
from gate.runtime.deadline import Deadline
from gate.runtime.log import Log
from gate.settings.declarations import Settings


class HistorySource:
    def __init__(self, settings: Settings, forge: Reader | None, log: Log) -> None:
        self._title, self._path, self._log = settings.title, settings.step.history_file, log
        self._forge = forge if settings.access.github_token else None
        self._owners = {suite.title: suite.subject for suite in settings.suites}
        self._pasts: list[SuiteHistory] = []
        self._branches: dict[str, str] = {}
        self._stamp: Stamp | None = None
        self.error: GateError | None = None

    async def load(self, place: Place, deadline: Deadline) -> None:
        """Sets `error` if the history cannot be read."""
        try:
            if self._forge:
                await ask(self._load_artifacts(self._forge), deadline)
            if self._path and self._path.exists() and (place.on_base or self._lacking()):
                self._load_file(self._path, place)
        except ForgeError as error:
            cause = "The history artifact could not be fetched."
            self.error = GateError(Reason.HISTORY_UNAVAILABLE, cause=cause, remedy=str(error))
        except GateError as error:
            if error.reason is not Reason.HISTORY_UNAVAILABLE:
                raise
            self.error = error

    def past(self, name: str) -> SuiteHistory:
        return history_of(name, self._owners, tuple(self._pasts))

    def branch(self, name: str) -> str | None:
        """The branch whose artifacts hold the suite's past. None if it is from the file."""
        return self._branches.get(name)

    def save(self, pasts: Iterable[SuiteHistory], redactor: Redactor, workspace: Path | None) -> None:
        """`pasts` replace what was read of their suites."""
        if not self._path:
            return
        kept = {name: self.past(name) for name in self._owners} | {past.name: past for past in pasts}
        for past in self._pasts:
            if not owners_of(past, self._owners):
                kept[past.name] = kept[past.name].merge(past) if past.name in kept else past
        history = tuple(past for past in kept.values() if past.runs)
        text = dump_history(redactor.record(history), self._stamp)
        if len(text.encode()) > MAX_BYTES:
            raise GateError(Reason.HISTORY_UNAVAILABLE, cause="It is too large. Split the suites between steps.")
        if history:
            files.write(self._path, [text], workspace)

    async def _load_artifacts(self, forge: Reader) -> None:
        event = await forge.located()
        file_name = self._path.name if self._path else None
        # A branch without a history, such as the base of a stacked pull request, goes by the default branch's.
        for branch in dict.fromkeys(filter(None, (event.base_branch, event.default_branch))):
            if wanted := self._lacking():
                found = BranchHistory(forge, branch, self._owners, file_name, self._log)
                await found.gather(artifact_name(self._title, branch))
                self._adopt(found.pasts, wanted)
                self._branches |= dict.fromkeys(wanted - self._lacking(), branch)
                self._stamp = self._stamp or Stamp(branch, event.run_id, frozenset(found.included))

    def _load_file(self, path: Path, place: Place) -> None:
        try:
            with path.open("rb") as file:
                history, stamp = parse_history(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise GateError(Reason.HISTORY_UNAVAILABLE, f"{path}: {error.strerror}") from None
        # A runner that keeps its workspace may hold another branch's file.
        ours = place.on_base and (stamp is None or stamp.branch == place.base_branch)
        self._adopt(history, set(self._owners) if ours else self._lacking())

    def _adopt(self, pasts: Iterable[SuiteHistory], wanted: set[str]) -> None:
        """Takes the pasts of the wanted suites, and those of suites that this step does not have."""
        self._pasts += (past for past in pasts if wanted.issuperset(owners_of(past, self._owners)))

    def _lacking(self) -> set[str]:
        return lacking(self._owners, self._pasts)
