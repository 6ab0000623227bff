"""Chatvia: a self-hosted server, which scores runs in the background."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from gate.model import values
from gate.model.reason import GateError, Reason, finding
from gate.model.run import Run, RunRequest
from gate.model.setting import setting, whole
from gate.model.target import Capabilities, Options, Revision, Target
from gate.model.text import code, plural
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.hosted.chatvia.agent import (
    Agent,
    Prompt,
    StagingAgent,
    trimmed,
    whole_seconds,
    why_unwritable,
)
from gate.platforms.hosted.chatvia.runs import Runs, run_of
from gate.platforms.hosted.http import Api, ErrorReply
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import MOST_NAMED, NOT_STARTED, PromptCheck

_MOST_CASES = 1_000_000
_NO_ACCESS = (Reason.AGENT_FORBIDDEN, Reason.PERMISSION_MISSING)


@dataclass(frozen=True)
class ChatviaOptions(Options):
    staging_agent_id: str | None = setting(
        values.identifier,
        "the agent that the gate overwrites with `instructions-file`, and whose cases it runs. "
        'Its name must hold the word "staging". `agent-id` is then only read.',
    )
    limit: int | None = whole(
        1, _MOST_CASES, "accept a run of this size, the server's cap, though cases may have been left out."
    )
    server_cap: int | None = whole(
        1, _MOST_CASES, "the server's `EVALS_MAX_CASES`, if it is not 100. A run of this size needs `limit`."
    )

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.staging_agent_id,) if self.staging_agent_id else ()

    @property
    def overwrites(self) -> str | None:
        return self.staging_agent_id


def staging_errors(target: Target, staging_id: str) -> Iterator[tuple[str, str]]:
    if staging_id.lower() == (target.agent_id or "").lower():
        yield "staging-agent-id", "it is the same as agent-id, whose prompt would be lost. Give a second agent's id."
    if target.revision.instructions is None:
        yield "staging-agent-id", "it needs the text to write. Set instructions-file to a file that holds the prompt."
    elif why := why_unwritable(target.revision.instructions):
        yield "instructions-file", f"it {why}. Correct the file."


class Adapter(HostedPlatform[ChatviaOptions]):
    title = "Chatvia"
    options_type = ChatviaOptions
    capabilities = Capabilities(takes_turns=True)
    starts_per_minute = 6
    reads_per_minute = 276  # Of the 300 that a user has for all requests.
    unchecked = "the permissions to start a run and to change a staging agent, and the message limit"

    _live_prompt: Prompt | None = None
    _live_run: Run | None = None
    """The live agent's latest completed run, which a staging agent's runs are compared with."""

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        staging_id = cls.options_of(target).staging_agent_id
        return staging_errors(target, staging_id) if staging_id else ()

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return cls.options_of(target).staging_agent_id is not None

    def explain(self, reply: ErrorReply) -> GateError | None:
        return _explain(reply)

    async def find_suite(self) -> str:
        if isinstance(self._tested, StagingAgent):
            await self._check_staging(self._tested)
        # Starting and viewing are separate permissions: without this call, a run could be paid for and unreadable.
        await self._runs.refresh()
        # A staging agent gets its text only at the start.
        written_later = self.options.staging_agent_id and not self.target.run_id
        if self.target.revision and not written_later:
            await self._tested.require(self._prompt_of(self.target.revision), NOT_STARTED)
        return self._plan()

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        if not base or self._live_prompt is None:
            return ()
        # A job that runs after the deployment finds this commit's own text.
        known = [Prompt(trimmed(revision.instructions or "")) for revision in (base, self.target.revision)]
        if any(map(self._live_prompt.same_as, known)):
            return ()
        return (
            "The base's `instructions-file` is not the live agent's prompt. "
            "It was not deployed yet, or the live agent was edited, and deploying this change would undo that edit.",
        )

    async def past_counts(self) -> list[tuple[int, int]]:
        await self._live_runs.refresh()
        runs = self._live_runs.recently_completed
        return [(run.passed_count or 0, run.failed_count or 0) for run in runs]

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        async with self._starting:
            if not revision and not self.options.staging_agent_id:
                return self._handle(await self._runs.start(None), None, ours=True)
            prompt = self._prompt_of(revision) if revision else await self._read_live_prompt()
            check = self._tested.prompt_check(prompt, revision.digest)

            async def ready() -> None:
                check.saved_at = await self._tested.settle(prompt, self._runs.server_time)

            return self._handle(await self._runs.start(ready), check, ours=True)

    def attach(self, run_id: str) -> PollingHandle:
        revision = self.target.revision
        check = self._tested.prompt_check(self._prompt_of(revision), revision.digest) if revision else None
        return self._handle(Run(id=run_id), check, ours=False)

    async def previous(self, run_id: str) -> Run | None:
        # A staging agent's previous run is any other pull request's.
        if self.options.staging_agent_id:
            return None
        older = not self.target.run_id
        async for listed in self._runs.newest_first():
            if older and listed.is_complete and listed.id != run_id:
                return await self.attach(listed.id).read()
            older = older or listed.id == run_id.lower()
        return None

    @cached_property
    def _live(self) -> Agent:
        return Agent(self.api, self.target.agent_id)

    @cached_property
    def _tested(self) -> Agent:
        staging_id = self.options.staging_agent_id
        return StagingAgent(self.api, staging_id) if staging_id else self._live

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self._tested)

    @cached_property
    def _live_runs(self) -> Runs:
        return Runs(self._live) if self.options.staging_agent_id else self._runs

    @cached_property
    def _starting(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def _check_staging(self, staging: StagingAgent) -> None:
        state = await staging.read_marked()
        try:
            live = await self._live.read()
        except GateError as error:
            # The safest key has no access to the live agent, which is needed only if the base has no file.
            if error.reason in _NO_ACCESS:
                return
            raise
        if live.id and live.id == state.id:
            cause = "`staging-agent-id` and `agent-id` name the same agent. Nothing was written."
            raise GateError(Reason.STAGING_REFUSED, cause=cause)
        self._live_prompt = live.prompt
        self._live_run = await self._latest_live_run()

    async def _latest_live_run(self) -> Run | None:
        try:
            await self._live_runs.refresh()
            async for listed in self._live_runs.newest_first():
                if listed.is_complete:
                    return run_of(await self._live_runs.read(self.api, listed.id), listed.id)
        except GateError as error:
            if error.reason not in _NO_ACCESS:
                raise
        return None

    def _with_findings(self, run: Run) -> Run:
        """The run, with what shows that it may not be the live agent's whole suite."""
        run = _with_cap_findings(run, self.options)
        return _compared_with_live(run, self._live_run) if self.options.staging_agent_id else run

    async def _read_live_prompt(self) -> Prompt:
        """Read once, so that all runs of the base test one prompt."""
        if self._live_prompt is None:
            self._live_prompt = (await self._live.read()).prompt
        return self._live_prompt

    def _handle(self, run: Run, check: PromptCheck | None, *, ours: bool) -> PollingHandle:
        return _Handle(self.api, run, self._runs, check, self._with_findings, ours=ours)

    def _prompt_of(self, revision: Revision) -> Prompt:
        text = revision.instructions or ""
        # The change's own text was checked with the settings.
        if self.options.staging_agent_id and (why := why_unwritable(text)):
            remedy = "Give a version of the base's instructions that fits as `base-file`."
            raise GateError(Reason.BASE_UNAVAILABLE, cause=f"The base's file {why}.", remedy=remedy)
        return Prompt(trimmed(text))

    def _plan(self) -> str:
        plan = "one run of all active cases, at one message a case"
        if staging_id := self.options.staging_agent_id:
            plan += f", after overwriting the instructions of {staging_id} (keep its auto-run off, which bills a run)"
        if latest := self._runs.latest:
            plan += f"; the latest run had {latest.total_cases}"
            # No refusal: the API has no list of cases, so only a new run can show that the suite has shrunk.
            if _is_truncated(latest.total_cases, self.options):
                plan += ", the server's cap, and another of that size cannot pass without `limit`"
        return plan


