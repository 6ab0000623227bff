"""Does all work with GitHub's API in the background and within a time limit, so that it never holds up the step.

PyGithub takes longer to import than the rest of the gate. The modules that use it are therefore imported here,
in worker threads, after the platform has its first request.
"""

import asyncio
import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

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
        self._located = background(self._locate())
        self._comment = background(self._survey())

    def hurry(self) -> None:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        self._closing.interrupt(HURRIED_SECONDS)

    def artifact_name(self, event: Event) -> str | None:
        if not event.base_branch:
            return None
        names = f"{self._wishes.title}\n{event.base_branch}"
        readable = re.sub(r"[^A-Za-z0-9]+", "-", names)[:80].strip("-").lower()
        return f"eval-history-{readable}-{hashlib.sha256(names.encode(errors='replace')).hexdigest()[:8]}"

    def fetch_history(self, file_name: str | None) -> asyncio.Future[bytes | None]:
        async def fetch() -> bytes | None:
            await asyncio.sleep(HEAD_START_SECONDS)
            event = self._event if self._event.on_default_branch else await asyncio.shield(self._located)
            name, branch = self.artifact_name(event), event.base_branch
            if not name or not branch:
                raise ForgeError("The event names no base branch. Provide the history in history-file.")

            def download() -> bytes | None:
                from gate.forge import artifacts

                return artifacts.fetch(self._client(event), name, branch, file_name)

            return await in_thread(download)

        return background(fetch())

    async def settled_event(self) -> Event:
        """The event with its pull request. If that cannot be looked up, the run is taken to be in one."""
        with suppress(ForgeError):
            return await self._in_time(self._located, share=0.4)
        return self._event if self._event.on_default_branch else replace(self._event, in_change=True)

    async def post(self, body: str, *, passed: bool, state: str, description: str) -> str | None:
        """Write the comment and the status. Returns one warning for all that went wrong."""
        wishes, jobs = self._wishes, {}
        if self._commenting:
            create = wishes.may_create_comment and (wishes.comment_mode == "always" or not passed)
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

    async def _locate(self) -> Event:
        event, wishes = self._event, self._wishes
        needed = self._commenting or (wishes.history and not event.on_default_branch)
        if not event.search or not (needed or (wishes.status_context and not event.sha)):
            return event

        def search() -> Event:
            from gate.forge import pulls

            return pulls.locate(self._client(event))

        await asyncio.sleep(HEAD_START_SECONDS)
        return await in_thread(search)

    async def _survey(self) -> "StickyComment | None":
        event = await asyncio.shield(self._located)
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
        await asyncio.sleep(HEAD_START_SECONDS)
        return await in_thread(survey)

    async def _write_comment(self, body: str, create: bool) -> None:
        if comment := await self._comment:
            await in_thread(lambda: comment.write(body, create=create))

    async def _set_status(self, context: str, state: str, description: str) -> None:
        event = self._event if self._event.sha else await self._located

        def post() -> None:
            from gate.forge import status

            if not event.sha:
                raise ForgeError("The event names no commit. Remove status-context for this event.")
            status.post(self._client(event), event.sha, context, state, description)

        await in_thread(post)
