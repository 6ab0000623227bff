"""GitHub Actions, and Gitea's, which speaks nearly the same API."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from gate.forge.github import publishing, repository
from gate.forge.github.client import TOO_SLOW, Client, in_thread, load_pygithub
from gate.forge.github.event import Event, read_event
from gate.forge.github.publishing import StickyComment
from gate.forge.interface import Entry, ForgeError, Post, PublishOptions, Remote, Tree
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext, Link
from gate.runtime.deadline import Deadline, background
from gate.runtime.network import Network

T = TypeVar("T")

HEAD_START_SECONDS = 0.1
"""Lets the platform have its first request before PyGithub is imported for the comment."""
PUBLISHING_SECONDS = 8
HURRIED_SECONDS = 3.5
"""From a signal to the exit. The runner allows 7.5 s."""
_JOB_FILE = re.compile(r"\.(github|gitea|forgejo)/(workflows|actions)/.+|(.+/)?action\.ya?ml")
_USES_OTHER_FILES = re.compile(rb"""uses: *["']?([.$]/|\S+/workflows/)""")


class GitHub:
    def __init__(self, environ: Mapping[str, str], token: str | None, network: Network) -> None:
        self._event, self._token, self._network = read_event(environ), token, network
        self.ci, self.on_gitea = self._event.ci, self._event.on_gitea
        self.workspace = _path(environ, "GITHUB_WORKSPACE")
        self.test_merge, self.may_skip = self._event.merge_sha, self._event.lists_changes
        server = self._event.git_server
        self.remote = Remote(server, f"{server}/{self._event.repository}", token)
        self._output_file = _path(environ, "GITHUB_OUTPUT")
        self._summary_file = _path(environ, "GITHUB_STEP_SUMMARY")
        self._publishing_deadline: Deadline | None = None

    async def locate(self) -> CiContext:
        return (await asyncio.shield(self._located)).ci

    async def changed_files(self) -> list[str] | None:
        changes = await asyncio.shield(self._changes)
        return None if changes is None else [*changes, *filter(None, changes.values())]

    async def former_name(self, path: str) -> str | None:
        return (await asyncio.shield(self._changes) or {}).get(path)

    async def job_files(self, changed: Sequence[str] | None) -> list[str]:
        own = self._event.workflow_file
        if changed is None:
            return [own] if own else []
        files = [name for name in changed if _JOB_FILE.fullmatch(name)]
        if own and files and own not in files:
            with suppress(ForgeError):
                text = await self.entry(Tree(self.test_merge or await self.head_commit()), own)
                if isinstance(text, bytes) and not _USES_OTHER_FILES.search(text):
                    return []
        return files

    async def refuse_code_of_fork(self) -> None:
        if self.ci.event_with_base_checkout and (await asyncio.shield(self._located)).from_fork:
            raise GateError(
                Reason.BAD_SETTINGS,
                cause=f"The pull request is a fork's, and on `{self._event.name}` its code would run with this "
                "repository's secrets. Nothing was run.",
                remedy="Run the gate on `pull_request`. If the evals need a secret, review the change and push it to "
                "a branch of this repository.",
            )

    async def head_commit(self) -> str:
        commit = self._event.sha or (await asyncio.shield(self._located)).sha
        if not commit:
            raise ForgeError("The event names no commit. Run the gate on `pull_request`.")
        return commit

    async def base_commit(self) -> str:
        return await self._ask(repository.base_commit)

    async def parents(self, commit: str) -> list[str]:
        return await self.call(lambda client: repository.parents(client, commit))

    async def commits_since(self, commit: str) -> Collection[str]:
        return await self._ask(lambda client: repository.commits_since(client, commit))

    async def entry(self, tree: Tree, path: str) -> Entry | None:
        return await self.call(lambda client: repository.entry(client, tree, path))

    async def links(self, commits: Collection[str]) -> list[Link]:
        return await self.call(lambda client: repository.links(client, commits))

    async def call(self, work: Callable[[Client], T]) -> T:
        """Makes blocking requests in a thread. The history's stores make theirs with it too."""
        return await in_thread(lambda: work(self._client(self._event)))

    def prepare_to_publish(self, options: PublishOptions) -> None:
        self._options = options
        self._comment = background(self._find_comment())

    async def locate_for_report(self) -> CiContext:
        with suppress(ForgeError):
            return (await self._in_time(self._located, share=0.4)).ci
        return self.ci if self.ci.on_base else replace(self.ci, in_change=True)

    def set_outputs(self, outputs: Mapping[str, str]) -> None:
        if self._output_file:
            publishing.append(self._output_file, publishing.output_lines(outputs))

    def add_summary(self, render: Callable[[int], str]) -> None:
        if self._summary_file:
            publishing.append(self._summary_file, render(publishing.room_in_summary(self._summary_file)))

    async def post(self, post: Post) -> str | None:
        options, jobs = self._options, {}
        if options.comment_mode != "never":
            wanted = options.comment_mode == "always" or not post.passed
            create = post.create and options.may_create_comment and wanted
            jobs["The PR comment was not written."] = background(self._write_comment(post.body, create))
        if options.status_context:
            jobs["The commit status was not set."] = background(self._set_status(options.status_context, post))
        failures = []
        for what, job in jobs.items():
            try:
                await self._in_time(job)
            except ForgeError as error:
                failures.append(f"{what} {error}")
        return " ".join([*failures, "The verdict is not affected."]) if failures else None

    def hurry(self) -> None:
        self._start_publishing().interrupt(HURRIED_SECONDS)

    def _client(self, event: Event) -> Client:
        if not self._token:
            raise ForgeError("There is no token. Pass github-token: ${{ github.token }}.")
        return Client(event, self._token, self._network)

    @cached_property
    def _with_pull(self) -> asyncio.Future[Event]:
        async def find() -> Event:
            if not self._event.search:
                return self._event
            return await in_thread(lambda: repository.with_pull(self._client(self._event)))

        return background(find())

    @cached_property
    def _located(self) -> asyncio.Future[Event]:
        async def locate() -> Event:
            # A commit of the default branch is on the base whatever pull request it has.
            event = self._event if self._event.on_base else await asyncio.shield(self._with_pull)
            if not event.claims_base:
                return event
            return await in_thread(lambda: repository.with_branch_checked(self._client(event)))

        return background(locate())

    @cached_property
    def _changes(self) -> asyncio.Future[dict[str, str | None] | None]:
        async def fetch() -> dict[str, str | None] | None:
            with suppress(ForgeError):
                return await self._ask(repository.changed_files)
            return None

        return background(fetch())

    async def _ask(self, work: Callable[[Client], T]) -> T:
        """As `call`, once the event's pull request and base branch have been looked up."""
        event = await asyncio.shield(self._located)
        return await in_thread(lambda: work(self._client(event)))

    def _start_publishing(self) -> Deadline:
        """The time limit runs from the first call."""
        self._publishing_deadline = self._publishing_deadline or Deadline(PUBLISHING_SECONDS)
        return self._publishing_deadline

    async def _in_time(self, job: asyncio.Future[T], share: float = 1) -> T:
        deadline = self._start_publishing()
        if not job.done():
            with suppress(GateError):
                async with deadline.guard():
                    await asyncio.wait([job], timeout=deadline.remaining * share)
        if not job.done():
            raise ForgeError(TOO_SLOW)
        return job.result()

    async def _find_comment(self) -> StickyComment | None:
        options = self._options
        commenting = options.comment_mode != "never"
        if not commenting and not options.status_context:
            return None
        await asyncio.sleep(HEAD_START_SECONDS)
        event = await asyncio.shield(self._with_pull) if commenting else self._event
        if not commenting or not event.pull:
            if options.status_context:
                await in_thread(lambda: load_pygithub(self._network))
            return None
        comment = StickyComment(self._client(event), event.pull, options.name, options.subject)
        # Writing looks again, by which time GitHub may have recovered.
        with suppress(ForgeError):
            await in_thread(comment.prefetch)
        return comment

    async def _write_comment(self, body: str, create: bool) -> None:
        if comment := await self._comment:
            await in_thread(lambda: comment.write(body, create=create))

    async def _set_status(self, context: str, post: Post) -> None:
        event = self._event if self._event.sha else await asyncio.shield(self._with_pull)
        commit = event.sha
        if not commit:
            raise ForgeError("The event names no commit. Remove status-context for this event.")
        client = self._client(event)
        await in_thread(lambda: publishing.set_status(client, commit, context, post.state, post.description))


def _path(environ: Mapping[str, str], variable: str) -> Path | None:
    return Path(environ[variable]) if environ.get(variable) else None
