"""One run of one test, as a case."""

import re

from pydantic import AliasPath, Field, StrictBool

from gate.model.run import Case, Details, Outcome
from gate.platforms.elevenlabs.agent import Test
from gate.platforms.wire import Id, Shown, Wire

_JUDGED = "Evaluation failed"
_CRASHED = "Unexpected error occurred"
_INTERNAL_ERROR = "ElevenLabs met an internal error"
_FAULTS = {
    r"Simulation did not complete successfully\.?$": _INTERNAL_ERROR,
    r"Insufficient credits\b": "the account ran out of credits",
    r"Timed out after\b": "it timed out on ElevenLabs",
}
"""Our remark, by how the message of a fault begins."""


class _ToolCall(Wire):
    tool_name: str


class _Turn(Wire):
    role: str
    message: str | None = None
    tool_calls: Shown[list[_ToolCall]] = None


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


def case_of(test: TestRun) -> Case:
    outcome, remark = _grade(test)
    return Case(
        key=test.key,
        name=test.test_name or test.test_id,
        outcome=outcome,
        remark=remark,
        scorer=test.kind,
        details=_details(test),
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