class _Handle(PollingHandle):
    def __init__(
        self, api: Api, run: Run, runs: Runs, check: PromptCheck | None, review: Callable[[Run], Run], *, ours: bool
    ) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._runs, self._check, self._review = str(run.id), runs, check, review
        self._started_at: datetime | None = None

    async def read(self) -> Run:
        scored = await self._runs.read(self.api, self._id)
        self._started_at = scored.started_at
        run = replace(run_of(scored, self._id), url=self._runs.url(scored.id))
        return self._review(run)

    async def verify(self) -> str | None:
        if not self._check:
            return None
        digest = await self._check.after_run()
        if not self.ours:
            self._check.require_saved_before(whole_seconds(self._started_at))
        return digest


def _compared_with_live(run: Run, live: Run | None) -> Run:
    """A staging agent has its own cases and model. Only the two agents' runs show whether they have drifted apart."""
    if not run.finished:
        return run
    if not live:
        note = (
            "The staging agent's cases and model were not compared with the live agent's, "
            "which has no completed run that this key can read."
        )
        return replace(run, notes=(*run.notes, note))
    if run.model and live.model and run.model != live.model:
        note = f"The staging agent ran on {code(run.model)}, but the live agent's latest run on {code(live.model)}."
        run = replace(run, notes=(*run.notes, note))
    lacking = Counter(case.history_key for case in live.cases) - Counter(case.history_key for case in run.cases)
    # A case that left no result has no name here, and already counts as ungraded.
    if lacking.total() <= run.missing or run.finding:
        return run
    share = f"{lacking.total()} of the {plural(len(live.cases), 'case')}"
    cause = f"The staging agent lacks {share} in the live agent's latest run."
    if run.partial:
        return replace(run, notes=(*run.notes, cause))
    remedy = (
        "Copy them to the staging agent. If the live agent has them no longer, run its evals once. "
        f"Or set `limit: {run.total}` to gate on a part of the suite on purpose."
    )
    return replace(
        run, finding=finding(Reason.SUITE_TRUNCATED, *list(lacking)[:MOST_NAMED], cause=cause, remedy=remedy)
    )


