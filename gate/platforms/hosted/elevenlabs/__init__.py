"""ElevenLabs: an invocation of the tests attached to an agent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import setting
from gate.model.target import Capabilities, Options, Revision, Target
from gate.model.text import plural
from gate.platforms.hosted.base import PAST_RUNS, HostedPlatform
from gate.platforms.hosted.elevenlabs.agent import (
    Agent,
    PinnedAgent,
    Test,
    attached_tests,
    check_agent_file,
    find_branch,
    kept_from_live,
    override_for,
    require_whole_override,
)
from gate.platforms.hosted.elevenlabs.runs import INVOCATIONS, InvocationHandle
from gate.platforms.hosted.http import Count, ErrorReply, Id, ResponseModel
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import (
    MOST_NAMED,
    NOT_STARTED,
    REAL_TOOLS,
    agent_file_errors,
    field_name,
    hiding_reply,
    refused_fields_error,
    reporting_unsendable,
)


class _Started(ResponseModel):
    id: Id


class _PastInvocation(ResponseModel):
    test_run_count: Count
    passed_count: Count
    failed_count: Count
    repeat_count: Count | None = None
    ran_against_draft: bool | None = None

    def ran_all(self, tests: int) -> bool:
        return self.passed_count + self.failed_count == self.test_run_count == tests * (self.repeat_count or 1)


class _PastInvocations(ResponseModel):
    results: list[_PastInvocation]


@dataclass(frozen=True)
class _Options(Options):
    agent_version: str | None = setting(values.short_text, "the branch to test, by name or id.")

    @property
    def version(self) -> str | None:
        return self.agent_version


class Adapter(HostedPlatform[_Options]):
    title = "ElevenLabs"
    default_url = "https://api.elevenlabs.io"
    options_type = _Options
    refuses = frozenset()
    capabilities = Capabilities(chooses_cases=True, most_repeats=50)

    _pin: PinnedAgent
    _live: Agent
    _tests: dict[str, Test]

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        yield from agent_file_errors(target.revision, check_agent_file)

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return True

    def headers(self, key: str) -> Mapping[str, str]:
        return {"xi-api-key": key}

    def explain(self, reply: ErrorReply) -> GateError | None:
        return _explain(reply)

    async def find_suite(self) -> str:
        self._pin = pin = PinnedAgent(self.target.agent_id)
        if self.options.agent_version:
            pin.branch_id = await find_branch(self.api, pin.path, self.options.agent_version)
        self._live = await self.api.get(pin.path, Agent, branch_id=pin.branch_id)
        if pin.branch_id and self._live.branch_id not in (None, pin.branch_id):
            raise GateError(
                Reason.VERSION_NOT_FOUND, cause="ElevenLabs answered for another branch than the one named."
            )
        pin.version_id = self._live.version_id
        with reporting_unsendable():
            require_whole_override(self._live, self.target.revision)
        self._tests = await attached_tests(self.api, self._live, self.target.revision)
        self._refuse_empty(self._tests, "The agent has no tests attached.")
        change = ", with this commit's change as an override" if self.target.revision else ""
        return f"one invocation of the agent's {len(self._tests)} attached tests{change}. {REAL_TOOLS}"

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        """ElevenLabs merges an override with the live agent, so a setting cannot be sent as deleted."""
        kept = kept_from_live(self._live, self.target.revision, base)
        if not kept:
            return ()
        if base is None:
            return (
                f"`agent-file` lacks {plural(len(kept), 'setting')} of the live agent, whose live values were tested. "
                "Without the base's file, it was not checked whether this change deletes one.",
            )
        raise GateError(
            Reason.CHANGE_UNPROVEN,
            *kept[:MOST_NAMED],
            cause="The change deletes these settings from `agent-file`, but a run would keep their live values. "
            + NOT_STARTED,
            remedy='Keep each in the file with the value that it should have, such as `[]` or `""`, '
            "or remove it from the live agent first.",
        )

    async def past_counts(self) -> list[tuple[int, int]]:
        await self.find_suite()
        query = {"agent_id": self._pin.agent_id, "branch_id": self._pin.branch_id or self._live.branch_id}
        listed = await self.api.get(
            INVOCATIONS, _PastInvocations, missing=Reason.AGENT_NOT_FOUND, page_size=PAST_RUNS, **query
        )
        runs = [run for run in listed.results if run.ran_all(len(self._tests)) and not run.ran_against_draft]
        return [(run.passed_count, run.failed_count) for run in runs]

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        # A new invocation each time: resubmitting could show old verdicts, and falls back to the main branch.
        wanted = set(request.keys or self._tests)
        tests = {key: test for key, test in self._tests.items() if key in wanted}
        body: dict[str, Any] = {"tests": [test.model_dump(exclude_none=True) for test in tests.values()]}
        if self._pin.branch_id:
            body["branch_id"] = self._pin.branch_id
        if request.repeats > 1:
            body["repeat_count"] = request.repeats
        if revision:
            with reporting_unsendable(of_base=request.of_base):
                body["agent_config_override"] = override_for(self._live, revision)
        with hiding_reply(sends_configuration=bool(revision)):
            started = await self._run_tests(body)
        run = Run(total=len(wanted) * request.repeats, id=started.id)
        return InvocationHandle(self.api, run, self._pin, tests, revision, repeats=request.repeats, ours=True)

    def attach(self, run_id: str) -> PollingHandle:
        revision = self.target.revision
        return InvocationHandle(self.api, Run(id=run_id), self._pin, self._tests, revision, repeats=1, ours=False)

    async def _run_tests(self, body: Mapping[str, Any]) -> _Started:
        try:
            return await self.api.start(f"{self._pin.path}/run-tests", _Started, body)
        except GateError as error:
            if error.reason is not Reason.AGENT_NOT_FOUND:
                raise
            # The agent itself was read a moment ago.
            cause = f"ElevenLabs does not know one of the attached tests (HTTP 404). {NOT_STARTED}"
            remedy = (
                "Detach any deleted test from the agent and from `agent-file`, and share the rest with the key's user."
            )
            raise GateError(Reason.SUITE_NOT_FOUND, cause=cause, remedy=remedy) from None


def _explain(reply: ErrorReply) -> GateError | None:
    detail = reply.field("detail")
    status = detail.get("status") if isinstance(detail, dict) else None
    what = f"HTTP {reply.status}"
    # Both come as a 401, like a bad key.
    if status == "quota_exceeded":
        cause = "The key is valid, but the account or the key has used up its credits."
        return GateError(Reason.QUOTA, what, cause=cause, said=reply.message)
    if status == "missing_permissions":
        cause = "The key is valid, but lacks a permission that this call needs."
        return GateError(Reason.PERMISSION_MISSING, what, cause=cause, said=reply.message)
    if isinstance(detail, list) and (fields := _override_fields(detail)):
        return refused_fields_error(fields)
    return None


def _override_fields(errors: list[Any]) -> list[str]:
    places = [error.get("loc") for error in errors if isinstance(error, dict)]
    return [field_name(place[1:]) for place in places if isinstance(place, list) and "agent_config_override" in place]
