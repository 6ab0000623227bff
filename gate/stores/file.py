"""The history in `history-file`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.history.format import MAX_BYTES, dump_history, parse_history
from gate.history.model import Owners, SuiteHistory
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext
from gate.model.text import Redactor
from gate.runtime import files
from gate.stores.interface import LoadedHistory


@dataclass(frozen=True)
class FileStore:
    path: Path | None
    """Without one, nothing is loaded or saved."""
    owners: Owners
    redactor: Redactor
    workspace: Path | None

    async def load(self, ci: CiContext) -> LoadedHistory:
        return self.add_to(LoadedHistory(self.owners), ci)

    def add_to(self, loaded: LoadedHistory, ci: CiContext) -> LoadedHistory:
        """A change takes from the file only the suites that `loaded` lacks."""
        if not self.path or not self.path.exists() or not (ci.on_base or loaded.missing):
            return loaded
        try:
            with self.path.open("rb") as file:
                history, stamp = parse_history(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise GateError(Reason.HISTORY_UNAVAILABLE, f"{self.path}: {error.strerror}") from None
        # A runner that keeps its workspace may hold another branch's file.
        ours = ci.on_base and (stamp is None or stamp.branch == ci.base_branch)
        return loaded.adding(history, set(self.owners) if ours else loaded.missing)

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        history = loaded.with_runs(new_runs)
        if not self.path or not history:
            return
        text = dump_history(self.redactor.record(history), loaded.stamp)
        if len(text.encode()) > MAX_BYTES:
            raise GateError(Reason.HISTORY_UNAVAILABLE, cause="It is too large. Split the suites between steps.")
        files.write(self.path, [text], self.workspace)