DEFAULT_CAP = 100


def _is_truncated(size: int, options: ChatviaOptions) -> bool:
    return size == _cap(options) and size != options.limit


def _with_cap_findings(run: Run, options: ChatviaOptions) -> Run:
    """The server drops cases over its cap at random, and only the run's size hints at that."""
    size = run.total
    if size == options.limit:
        note = f"The run has {size} cases, as `limit` accepts. Any further cases were left out."
        return replace(run, partial=True, notes=(*run.notes, note))
    if _is_truncated(size, options) and run.finished and not run.finding:
        cause = f"The run has exactly {size} cases, the server's cap. Chatvia drops any further cases without notice."
        remedy = (
            "Raise `EVALS_MAX_CASES` on the server and give its value as `server-cap`, "
            f"or set `limit: {size}` to gate on a part of the suite on purpose."
        )
        return replace(run, finding=finding(Reason.SUITE_TRUNCATED, cause=cause, remedy=remedy))
    return replace(run, notes=(*run.notes, *_notes_on_settings(size, options)))


def _cap(options: ChatviaOptions) -> int:
    return options.server_cap or DEFAULT_CAP


def _notes_on_settings(size: int, options: ChatviaOptions) -> list[str]:
    notes = []
    if options.limit and size > options.limit:
        notes.append("The run has more cases than `limit`, which on Chatvia accepts a cut but cannot make one.")
    if size > _cap(options):
        notes.append(
            f"The server's cap is above {_cap(options)}. "
            "Give its `EVALS_MAX_CASES` as `server-cap`, so that the gate notices when cases are dropped."
        )
    return notes


def _explain(reply: ErrorReply) -> GateError | None:
    message = reply.message
    errors = reply.field("errors")
    # The quota's text is translated, so only its key can be matched.
    if reply.status == 422 and isinstance(errors, dict) and "run" in errors:
        cause = "The workspace has reached its monthly message limit. No run was started."
        return GateError(Reason.QUOTA, said=message, cause=cause)
    if reply.status in (400, 405, 422):
        remedy = "Check that `base-url` is a Chatvia server whose version has the evals API."
        return GateError(Reason.REQUEST_REFUSED, f"HTTP {reply.status}", said=message, remedy=remedy)
    if reply.status != 403:
        return None
    if "licen" in message.lower():
        return GateError(Reason.LICENSE_MISSING, said=message)
    if "unauthorized" in message.lower():
        return GateError(Reason.AGENT_FORBIDDEN, said=message)
    permission = "Manage evals" if reply.starting else "View evals"
    return GateError(
        Reason.PERMISSION_MISSING,
        said=message,
        cause=f"The key's user lacks the {permission} permission (HTTP 403).",
        remedy="Ask the workspace's owner to grant it. The gate needs both View evals and Manage evals.",
    )
