"""ElevenLabs: an invocation of the tests attached to an agent. It has no status of its own."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic import AliasPath, Field, StrictBool

from gate.model import values
from gate.model.case import Case, Details, Outcome
from gate.model.finding import Finding, GateError, finding
from gate.model.options import Options
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.revision import Revision
from gate.model.run import Run
from gate.model.setting import setting
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.wire import MAX_PAGES, Count, Id, Shown, Wire, contradiction, repeats, unknown_status

_BRANCHES_A_PAGE = 100
_STATUSES = ("pending", "passed", "failed", "cancelled")


class _Test(Wire):
    test_id: str
    workflow_node_id: str | None = None

    @property
    def key(self) -> str:
        return f"{self.test_id}@{self.workflow_node_id}" if self.workflow_node_id else self.test_id


class _Agent(Wire):
    tests: list[_Test] | None = Field(
        None, validation_alias=AliasPath("platform_settings", "testing", "attached_tests")
    )
    branch_id: str | None = None


class _Branch(Wire):
    id: Id
    name: str
    is_archived: bool = False


class _Branches(Wire):
    results: list[_Branch]
    total: Count | None = Field(None, validation_alias=AliasPath("meta", "total"))


class _ToolCall(Wire):
    tool_name: str


class _Turn(Wire):
    role: str
    message: str | None = None
    tool_calls: Shown[list[_ToolCall]] = None


class _TestRun(_Test):
    test_run_id: str
    status: str
    result: str | None = Field(None, validation_alias=AliasPath("condition_result", "result"))
    test_name: Shown[str] = None
    summary: Shown[str] = Field(None, validation_alias=AliasPath("condition_result", "rationale", "summary"))
    messages: Shown[list[str]] = Field(None, validation_alias=AliasPath("condition_result", "rationale", "messages"))
    agent_responses: Shown[list[_Turn]] = None
    kind: Shown[str] = Field(None, validation_alias=AliasPath("test_info", "type"))
    chat_history: Shown[list[_Turn]] = Field(None, validation_alias=AliasPath("test_info", "chat_history"))
    success_condition: Shown[str] = Field(None, validation_alias=AliasPath("test_info", "success_condition"))


class _Started(Wire):
    id: Id


class _Invocation(_Started):
    test_runs: list[_TestRun]
    agent_id: str | None = None
    branch_id: str | None = None
    repeat_count: Count | None = None
    cancelled: StrictBool | None = None


@dataclass(frozen=True)
class _Options(Options):
    agent_version: str | None = setting(values.short_text, "the branch to test, by name or id.")

    @property
    def version(self) -> str | None:
        return self.agent_version


class Adapter(Platform[_Options]):
    title = "ElevenLabs"
    default_url = "https://api.elevenlabs.io"
    options_type = _Options
    refuses = frozenset({"instructions-file", "agent-file"})
    chooses_cases = True

    branch_id: str | None = None
    _tests: dict[str, _Test]

    @property
    def _agent(self) -> str:
        return f"/v1/convai/agents/{self.target.agent_id}"

    def headers(self, key: str) -> Mapping[str, str]:
        return {"xi-api-key": key}

    async def prepare(self) -> str:
        if self.options.agent_version:
            self.branch_id = await self._find_branch(self.options.agent_version)
        agent = await self.api.get(self._agent, _Agent, branch_id=self.branch_id)
        if self.branch_id and agent.branch_id not in (None, self.branch_id):
            raise GateError(
                Reason.VERSION_NOT_FOUND, cause="ElevenLabs answered for another branch than the one named."
            )
        self._tests = {test.key: test for test in agent.tests or ()}
        self._refuse_empty(self._tests, "The agent has no tests attached.")
        return f"one invocation of the agent's {len(self._tests)} attached tests"

    async def start(self, order: Order, revision: Revision) -> Handle:
        # A new invocation each time: resubmitting could show old verdicts, and falls back to the main branch.
        expected = set(order.keys or self._tests)
        tests = [test.model_dump(exclude_none=True) for key, test in self._tests.items() if key in expected]
        body = {"tests": tests, **({"branch_id": self.branch_id} if self.branch_id else {})}
        started = await self.api.start(f"{self._agent}/run-tests", _Started, body)
        return _Handle(self, Run(total=len(tests), id=started.id), expected, ours=True)

    def attach(self, run_id: str) -> Handle:
        return _Handle(self, Run(id=run_id), self._tests, ours=False)

    async def _find_branch(self, wanted: str) -> str:
        branches: dict[str, _Branch] = {}
        for page in range(1, MAX_PAGES):
            reply = await self.api.get(f"{self._agent}/branches", _Branches, limit=_BRANCHES_A_PAGE, page=page)
            known = len(branches)
            branches |= {branch.id: branch for branch in reply.results}
            if wanted in branches or len(branches) == known or len(branches) == reply.total:
                break
        live = [branch for branch in branches.values() if not branch.is_archived]
        found = (
            [branch for branch in live if branch.id == wanted]
            or [branch for branch in live if branch.name == wanted]
            or [branch for branch in live if branch.name.casefold() == wanted.casefold()]
        )
        if len(found) > 1:
            cause = "Several branches of the agent have the name in `agent-version`."
            raise GateError(Reason.VERSION_NOT_FOUND, *(b.id for b in found), cause=cause, remedy="Name one by its id.")
        if not found:
            raise GateError(Reason.VERSION_NOT_FOUND, wanted)
        return found[0].id


class _Handle(Handle):
    def __init__(self, adapter: Adapter, run: Run, expected: Collection[str], *, ours: bool) -> None:
        super().__init__(adapter.api, run, ours=ours)
        self._id, self._expected = str(run.id), expected
        self._agent_id, self._branch_id = adapter.target.agent_id, adapter.branch_id

    async def read(self) -> Run:
        run_id = self._id
        run = await self.api.get(f"/v1/convai/test-invocations/{run_id}", _Invocation, missing=Reason.RUN_NOT_FOUND)
        foreign = run.agent_id not in (None, self._agent_id) or bool(
            self._branch_id and run.branch_id not in (None, self._branch_id)
        )
        self._refuse_foreign(foreign)
        keys = {*self._expected, *(test.key for test in run.test_runs)}
        total = max(len(keys) * (run.repeat_count or 1), len(run.test_runs))
        cases = tuple(_case(test) for test in run.test_runs if test.status != "pending")
        idle = bool(cases) and len(cases) == len(run.test_runs)
        return Run(
            total=total,
            cases=cases,
            finished=bool(run.cancelled) or (idle and len(cases) == total),
            # An invocation that is not ours may lack some of today's tests for good.
            settling=idle and not self.ours,
            id=run_id,
            finding=_finding(run, run_id, foreign),
        )

    async def cancel(self) -> bool:
        return await self.api.cancel("POST", f"/v1/convai/test-invocations/{self._id}/cancel")


def _finding(run: _Invocation, asked_for: str, foreign: bool) -> Finding | None:
    tests = run.test_runs
    if run.cancelled or any(test.status == "cancelled" for test in tests):
        return finding(Reason.RUN_CANCELLED)
    opposed = {("passed", "failure"), ("failed", "success")}
    return unknown_status((test.status for test in tests), _STATUSES) or contradiction(
        {
            "it is for another run, agent or branch": foreign or run.id != asked_for,
            "a test's status and result disagree": any((test.status, test.result) in opposed for test in tests),
            "a test is listed twice": repeats(test.test_run_id for test in tests),
        }
    )


def _case(test: _TestRun) -> Case:
    outcome, remark = Outcome.UNGRADED, "it was cancelled" if test.status == "cancelled" else "it has no clear result"
    if test.status == "passed" and test.result in (None, "success"):
        outcome, remark = Outcome.PASSED, ""
    elif test.status == "failed" and test.result == "failure":
        outcome, remark = Outcome.FAILED, ""
    turns = test.agent_responses or []
    dialogue = any(turn.role == "user" for turn in turns)
    spoken = [f"{turn.role}: {turn.message}" if dialogue else turn.message for turn in turns if turn.message]
    asked = [turn.message for turn in test.chat_history or () if turn.role == "user"]
    return Case(
        key=test.key,
        name=test.test_name or test.test_id,
        outcome=outcome,
        remark=remark or None,
        scorer=test.kind,
        details=Details(
            question=asked[-1] if asked else None,
            expected=test.success_condition,
            answer="\n".join(spoken) or None,
            reason="\n".join(filter(None, [test.summary, *(test.messages or ())])) or None,
            tools=tuple(dict.fromkeys(call.tool_name for turn in turns for call in turn.tool_calls or ())),
        ),
    )
