"""The history in `history-file`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.history.format import MAX_BYTES, Stamp, dump_history, parse_history
from gate.history.model import History, SuiteHistory
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext
from gate.model.text import Redactor
from gate.runtime import files
from gate.settings.declarations import Settings
from gate.stores.interface import LoadedHistory


@dataclass(frozen=True)
class FileStore:
    """Without `history-file`, nothing is loaded or saved."""

    settings: Settings
    redactor: Redactor
    workspace: Path | None

    async def load(self, ci: CiContext) -> LoadedHistory:
        return self.add_to(LoadedHistory.empty(self.settings, ci), ci)

    def add_to(self, loaded: LoadedHistory, ci: CiContext) -> LoadedHistory:
        """A change takes from the file only the suites that `loaded` lacks."""
        path = self.settings.step.history_file
        if not path or not path.exists() or not (ci.on_base or loaded.missing):
            return loaded
        history, stamp = read_history_file(path)
        # A runner that keeps its workspace may hold another branch's file.
        ours = ci.on_base and (stamp is None or stamp.branch == ci.base_branch)
        of_default_branch = (suite for suite in history if suite.branch is None)
        return loaded.adding(of_default_branch, loaded.owners.subjects if ours else loaded.missing, None)

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        path = self.settings.step.history_file
        if path and (history := loaded.with_runs(new_runs, self.redactor)):
            files.write(path, [dump_history(history, loaded.stamp)], self.workspace)


def read_history_file(path: Path) -> tuple[History, Stamp | None]:
    try:
        with path.open("rb") as file:
            return parse_history(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise GateError(Reason.HISTORY_UNAVAILABLE, f"{path}: {error.strerror}") from None
