"""A step's dealings with the forge. It writes the comment and the status, within a time limit of its own."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from gate.forge.errors import ForgeError
from gate.forge.event import Event
from gate.forge.reader import Reader
from gate.forge.threads import in_thread
from gate.forge.wishes import Wishes
from gate.model.reason import GateError
from gate.runtime.deadline import Deadline, background
from gate.runtime.network import Network

if TYPE_CHECKING:
    from gate.forge.comment import StickyComment


T = TypeVar("T")

HEAD_START_SECONDS = 0.1
"""Lets the platform have its first request before PyGithub is imported for the comment."""
CLOSING_SECONDS = 8
HURRIED_SECONDS = 3.5
"""From a signal to the exit. The runner allows 7.5 s."""


class Session(Reader):
    def __init__(self, event: Event, wishes: Wishes, network: Network) -> None:
        super().__init__(event, wishes.token, network)
        self._wishes = wishes
        self._commenting = wishes.comment_mode != "never"
        self._closing: Deadline | None = None
        self._comment = background(self._survey())

    def hurry(self) -> None:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        self._closing.interrupt(HURRIED_SECONDS)

    async def settled_event(self) -> Event:
        """As `located`, but what cannot be looked up is taken to be a change. It starts the time limit for posting."""
        with suppress(ForgeError):
            return await self._in_time(self._located, share=0.4)
        return self._event if self._event.on_base else replace(self._event, in_change=True)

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
