"""What the suites of one step share. Each question to the forge is asked once, and only if a suite needs it."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gate.forge import git
from gate.forge.files import Stored, read_file
from gate.forge.interface import Forge, ForgeError, NoBase
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext
from gate.platforms.local.workspace import Workspace
from gate.runtime import documents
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
    _answers: dict[Hashable, asyncio.Future[Any]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.deadline = Deadline(self.settings.step.timeout)

    @property
    def show_details(self) -> bool:
        return {"full": True, "none": False}.get(self.settings.step.details, self.forge.ci.private)

    @property
    def workspace(self) -> Workspace:
        return Workspace(
            Path.cwd(),
            self._child_environment,
            self.log,
            self.deadline,
            self.show_details,
            changed_files=lambda: self.changed_files,
            built_files=lambda: self.once(self._built_files),
            checkout=self.base_checkout,
        )

    @property
    def _child_environment(self) -> dict[str, str]:
        """A platform's key that no suite of this step uses is the user's own, and their agent may need it."""
        secrets = [self.settings.access.github_token or "", *(suite.target.api_key for suite in self.settings.suites)]
        return child_environment(self.environment, secrets)

    @property
    def _temp(self) -> Path:
        return Path(self.environment.get("RUNNER_TEMP") or tempfile.gettempdir()).resolve()

    async def _built_files(self) -> list[str]:
        """At a terminal, an untracked file that is not ignored is a part of the change."""
        listing = ("ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--exclude-standard")
        try:
            found = await self.repository.records(*listing, "--ignored")
            found += await self.repository.records(*listing) if self.forge.ci.job else []
        except ForgeError:
            # The checkout then fails too, with its own message.
            return []
        step = self.settings.step
        own = {self.repository_path(path) for path in (step.history_file, step.json_report, step.junit_report) if path}
        return [name.removesuffix("/") for name in found if name not in own]

    @asynccontextmanager
    async def base_checkout(self, commit: str) -> AsyncIterator[git.Checkout]:
        """Outside the workspace, since tools look for packages and settings in the folders above their own."""
        with tempfile.TemporaryDirectory(
            prefix="eval-gate-base-", dir=self._temp, ignore_cleanup_errors=True
        ) as folder:
            try:
                async with self.deadline.guard():
                    checkout = await git.check_out(self.repository, commit, self.forge.remote, Path(folder))
            except ForgeError as error:
                cause = "The base commit could not be checked out."
                raise GateError(Reason.BASE_UNAVAILABLE, cause=cause, remedy=str(error)) from None
            yield checkout

    async def ask(self, question: Awaitable[T]) -> T:
        """Raises a ForgeError if there is no answer, and a GateError if the step's own time is up."""
        task = background(question)
        async with self.deadline.guard():
            await asyncio.wait([task], timeout=_FORGE_SECONDS)
        if not task.done():
            task.cancel()
            raise ForgeError("The forge did not answer in time. Re-run the job once it has recovered.")
        return task.result()

    def once(self, question: Callable[..., Awaitable[T]], *arguments: object) -> Awaitable[T]:
        """The answer that an earlier caller got, if there was one."""
        key = (question, arguments)
        if key not in self._answers:
            self._answers[key] = background(question(*arguments))
        return asyncio.shield(self._answers[key])

    async def file(self, commit: str | None, name: str) -> Stored:
        """A file of the repository. Without a commit, it is the working tree's."""
        if commit:
            return await self.once(read_file, self.forge, commit, name)
        with suppress(ValueError):
            return documents.read(self.repository.top / name)
        return None

    async def file_under_either_name(self, commit: str | None, name: str) -> Stored:
        """As `file`. If the change renamed it, a commit that lacks the new name is asked for the old one."""
        stored = await self.file(commit, name)
        if stored is None and (former := await self.forge.former_name(name)):
            return await self.file(commit, former)
        return stored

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

    @cached_property
    def _checkouts(self) -> list[Path]:
        """The job's own repository is first. Another step may have checked out a second one beside it."""
        if self.forge.workspace is None:
            return [top] if (top := git.top_of(Path.cwd().resolve())) else []
        ours = {self.forge.ci.commit, self.forge.test_merge} - {None}
        return sorted(
            git.checkouts_in(self.forge.workspace.resolve()), key=lambda top: git.head_from_files(top) not in ours
        )

    @cached_property
    def checked_out(self) -> str | None:
        """The workspace's commit, where that shows without git."""
        return git.head_from_files(self._checkouts[0]) if self._checkouts else None

    @property
    def repository(self) -> git.Repository:
        if not self._checkouts:
            raise NoBase("The workspace holds no git repository. Install git, and check out before this step.")
        top = self._checkouts[0]
        # In a job's container the workspace belongs to another user, and git would refuse it.
        trust = (("safe.directory", "*"),) if self.forge.workspace else ()
        return git.Repository(top, self._child_environment, trust)

    def repository_path(self, path: Path) -> str | None:
        """Where a file is in its repository. The links on the way stay in it, since the base's may lead elsewhere."""
        tops = self._checkouts or [(self.forge.workspace or Path.cwd()).resolve()]
        for absolute in (Path(os.path.normpath(path.absolute())), path.resolve()):
            for top in tops:
                if absolute.is_relative_to(top):
                    return absolute.relative_to(top).as_posix()
        return None

    @property
    def glob_folders(self) -> list[tuple[str, str]]:
        """People also count globs from the workspace, or from where the gate runs. See `matching.included`."""
        if not self._checkouts:
            return []
        top, here = self._checkouts[0], Path.cwd().resolve()
        above = [folder for folder in (here, (self.forge.workspace or top).resolve()) if folder in top.parents]
        folders = [(f"{top.relative_to(folder).as_posix()}/", "") for folder in above]
        return [*folders, ("", f"{here.relative_to(top).as_posix()}/")] if top in here.parents else folders
