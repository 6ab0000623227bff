"""Where the history is kept."""

from gate.forge.github import GitHub
from gate.forge.interface import Forge
from gate.model.text import Redactor
from gate.runtime.log import Log
from gate.settings.declarations import Settings
from gate.stores.artifacts import ArtifactStore
from gate.stores.branch import BranchStore
from gate.stores.file import FileStore
from gate.stores.interface import HistoryStore


def choose(settings: Settings, forge: Forge, redactor: Redactor, log: Log, *, will_save: bool = True) -> HistoryStore:
    file = FileStore(settings, redactor, forge.workspace)
    branch = settings.step.history_branch
    if not isinstance(forge, GitHub):
        return file
    artifacts = ArtifactStore(forge, file, log)
    if branch:
        return BranchStore(forge, branch, artifacts, file, will_save)
    return artifacts if settings.access.github_token else file
