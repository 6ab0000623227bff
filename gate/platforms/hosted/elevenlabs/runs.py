"""Follows one invocation of tests, grades its cases, and checks what it ran against."""

import re
from collections import Counter
from collections.abc import Collection
from statistics import fmean
from typing import Any

from pydantic import AliasPath, Field, StrictBool

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Details, Outcome, Run, fingerprint
from gate.model.target import Revision
from gate.platforms.hosted.elevenlabs.agent import Agent, PinnedAgent, Test, changes_nothing, prompt_of
from gate.platforms.hosted.http import (
    Api,
    Count,
    Id,
    Number,
    ResponseModel,
    Shown,
    contradiction,
    has_duplicates,
    unknown_status,
)
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import first_difference, version_changed

_JUDGED = "Evaluation failed"
_CRASHED = "Unexpected error occurred"
_INTERNAL_ERROR = "ElevenLabs met an internal error"
_TIMED_OUT = "it timed out on ElevenLabs"
_FAULTS = {
    r"Simulation did not complete successfully\.?$": _INTERNAL_ERROR,
    r"Insufficient credits\b": "the account ran out of credits",
    r"Timed out after\b": _TIMED_OUT,
}
"""Our remark, by how the message of a fault begins."""


class _ToolCall(ResponseModel):
    tool_name: str


class _Turn(ResponseModel):
    role: str
    message: str | None = None
    tool_calls: Shown[list[_ToolCall]] = None
    first_token_seconds: Shown[Number] = Field(
        None,
        validation_alias=AliasPath("conversation_turn_metrics", "metrics", "convai_llm_service_ttfb", "elapsed_time"),
    )


class _Tokens(ResponseModel):
    tokens: Count | None = None


class _Usage(ResponseModel):
    """Of one model. Its reasoning is part of `output_total`."""

    input: _Tokens | None = None
    input_cache_read: _Tokens | None = None
    input_cache_write: _Tokens | None = None
    output_total: _Tokens | None = None

    @property
    def tokens(self) -> int:
        parts = (self.input, self.input_cache_read, self.input_cache_write, self.output_total)
        return sum(part.tokens or 0 for part in parts if part)


class TestRun(Test):
    test_run_id: str
    status: str
    version_id: Id | None = None
    ran_against_draft: StrictBool | None = None
    result: str | None = Field(None, validation_alias=AliasPath("condition_result", "result"))
    test_name: Shown[str] = None
    summary: Shown[str] = Field(None, validation_alias=AliasPath("condition_result", "rationale", "summary"))
    messages: Shown[list[str]] = Field(None, validation_alias=AliasPath("condition_result", "rationale", "messages"))
    agent_responses: Shown[list[_Turn]] = None
    kind: Shown[str] = Field(None, validation_alias=AliasPath("test_info", "type"))
    chat_history: Shown[list[_Turn]] = Field(None, validation_alias=AliasPath("test_info", "chat_history"))
    scenario: Shown[str] = Field(None, validation_alias=AliasPath("test_info", "simulation_scenario"))
    condition: Shown[str] = Field(None, validation_alias=AliasPath("test_info", "success_condition"))
    conditions: Shown[list[str]] = Field(None, validation_alias=AliasPath("test_info", "success_conditions"))
    tool_check: Any = Field(None, validation_alias=AliasPath("test_info", "tool_call_parameters"))
    usage: Shown[dict[str, _Usage]] = Field(
        None, validation_alias=AliasPath("charging", "llm_usage", "initiated_generation", "model_usage")
    )


def case_of(test: TestRun) -> Case:
    outcome, remark = _grade(test)
    details = _details(test)
    waits = [turn.first_token_seconds for turn in test.agent_responses or () if turn.first_token_seconds]
    dialogue = [turn.message for turn in test.chat_history or ()]
    return Case(
        key=test.key,
        name=test.test_name or test.test_id,
        outcome=outcome,
        remark=remark,
        scorer=test.kind,
        latency_ms=1000 * fmean(waits) if waits else None,
        tokens=sum(usage.tokens for usage in (test.usage or {}).values()) or None,
        details=details,
        agent_error=remark == _TIMED_OUT,
        fingerprint=fingerprint(dialogue or test.scenario, details.expected or test.tool_check),
    )


