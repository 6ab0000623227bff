"""Where the history is kept."""

from gate.forge.github import GitHub
from gate.forge.interface import Forge
from gate.model.text import Redactor
from gate.runtime.log import Log
from gate.settings.declarations import Settings
from gate.stores.artifacts import ArtifactStore
from gate.stores.file import FileStore
from gate.stores.interface import HistoryStore


def choose(settings: Settings, forge: Forge, redactor: Redactor, log: Log) -> HistoryStore:
    owners = {suite.title: suite.subject for suite in settings.suites}
    file = FileStore(settings.step.history_file, owners, redactor, forge.workspace)
    if isinstance(forge, GitHub) and settings.access.github_token:
        return ArtifactStore(forge, settings.title, file, log)
    return file
