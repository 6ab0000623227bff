"""Where the history is kept."""

from collections.abc import Mapping

from gate.forge.github import GitHub
from gate.forge.github.branch import Branch
from gate.forge.interface import Forge
from gate.model.text import Redactor
from gate.runtime.log import Log
from gate.settings.declarations import Settings
from gate.stores.artifacts import ArtifactStore
from gate.stores.branch import BranchStore, FetchedBranchStore
from gate.stores.file import FileStore
from gate.stores.interface import HistoryStore


def choose(
    settings: Settings,
    forge: Forge,
    redactor: Redactor,
    log: Log,
    environ: Mapping[str, str] | None = None,
    *,
    will_save: bool = True,
) -> HistoryStore:
    file = FileStore(settings, redactor, forge.workspace)
    branch = settings.step.history_branch
    if not isinstance(forge, GitHub):
        return FetchedBranchStore(branch, file, environ or {}) if branch else file
    artifacts = ArtifactStore(forge, file, log)
    if branch:
        return BranchStore(Branch(forge, branch), artifacts, file, will_save)
    return artifacts if settings.access.github_token else file