def _grade(test: TestRun) -> tuple[Outcome, str | None]:
    if test.status == "cancelled":
        return Outcome.UNGRADED, "it was cancelled"
    if test.status == "passed" and test.result in (None, "success"):
        return Outcome.PASSED, None
    if fault := _fault(test):
        return Outcome.UNGRADED, fault
    if test.status == "failed" and test.result == "failure":
        return Outcome.FAILED, None
    return Outcome.UNGRADED, "it has no clear result"


def _fault(test: TestRun) -> str | None:
    """ElevenLabs reports its own faults as failures. Only their fixed wording tells them from a judge's reasons."""
    if test.summary == _JUDGED:
        return None
    message = test.messages[0] if test.messages else ""
    for beginning, remark in _FAULTS.items():
        if re.match(beginning, message):
            return remark
    return _INTERNAL_ERROR if test.summary == _CRASHED else None


def _details(test: TestRun) -> Details:
    turns = test.agent_responses or []
    dialogue = any(turn.role == "user" for turn in turns)
    spoken = [f"{turn.role}: {turn.message}" if dialogue else turn.message for turn in turns if turn.message]
    asked = [turn.message for turn in test.chat_history or () if turn.role == "user"]
    return Details(
        question=asked[-1] if asked else test.scenario,
        expected="\n".join(test.conditions or ()) or test.condition,
        answer="\n".join(spoken) or None,
        reason="\n".join(filter(None, [test.summary, *(test.messages or ())])) or None,
        tools=tuple(dict.fromkeys(call.tool_name for turn in turns for call in turn.tool_calls or ())),
    )


INVOCATIONS = "/v1/convai/test-invocations"
_STATUSES = ("pending", "passed", "failed", "cancelled")
_DRAFT_RAN = finding(
    Reason.CHANGE_UNPROVEN,
    cause="ElevenLabs ran a draft of the agent, and not its published version.",
    remedy="Publish or discard the draft. To test a change before it is published, use a branch or a file.",
)


class _Invocation(ResponseModel):
    id: Id
    test_runs: list[TestRun]
    agent_id: str | None = None
    branch_id: Id | None = None
    version_id: Id | None = None
    ran_against_draft: StrictBool | None = None
    repeat_count: Count | None = None
    cancelled: StrictBool | None = None

    @property
    def versions(self) -> set[str]:
        return set(filter(None, [self.version_id, *(test.version_id for test in self.test_runs)]))

    @property
    def draft(self) -> set[bool]:
        """What the invocation and its tests say on whether a draft ran. An override counts as a draft."""
        said = [self.ran_against_draft, *(test.ran_against_draft for test in self.test_runs)]
        return {flag for flag in said if flag is not None}


