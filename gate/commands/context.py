"""What the suites of one step share. Each question to the forge is asked once, and only if a suite needs it."""

import asyncio
import os
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn, TypeVar

from gate.forge.interface import Forge, ForgeError
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext
from gate.platforms.local.workspace import Workspace
from gate.runtime.deadline import Deadline, background
from gate.runtime.log import Log
from gate.runtime.network import Network
from gate.runtime.process import child_environment
from gate.settings.declarations import Settings
from gate.stores.interface import HistoryStore, LoadedHistory

T = TypeVar("T")

_FORGE_SECONDS = 45
"""The longest wait for an answer before a run starts. It leaves room for three slow tries."""
_HEAD_START_SECONDS = 0.03
"""For the platform's first request, which loading the forge's client would hold up."""


@dataclass
class Context:
    """Make it in the event loop: the step's time starts to run."""

    settings: Settings
    forge: Forge
    store: HistoryStore
    network: Network
    log: Log
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    deadline: Deadline = field(init=False)

    def __post_init__(self) -> None:
        self.deadline = Deadline(self.settings.step.timeout)

    @property
    def show_details(self) -> bool:
        return {"full": True, "none": False}.get(self.settings.step.details, self.forge.ci.private)

    @property
    def workspace(self) -> Workspace:
        """A platform's key that no suite of this step uses is the user's own, and their agent may need it."""
        secrets = [self.settings.access.github_token or "", *(suite.target.api_key for suite in self.settings.suites)]
        return Workspace(
            Path.cwd(),
            child_environment(self.environment, secrets),
            self.log,
            self.deadline,
            self.show_details,
            changed_files=lambda: self.changed_files,
            checkout=self.base_checkout,
        )

    def base_checkout(self, commit: str) -> NoReturn:
        raise GateError(Reason.BASE_UNAVAILABLE)

    async def ask(self, question: Awaitable[T]) -> T:
        """Raises a ForgeError if there is no answer, and a GateError if the step's own time is up."""
        task = background(question)
        async with self.deadline.guard():
            await asyncio.wait([task], timeout=_FORGE_SECONDS)
        if not task.done():
            task.cancel()
            raise ForgeError("The forge did not answer in time. Re-run the job once it has recovered.")
        return task.result()

    @cached_property
    def ci(self) -> asyncio.Future[CiContext]:
        """A commit that cannot be located is taken to be a change."""

        async def locate() -> CiContext:
            if self.forge.ci.job:
                await asyncio.sleep(_HEAD_START_SECONDS)
            try:
                return await self.ask(self.forge.locate())
            except ForgeError:
                return replace(self.forge.ci, in_change=True)

        return background(locate())

    @cached_property
    def history(self) -> asyncio.Future[LoadedHistory]:
        async def load() -> LoadedHistory:
            try:
                return await self.ask(self.store.load(await self.ci))
            except ForgeError as error:
                cause = "The history could not be fetched."
                raise GateError(Reason.HISTORY_UNAVAILABLE, cause=cause, remedy=str(error)) from None

        return background(load())

    @cached_property
    def changed_files(self) -> asyncio.Future[list[str] | None]:
        """None where they are not all known."""

        async def fetch() -> list[str] | None:
            with suppress(ForgeError):
                return await self.ask(self.forge.changed_files())
            return None

        return background(fetch())

    def repository_paths(self, path: Path) -> list[str]:
        """Where a file is in its repository: first the file itself, then any link that leads to it."""
        found = []
        for absolute in (path.resolve(), Path(os.path.normpath(path.absolute()))):
            checkouts = (folder for folder in absolute.parents if (folder / ".git").exists())
            workspace = (self.forge.workspace or Path.cwd()).resolve()
            root = next((folder for folder in checkouts if folder.is_relative_to(workspace)), workspace)
            if absolute.is_relative_to(root):
                found.append(absolute.relative_to(root).as_posix())
        return found
