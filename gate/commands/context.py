"""What the suites of one step share. Each question to the forge is asked once, and only if a suite needs it."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gate.commands.asking import ask
from gate.forge.errors import ForgeError
from gate.forge.place import Place
from gate.forge.reader import Reader
from gate.forge.surroundings import Surroundings
from gate.runtime.deadline import Deadline, background
from gate.runtime.log import Log
from gate.settings.declarations import Settings

if TYPE_CHECKING:
    from gate.commands.history_source import HistorySource

_HEAD_START_SECONDS = 0.03
"""For the platform's first request, which loading the forge's client would hold up."""


class Context:
    def __init__(self, settings: Settings, around: Surroundings, forge: Reader | None, log: Log) -> None:
        self.settings, self.around, self.forge, self.log = settings, around, forge, log
        self.deadline = Deadline(settings.step.timeout)
        self.show_details = {"full": True, "none": False}.get(settings.step.details, around.private)

    @cached_property
    def place(self) -> asyncio.Future[Place]:
        async def locate() -> Place:
            if not self.forge:
                return self.around.place
            await asyncio.sleep(_HEAD_START_SECONDS)
            try:
                return Place.of(await ask(self.forge.located(), self.deadline))
            except ForgeError:
                return replace(self.around.place, in_change=True)

        return background(locate())

    @cached_property
    def history(self) -> "HistorySource":
        from gate.commands.history_source import HistorySource

        return HistorySource(self.settings, self.forge, self.log)

    @cached_property
    def history_loaded(self) -> asyncio.Future[None]:
        async def load() -> None:
            await self.history.load(await self.place, self.deadline)

        return background(load())

    @cached_property
    def changed_files(self) -> asyncio.Future[list[str] | None]:
        """None where they are not all known."""

        async def fetch() -> list[str] | None:
            with suppress(ForgeError):
                return await ask(self.forge.changed_files(), self.deadline) if self.forge else None
            return None

        return background(fetch())

    def repository_paths(self, path: Path) -> list[str]:
        """Where a file is in its repository: first the file itself, then any link that leads to it."""
        found = []
        for absolute in (path.resolve(), Path(os.path.normpath(path.absolute()))):
            checkouts = (folder for folder in absolute.parents if (folder / ".git").exists())
            workspace = (self.around.workspace or Path.cwd()).resolve()
            root = next((folder for folder in checkouts if folder.is_relative_to(workspace)), workspace)
            if absolute.is_relative_to(root):
                found.append(absolute.relative_to(root).as_posix())
        return found