class InvocationHandle(PollingHandle):
    def __init__(
        self,
        api: Api,
        run: Run,
        pin: PinnedAgent,
        keys: Collection[str],
        revision: Revision,
        *,
        repeats: int,
        ours: bool,
    ) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._pin, self._keys, self._revision, self._repeats = str(run.id), pin, keys, revision, repeats
        self._latest = _Invocation(id=self._id, test_runs=[])

    async def read(self) -> Run:
        run = await self.api.get(f"{INVOCATIONS}/{self._id}", _Invocation, missing=Reason.RUN_NOT_FOUND)
        self._refuse_other_agent(self._is_foreign(run))
        self._latest = run
        if self.ours and not self._pin.version_id:
            self._pin.version_id = min(run.versions, default=None)
        listed = Counter(test.key for test in run.test_runs)
        total = sum(max(listed[key], run.repeat_count or self._repeats) for key in {*self._keys, *listed})
        cases = tuple(case_of(test) for test in run.test_runs if test.status != "pending")
        idle = bool(cases) and len(cases) == len(run.test_runs)
        return Run(
            total=total,
            cases=cases,
            finished=bool(run.cancelled) or (idle and len(cases) == total),
            # An invocation that is not ours may lack some of today's tests for good.
            settling=idle and not self.ours,
            id=self._id,
            finding=self._finding(run),
            version=self._version(run),
            tokens=sum(case.tokens or 0 for case in cases) or None,
        )

    async def verify(self) -> str | None:
        if not self._revision:
            return None
        if self.ours:
            self._require_override()
        else:
            await self._require_saved_version()
        return self._revision.digest

    async def cancel(self) -> bool:
        return await self.api.try_once("POST", f"{INVOCATIONS}/{self._id}/cancel")

    def _is_foreign(self, run: _Invocation) -> bool:
        other_branch = self._pin.branch_id is not None and run.branch_id not in (None, self._pin.branch_id)
        return other_branch or run.agent_id not in (None, self._pin.agent_id)

    def _is_unasked_draft(self, run: _Invocation) -> bool:
        return True in run.draft and not self._revision

    def _version(self, run: _Invocation) -> str | None:
        version = min(run.versions, default=run.branch_id)
        # A release job must not take the published version for the one that passed.
        return f"draft of {version}" if version and self._is_unasked_draft(run) else version

    def _has_moved(self, run: _Invocation) -> bool:
        pinned = {self._pin.version_id} if self.ours and self._pin.version_id else set()
        return len(run.versions | pinned) > 1

    def _finding(self, run: _Invocation) -> Finding | None:
        tests = run.test_runs
        if run.cancelled or any(test.status == "cancelled" for test in tests):
            return finding(Reason.RUN_CANCELLED)
        opposed = {("passed", "failure"), ("failed", "success")}
        found = unknown_status((test.status for test in tests), _STATUSES) or contradiction(
            {
                "it is for another run, agent or branch": self._is_foreign(run) or run.id != self._id,
                "a test's status and result disagree": any((test.status, test.result) in opposed for test in tests),
                "a test is listed twice": has_duplicates(test.test_run_id for test in tests),
            }
        )
        if not found and self._is_unasked_draft(run):
            return _DRAFT_RAN
        return found or (version_changed() if self._has_moved(run) else None)

    def _require_override(self) -> None:
        run = self._latest
        if run.draft != {True}:
            cause = "ElevenLabs does not mark the run as one with an override, so it may have tested the live agent."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        if self._pin.version_id and not run.versions:
            cause = "ElevenLabs does not say to which version of the agent it applied the change."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        if self._has_moved(run):
            moved = version_changed()
            raise GateError(moved.reason, cause=moved.cause, remedy=moved.remedy)

    async def _require_saved_version(self) -> None:
        """A run does not echo its configuration, so only that of a saved version can be known afterwards."""
        agent, instructions = await self._version_that_ran(), self._revision.instructions
        if instructions is not None and (line := first_difference(instructions, prompt_of(agent) or "")):
            cause = f"The version that `run-id` tested differs from `instructions-file`, first at line {line}."
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=Reason.CHANGE_UNPROVEN.remedy)
        if not changes_nothing(agent, self._revision):
            cause = "The version that `run-id` tested differs from `agent-file`."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)

    async def _version_that_ran(self) -> Agent:
        run = self._latest
        if run.draft != {False} or len(run.versions) != 1:
            cause = "ElevenLabs does not show that `run-id` tested a saved version, and keeps no copy of an override."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        [version] = run.versions
        agent = await self.api.get(self._pin.path, Agent, missing=Reason.CHANGE_UNPROVEN, version_id=version)
        if agent.version_id != version:
            raise GateError(Reason.CHANGE_UNPROVEN)
        return agent
