"""Chatvia's adapter and its handle on a run."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.target import Revision, Target
from gate.platforms.chatvia import errors
from gate.platforms.chatvia.agent import Agent
from gate.platforms.chatvia.cap import against_cap, is_truncated
from gate.platforms.chatvia.options import ChatviaOptions, staging_mistakes
from gate.platforms.chatvia.prompt import Prompt, trimmed, why_unwritable
from gate.platforms.chatvia.proof import Proof
from gate.platforms.chatvia.results import run_of
from gate.platforms.chatvia.runs import Runs
from gate.platforms.chatvia.staging import StagingAgent
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.instructions import NOT_STARTED
from gate.platforms.platform import Platform


class Adapter(Platform[ChatviaOptions]):
    title = "Chatvia"
    options_type = ChatviaOptions
    takes_turns = True
    starts_per_minute = 6
    reads_per_minute = 276  # Of the 300 that a user has for all requests.
    unchecked = "the permissions to start a run and to change a staging agent, and the message limit"

    _live_prompt: Prompt | None = None

    @classmethod
    def mistakes(cls, target: Target) -> Iterable[tuple[str, str]]:
        staging_id = cls.options_of(target).staging_agent_id
        return staging_mistakes(target, staging_id) if staging_id else ()

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return cls.options_of(target).staging_agent_id is not None

    def explain(self, reply: ErrorReply) -> GateError | None:
        return errors.explain(reply)

    async def prepare(self) -> str:
        if isinstance(self._tested, StagingAgent):
            await self._check_staging(self._tested)
        # Starting and viewing are separate permissions: without this call, a run could be paid for and unreadable.
        await self._runs.refresh()
        # A staging agent gets its text only at the start.
        written_later = self.options.staging_agent_id and not self.target.run_id
        if self.target.revision and not written_later:
            await self._tested.require(self._prompt_of(self.target.revision), NOT_STARTED)
        return self._plan()

    async def start(self, order: RunRequest, revision: Revision) -> Handle:
        async with self._starting:
            if not revision and not self.options.staging_agent_id:
                return _Handle(self, self._runs, await self._runs.start(None), None, ours=True)
            prompt = self._prompt_of(revision) if revision else await self._read_live_prompt()
            proof = Proof(self._tested, prompt, revision.digest)

            async def ready() -> None:
                proof.before = await self._tested.settle(prompt, self._runs.server_time)

            return _Handle(self, self._runs, await self._runs.start(ready), proof, ours=True)

    def attach(self, run_id: str) -> Handle:
        revision = self.target.revision
        proof = Proof(self._tested, self._prompt_of(revision), revision.digest) if revision else None
        return _Handle(self, self._runs, Run(id=run_id), proof, ours=False)

    async def previous(self, run_id: str) -> Run | None:
        # A staging agent's previous run is any other pull request's.
        if self.options.staging_agent_id:
            return None
        older = not self.target.run_id
        async for listed in self._runs.newest_first():
            if older and listed.status == "completed" and listed.total_cases and listed.id != run_id:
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
    def _starting(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def _check_staging(self, staging: StagingAgent) -> None:
        state = await staging.read_marked()
        try:
            live = await self._live.read()
        except GateError as error:
            # The safest key has no access to the live agent, which is needed only if the base has no file.
            if error.reason in (Reason.AGENT_FORBIDDEN, Reason.PERMISSION_MISSING):
                return
            raise
        if live.id and live.id == state.id:
            cause = "`staging-agent-id` and `agent-id` name the same agent. Nothing was written."
            raise GateError(Reason.STAGING_REFUSED, cause=cause)
        self._live_prompt = live.prompt

    async def _read_live_prompt(self) -> Prompt:
        """Read once, so that all runs of the base test one prompt."""
        if self._live_prompt is None:
            self._live_prompt = (await self._live.read()).prompt
        return self._live_prompt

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
            if is_truncated(latest.total_cases, self.options):
                plan += ", the server's cap, and another of that size cannot pass without `limit`"
        return plan


class _Handle(Handle):
    def __init__(self, adapter: Adapter, runs: Runs, run: Run, proof: Proof | None, *, ours: bool) -> None:
        super().__init__(adapter.api, run, ours=ours)
        self._id, self._runs, self._options, self._proof = str(run.id), runs, adapter.options, proof
        self._started_at: datetime | None = None

    async def read(self) -> Run:
        scored = await self._runs.read(self.api, self._id)
        self._started_at = scored.started_at
        run = replace(run_of(scored, self._id), url=self._runs.url(scored.id))
        return against_cap(run, self._options)

    async def verify(self) -> str | None:
        return await self._proof.verify(self._started_at) if self._proof else None
