"""Follows one invocation, which has no status of its own, and checks what it ran against."""

from collections import Counter
from collections.abc import Collection

from pydantic import StrictBool

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Run
from gate.model.target import Revision
from gate.platforms.api import Api
from gate.platforms.configuration import version_moved
from gate.platforms.elevenlabs import override
from gate.platforms.elevenlabs.agent import Agent, Pin
from gate.platforms.elevenlabs.cases import TestRun, case_of
from gate.platforms.handle import Handle
from gate.platforms.instructions import first_difference
from gate.platforms.wire import Count, Id, Wire, contradiction, repeats, unknown_status

_INVOCATIONS = "/v1/convai/test-invocations"
_STATUSES = ("pending", "passed", "failed", "cancelled")
_DRAFT_NOTE = (
    "ElevenLabs ran a draft of the agent, not its published version. "
    "To test what is live, publish or discard the draft."
)


class _Invocation(Wire):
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


class InvocationHandle(Handle):
    def __init__(
        self, api: Api, run: Run, pin: Pin, keys: Collection[str], revision: Revision, *, repeats: int, ours: bool
    ) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._pin, self._keys, self._revision, self._repeats = str(run.id), pin, keys, revision, repeats
        self._latest = _Invocation(id=self._id, test_runs=[])

    async def read(self) -> Run:
        run = await self.api.get(f"{_INVOCATIONS}/{self._id}", _Invocation, missing=Reason.RUN_NOT_FOUND)
        self._refuse_foreign(self._is_foreign(run))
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
            notes=(_DRAFT_NOTE,) if self._is_unasked_draft(run) else (),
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
        return await self.api.cancel("POST", f"{_INVOCATIONS}/{self._id}/cancel")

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
                "a test is listed twice": repeats(test.test_run_id for test in tests),
            }
        )
        return found or (version_moved() if self._has_moved(run) else None)

    def _require_override(self) -> None:
        run = self._latest
        if run.draft != {True}:
            cause = "ElevenLabs does not mark the run as one with an override, so it may have tested the live agent."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        if self._pin.version_id and not run.versions:
            cause = "ElevenLabs does not say to which version of the agent it applied the change."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        if self._has_moved(run):
            moved = version_moved()
            raise GateError(moved.reason, cause=moved.cause, remedy=moved.remedy)

    async def _require_saved_version(self) -> None:
        """A run does not echo its configuration, so only that of a saved version can be known afterwards."""
        agent, instructions = await self._version_that_ran(), self._revision.instructions
        if instructions is not None and (line := first_difference(instructions, override.prompt_of(agent) or "")):
            cause = f"The version that `run-id` tested differs from `instructions-file`, first at line {line}."
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=Reason.CHANGE_UNPROVEN.remedy)
        if not override.changes_nothing(agent, self._revision):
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
