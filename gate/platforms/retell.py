"""Retell: a batch of the test cases that belong to an agent's response engine."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import AliasPath, Field, StrictBool

from gate.model import values
from gate.model.case import Case, Details, Outcome
from gate.model.finding import Finding, GateError
from gate.model.options import Options
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.revision import Revision
from gate.model.run import Run
from gate.model.setting import setting
from gate.model.target import Target
from gate.platforms.api import Api
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.wire import MAX_PAGES, Count, Id, Number, Shown, Wire, contradiction, repeats, unknown_status

W = TypeVar("W", bound=Wire)

MAX_BATCH = 1000
_ENGINE_IDS = {"retell-llm": "llm_id", "conversation-flow": "conversation_flow_id"}
_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "error": Outcome.UNGRADED}
_UNFINISHED = ("pending", "in_progress")
_SNAPSHOT = "test_case_definition_snapshot"


class _Engine(Wire):
    type: str
    llm_id: str | None = None
    conversation_flow_id: str | None = None
    version: int | None = None

    def covers(self, other: "_Engine") -> bool:
        """Whether `other` is this engine, and this version unless one of the two leaves it open."""
        same_version = None in (self.version, other.version) or self.version == other.version
        return same_version and (self.llm_id, self.conversation_flow_id) == (other.llm_id, other.conversation_flow_id)


class _Agent(Wire):
    response_engine: _Engine
    version: int | None = None


class _Definition(Wire):
    test_case_definition_id: str


class _Job(_Definition):
    test_case_job_id: str
    status: str
    result_explanation: Shown[str] = None
    name: Shown[str] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "name"))
    user_prompt: Shown[str] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "user_prompt"))
    metrics: Shown[list[str]] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "metrics"))


class _Page(Wire, Generic[W]):
    items: list[W]
    has_more: StrictBool
    pagination_key: str | None = None


class _Started(Wire):
    test_case_batch_job_id: Id


class _Batch(_Started):
    status: str
    response_engine: _Engine
    pass_count: Count
    fail_count: Count
    error_count: Count
    total_count: Count
    creation_timestamp: Shown[Number] = None
    user_modified_timestamp: Shown[Number] = None

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.pass_count, self.fail_count, self.error_count


@dataclass(frozen=True)
class _Options(Options):
    agent_version: str | None = setting(values.short_text, "the number of the version to test.")

    @property
    def version(self) -> str | None:
        return self.agent_version


class Adapter(Platform[_Options]):
    title = "Retell"
    default_url = "https://api.retellai.com"
    options_type = _Options
    refuses = frozenset({"instructions-file", "agent-file"})
    chooses_cases = True

    _engine: _Engine
    _definitions: list[str]

    @classmethod
    def mistakes(cls, target: Target) -> Iterator[tuple[str, str]]:
        version = cls.options_of(target).agent_version
        if version and not re.fullmatch(r"[vV]?[0-9]{1,9}", version):
            yield "agent-version", f"{version!r} is not a Retell version. Use its number, such as 3."

    async def prepare(self) -> str:
        self._engine = engine = await self._find_engine()
        owner = engine.model_dump(include={"type", _ENGINE_IDS[engine.type]})
        listed = await _pages(
            self.api, "/v2/list-test-case-definitions", _Page[_Definition], Reason.AGENT_NOT_FOUND, owner
        )
        self._definitions = list(dict.fromkeys(item.test_case_definition_id for item in listed))
        self._refuse_empty(listed, "The agent's response engine has no test cases.")
        if len(self._definitions) > MAX_BATCH:
            cause = f"The agent has {len(self._definitions)} test cases, and a Retell batch takes {MAX_BATCH}."
            raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Remove test cases that are no longer needed.")
        return f"one batch of {len(self._definitions)} test cases, in which tools without a mock are really called"

    async def start(self, order: Order, revision: Revision) -> Handle:
        expected = list(dict.fromkeys(order.keys)) or self._definitions
        body = {
            "response_engine": self._engine.model_dump(exclude_none=True),
            "test_case_definition_ids": expected,
        }
        batch = await self.api.start("/create-batch-test", _Started, body)
        run = Run(total=len(expected), id=batch.test_case_batch_job_id)
        return _Handle(self.api, run, self._engine, expected, ours=True)

    def attach(self, run_id: str) -> Handle:
        return _Handle(self.api, Run(id=run_id), self._engine, self._definitions, ours=False)

    async def _find_engine(self) -> _Engine:
        version = int(self.options.agent_version.lstrip("vV")) if self.options.agent_version else None
        agent = await self._find_agent(version)
        if not agent and (version is None or not await self._find_agent(None)):
            raise GateError(Reason.AGENT_NOT_FOUND)
        if not agent or (version is not None and agent.version != version):
            raise GateError(Reason.VERSION_NOT_FOUND, str(version))
        engine = agent.response_engine
        if engine.type not in _ENGINE_IDS:
            cause = "Retell tests only agents built on a Retell LLM or a conversation flow, not on a custom LLM."
            raise GateError(Reason.AGENT_UNTESTABLE, engine.type, cause=cause)
        if version is not None and engine.version is None:
            cause = "That agent version names no version of its response engine, so the latest would be tested."
            raise GateError(
                Reason.AGENT_UNTESTABLE, cause=cause, remedy="Publish the version, or remove `agent-version`."
            )
        return engine

    async def _find_agent(self, version: int | None) -> _Agent | None:
        # An id does not show whether it is a voice or a chat agent's. The status for the wrong kind is undocumented.
        for route in ("get-agent", "get-chat-agent"):
            try:
                return await self.api.get(f"/{route}/{self.target.agent_id}", _Agent, version=version)
            except GateError as error:
                if error.reason not in (Reason.AGENT_NOT_FOUND, Reason.REQUEST_REFUSED):
                    raise
        return None


class _Handle(Handle):
    def __init__(self, api: Api, run: Run, engine: _Engine, expected: Collection[str], *, ours: bool) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._engine, self._expected = str(run.id), engine, expected
        self._jobs: Collection[_Job] = ()

    async def read(self) -> Run:
        run_id = self._id
        batch = await self.api.get(f"/get-batch-test/{run_id}", _Batch, missing=Reason.RUN_NOT_FOUND)
        foreign = not self._engine.covers(batch.response_engine)
        self._refuse_foreign(foreign)
        ended = batch.status != "in_progress"
        if ended or batch.counts != _count(self._jobs):
            jobs = await _pages(self.api, f"/v2/list-test-runs/{run_id}", _Page[_Job], Reason.RUN_NOT_FOUND, {})
            self._jobs = {job.test_case_job_id: job for job in jobs}.values()
        cases = tuple(_case(job) for job in self._jobs if job.status not in _UNFINISHED)
        unlisted = set(self._expected) - {job.test_case_definition_id for job in self._jobs}
        whole = ended and len(cases) >= batch.total_count
        began, changed = batch.creation_timestamp, batch.user_modified_timestamp
        return Run(
            total=max(batch.total_count, len(self._jobs) + len(unlisted)),
            cases=cases,
            finished=whole,
            settling=ended,
            id=run_id,
            finding=self._finding(batch, run_id, foreign, whole) if ended else None,
            seconds=(changed - began) / 1000 if ended and began and changed else None,
        )

    def _finding(self, batch: _Batch, asked_for: str, foreign: bool, whole: bool) -> Finding | None:
        listed = _count(self._jobs)
        exceeded = any(seen > counted for seen, counted in zip(listed, batch.counts, strict=True))
        return (
            unknown_status([batch.status], ["complete"])
            or unknown_status((job.status for job in self._jobs), [*_OUTCOMES, *_UNFINISHED])
            or contradiction(
                {
                    "it is for another batch, engine or version": foreign or batch.test_case_batch_job_id != asked_for,
                    "its counts differ from its results": exceeded or (whole and listed != batch.counts),
                    "it has more results than cases": len(self._jobs) > batch.total_count,
                }
            )
        )


def _count(jobs: Collection[_Job]) -> tuple[int, int, int]:
    statuses = [job.status for job in jobs]
    return statuses.count("pass"), statuses.count("fail"), statuses.count("error")


def _case(job: _Job) -> Case:
    outcome = _OUTCOMES.get(job.status, Outcome.UNGRADED)
    return Case(
        key=job.test_case_definition_id,
        name=job.name or job.test_case_definition_id,
        outcome=outcome,
        remark="the simulation ended in an error" if outcome is Outcome.UNGRADED else None,
        details=Details(
            question=job.user_prompt, expected="\n".join(job.metrics or ()) or None, reason=job.result_explanation
        ),
    )


async def _pages(api: Api, path: str, model: type[_Page[W]], missing: Reason, query: dict[str, str]) -> list[W]:
    items: list[W] = []
    keys: list[str | None] = [None]
    while len(keys) <= MAX_PAGES and not repeats(keys):
        page = await api.get(path, model, missing=missing, pagination_key=keys[-1], **query)
        items += page.items
        if not page.has_more:
            return items
        keys.append(page.pagination_key)
    raise GateError(Reason.BAD_REPLY, cause="Retell says that a list has more pages, but never gives the last one.")
