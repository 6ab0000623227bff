"""Does all work with GitHub's API in the background and within a time limit, so that it never holds up the step.

PyGithub takes longer to import than the rest of the gate. The modules that use it are therefore imported here,
in worker threads, after the platform has its first request.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from gate.forge.artifact import Artifact, Trust, artifact_name
from gate.forge.errors import ForgeError
from gate.forge.event import Event
from gate.forge.threads import background, in_thread
from gate.forge.wishes import Wishes
from gate.model.finding import GateError
from gate.runtime.deadline import Deadline
from gate.runtime.network import Network

if TYPE_CHECKING:
    from gate.forge.client import Client
    from gate.forge.comment import StickyComment


T = TypeVar("T")

HEAD_START_SECONDS = 0.1
CLOSING_SECONDS = 8
HURRIED_SECONDS = 3.5
"""From a signal to the exit. The runner allows 7.5 s."""


class Session:
    def __init__(self, event: Event, wishes: Wishes, network: Network) -> None:
        self._event, self._wishes, self._network = event, wishes, network
        self._commenting = wishes.comment_mode != "never"
        self._closing: Deadline | None = None
        self._comment = background(self._survey())

    def hurry(self) -> None:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        self._closing.interrupt(HURRIED_SECONDS)

    async def located(self) -> Event:
        """The event with its pull request, and with `on_base` settled."""
        return await asyncio.shield(self._located)

    async def settled_event(self) -> Event:
        """As `located`, but what cannot be looked up is taken to be a change."""
        with suppress(ForgeError):
            return await self._in_time(self._located, share=0.4)
        return self._event if self._event.on_base else replace(self._event, in_change=True)

    async def artifacts(self, name: str | None, branch: str) -> list[Artifact]:
        """Those that may be the branch's, newest first. Without a name, the recent ones of any gate."""

        def work() -> list[Artifact]:
            from gate.forge import artifacts

            return artifacts.listed(self._client(self._event), name, branch)

        return await in_thread(work)

    async def trust(self, artifact: Artifact, branch: str) -> Trust:
        def work() -> Trust:
            from gate.forge import artifacts

            return artifacts.trust(self._client(self._event), artifact, branch)

        return await in_thread(work)

    async def download(self, artifact: Artifact, file_name: str | None) -> bytes | None:
        """The history file, or None if the artifact is gone. Raises CorruptArtifact if it holds none."""

        def work() -> bytes | None:
            from gate.forge import artifacts

            return artifacts.download(self._client(self._event), artifact, file_name)

        return await in_thread(work)

    async def changed_files(self) -> list[str] | None:
        """None unless the event is a pull request or a merge group, and the whole list is certain."""

        def work() -> list[str] | None:
            from gate.forge import changes

            return changes.changed_files(self._client(self._event))

        if self._event.lists_changes:
            with suppress(ForgeError):
                return await in_thread(work)
        return None

    async def base_file(self, path: str) -> bytes | None:
        """The file before the change, cut one byte past 1 MiB. None only if it surely was not there."""
        event = await self.located()

        def work() -> bytes | None:
            from gate.forge import base_files

            return base_files.read(self._client(event), path)

        return await in_thread(work)

    def artifact_name(self, event: Event) -> str | None:
        return artifact_name(self._wishes.title, event.base_branch) if event.base_branch else None

    def fetch_history(self, file_name: str | None) -> asyncio.Future[bytes | None]:
        async def fetch() -> bytes | None:
            await asyncio.sleep(HEAD_START_SECONDS)
            event = await self.located()
            name, branch = self.artifact_name(event), event.base_branch
            if not name or not branch:
                raise ForgeError("The event names no base branch. Provide the history in history-file.")
            for artifact in await self.artifacts(name, branch):
                if await self.trust(artifact, branch) is Trust.DIRECT:
                    content = await self.download(artifact, file_name)
                    if content is not None:
                        return content
            return None

        return background(fetch())

    async def post(self, body: str, *, passed: bool, state: str, description: str, create: bool = True) -> str | None:
        """Write the comment and the status. Returns one warning for all that went wrong.

        Without `create`, an earlier comment is updated but none is started.
        """
        wishes, jobs = self._wishes, {}
        if self._commenting:
            create = create and wishes.may_create_comment and (wishes.comment_mode == "always" or not passed)
            jobs["The PR comment was not written."] = background(self._write_comment(body, create))
        if wishes.status_context:
            jobs["The commit status was not set."] = background(
                self._set_status(wishes.status_context, state, description)
            )
        failures = []
        for what, job in jobs.items():
            try:
                await self._in_time(job)
            except ForgeError as error:
                failures.append(f"{what} {error}")
        return " ".join([*failures, "The verdict is not affected."]) if failures else None

    async def _in_time(self, job: asyncio.Future[T], share: float = 1) -> T:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        if not job.done():
            with suppress(GateError):
                async with self._closing.guard():
                    await asyncio.wait([job], timeout=self._closing.remaining * share)
        if not job.done():
            raise ForgeError("GitHub did not answer in time. Re-run the job once GitHub has recovered.")
        return job.result()

    def _client(self, event: Event) -> "Client":
        from gate.forge.client import Client

        token = self._wishes.token
        if not token:
            raise ForgeError("There is no token. Pass github-token: ${{ github.token }}.")
        return Client(event, token, self._network)

    @cached_property
    def _with_pull(self) -> asyncio.Future[Event]:
        def search() -> Event:
            from gate.forge import pulls

            return pulls.with_pull(self._client(self._event))

        async def find() -> Event:
            return await in_thread(search) if self._event.search else self._event

        return background(find())

    @cached_property
    def _located(self) -> asyncio.Future[Event]:
        async def locate() -> Event:
            # No pull request changes where the default branch's own commit stands.
            event = self._event if self._event.on_base else await asyncio.shield(self._with_pull)

            def check() -> Event:
                from gate.forge import pulls

                return pulls.with_branch_checked(self._client(event))

            return await in_thread(check) if event.claims_base else event

        return background(locate())

    async def _survey(self) -> "StickyComment | None":
        if not self._commenting and not self._wishes.status_context:
            return None
        await asyncio.sleep(HEAD_START_SECONDS)
        event = await asyncio.shield(self._with_pull) if self._commenting else self._event
        pull = event.pull if self._commenting else None

        def survey() -> "StickyComment | None":
            if not pull:
                return None
            from gate.forge.comment import StickyComment

            comment = StickyComment(self._client(event), pull, self._wishes.identity, self._wishes.subject)
            # Writing looks again, by which time GitHub may have recovered.
            with suppress(ForgeError):
                comment.survey()
            return comment

        # With only a status to set, the thread still runs: it imports PyGithub while the platform works.
        if not pull and not self._wishes.status_context:
            return None
        return await in_thread(survey)

    async def _write_comment(self, body: str, create: bool) -> None:
        if comment := await self._comment:
            await in_thread(lambda: comment.write(body, create=create))

    async def _set_status(self, context: str, state: str, description: str) -> None:
        event = self._event if self._event.sha else await asyncio.shield(self._with_pull)

        def post() -> None:
            from gate.forge import status

            if not event.sha:
                raise ForgeError("The event names no commit. Remove status-context for this event.")
            status.post(self._client(event), event.sha, context, state, description)

        await in_thread(post)
