"""Does all work with GitHub's API in the background and within a time limit, so that it never holds up the step.

PyGithub takes longer to import than the rest of the gate. The modules that use it are therefore imported here,
in worker threads, after the platform has its first request.
"""

import asyncio
import hashlib
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from gate.deadline import Deadline
from gate.github.event import Event
from gate.github.trouble import Trouble
from gate.reasons import Problem
from gate.settings.resolve import Settings

if TYPE_CHECKING:
    from gate.github.client import Client
    from gate.github.comment import StickyComment

T = TypeVar("T")

HEAD_START_SECONDS = 0.1
CLOSING_SECONDS = 8
HURRIED_SECONDS = 3.5
"""From a signal to the exit. The runner allows 7.5 s."""
_IMPORTING = threading.Lock()


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike asyncio.to_thread, the process can exit while this thread hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            # PyGithub's modules import each other. Two threads that enter by different ones get an ImportError.
            with _IMPORTING:
                import_module("gate.github.client")
            outcome.set_result(work())
        except Trouble as trouble:
            outcome.set_exception(trouble)
        except Exception as error:
            # PyGithub meets an odd reply with anything from AssertionError to KeyError.
            outcome.set_exception(
                Trouble(f"GitHub's reply was not understood ({type(error).__name__}). Re-run the job.")
            )

    threading.Thread(target=run, name="github", daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _background(work: Awaitable[T]) -> asyncio.Future[T]:
    task = asyncio.ensure_future(work)
    # If nothing comes to need the result, asyncio must not log its failure at exit.
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    return task


class Session:
    def __init__(self, event: Event, settings: Settings, ca_bundle: str | None) -> None:
        self._event, self._settings, self._ca_bundle = event, settings, ca_bundle
        self._commenting = settings.step.comment_mode != "never"
        self._closing: Deadline | None = None
        self._located = _background(self._locate())
        self._comment = _background(self._survey())

    def hurry(self) -> None:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        self._closing.interrupt(HURRIED_SECONDS)

    def artifact_name(self, event: Event) -> str | None:
        if not event.base_branch:
            return None
        names = f"{self._settings.title}\n{event.base_branch}"
        readable = re.sub(r"[^A-Za-z0-9]+", "-", names)[:80].strip("-").lower()
        return f"eval-history-{readable}-{hashlib.sha256(names.encode(errors='replace')).hexdigest()[:8]}"

    def fetch_history(self, file_name: str | None) -> asyncio.Future[bytes | None]:
        async def fetch() -> bytes | None:
            await asyncio.sleep(HEAD_START_SECONDS)
            event = self._event if self._event.on_default_branch else await asyncio.shield(self._located)
            name, branch = self.artifact_name(event), event.base_branch
            if not name or not branch:
                raise Trouble("The event names no base branch. Provide the history in history-file.")

            def download() -> bytes | None:
                from gate.github import artifacts

                return artifacts.fetch(self._client(event), name, branch, file_name)

            return await _in_thread(download)

        return _background(fetch())

    async def settled_event(self) -> Event:
        """The event with its pull request. If that cannot be looked up, the run is taken to be in one."""
        with suppress(Trouble):
            return await self._in_time(self._located, share=0.4)
        return self._event if self._event.on_default_branch else replace(self._event, in_change=True)

    async def post(self, body: str, *, passed: bool, state: str, description: str) -> str | None:
        """Write the comment and the status. Returns one warning for all that went wrong."""
        step, jobs = self._settings.step, {}
        if self._commenting:
            # Under wrong settings the name may be wrong too, and a new comment would never be updated.
            named = not self._settings.mistakes or self._settings.key_missing
            create = named and (step.comment_mode == "always" or not passed)
            jobs["The PR comment was not written."] = _background(self._write_comment(body, create))
        if step.status_context:
            jobs["The commit status was not set."] = _background(
                self._set_status(step.status_context, state, description)
            )
        failures = []
        for what, job in jobs.items():
            try:
                await self._in_time(job)
            except Trouble as trouble:
                failures.append(f"{what} {trouble}")
        return " ".join([*failures, "The verdict is not affected."]) if failures else None

    async def _in_time(self, job: asyncio.Future[T], share: float = 1) -> T:
        self._closing = self._closing or Deadline(CLOSING_SECONDS)
        if not job.done():
            with suppress(Problem):
                async with self._closing.guard():
                    await asyncio.wait([job], timeout=self._closing.remaining * share)
        if not job.done():
            raise Trouble("GitHub did not answer in time. Re-run the job once GitHub has recovered.")
        return job.result()

    def _client(self, event: Event) -> "Client":
        from gate.github.client import Client

        token = self._settings.access.github_token
        if not token:
            raise Trouble("There is no token. Pass github-token: ${{ github.token }}.")
        return Client(event, token, self._ca_bundle)

    async def _locate(self) -> Event:
        event, step = self._event, self._settings.step
        needed = self._commenting or (self._settings.wants_history and not event.on_default_branch)
        if not event.search or not (needed or (step.status_context and not event.sha)):
            return event

        def search() -> Event:
            from gate.github import pulls

            return pulls.locate(self._client(event))

        await asyncio.sleep(HEAD_START_SECONDS)
        return await _in_thread(search)

    async def _survey(self) -> "StickyComment | None":
        event = await asyncio.shield(self._located)
        pull = event.pull if self._commenting else None

        def survey() -> "StickyComment | None":
            if not pull:
                return None
            from gate.github.comment import StickyComment

            comment = StickyComment(self._client(event), pull, self._settings.identity, self._settings.subject)
            # Writing looks again, by which time GitHub may have recovered.
            with suppress(Trouble):
                comment.survey()
            return comment

        # With only a status to set, the thread still runs: it imports PyGithub while the platform works.
        if not pull and not self._settings.step.status_context:
            return None
        await asyncio.sleep(HEAD_START_SECONDS)
        return await _in_thread(survey)

    async def _write_comment(self, body: str, create: bool) -> None:
        if comment := await self._comment:
            await _in_thread(lambda: comment.write(body, create=create))

    async def _set_status(self, context: str, state: str, description: str) -> None:
        event = self._event if self._event.sha else await self._located

        def post() -> None:
            from gate.github import status

            if not event.sha:
                raise Trouble("The event names no commit. Remove status-context for this event.")
            status.post(self._client(event), event.sha, context, state, description)

        await _in_thread(post)
