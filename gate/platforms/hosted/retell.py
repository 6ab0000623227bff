"""Retell: a batch of the test cases that belong to an agent's response engine."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import AliasChoices, AliasPath, Field, StrictBool

from gate.model import values
from gate.model.reason import Finding, GateError, Reason
from gate.model.run import Case, Details, Outcome, Run, RunRequest, fingerprint
from gate.model.setting import setting
from gate.model.target import Capabilities, Options, Revision, Target
from gate.platforms.hosted.base import PAST_RUNS, HostedPlatform
from gate.platforms.hosted.http import (
    Api,
    Count,
    ErrorReply,
    Id,
    Number,
    ResponseModel,
    Shown,
    contradiction,
    unknown_status,
)
from gate.platforms.hosted.paging import by_cursor
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import NOT_STARTED, PromptCheck, require_same


@dataclass(frozen=True)
class _Kind:
    id_field: str
    route: str


KINDS = {
    "retell-llm": _Kind("llm_id", "get-retell-llm"),
    "conversation-flow": _Kind("conversation_flow_id", "get-conversation-flow"),
}


class Content(ResponseModel):
    """One version of an engine, as it stands. A draft can be edited under the same number."""

    prompt: str | None = Field(None, repr=False, validation_alias=AliasChoices("general_prompt", "global_prompt"))
    version: int | None = None
    last_modification_timestamp: Shown[Number] = None


class Engine(ResponseModel):
    type: str
    llm_id: Id | None = None
    conversation_flow_id: Id | None = None
    version: int | None = None

    @property
    def owner(self) -> dict[str, str]:
        """The query that finds its test cases."""
        return self.model_dump(include={"type", KINDS[self.type].id_field})

    def covers(self, other: "Engine") -> bool:
        """Whether `other` is this engine, and this version unless one of the two leaves it open."""
        same_version = None in (self.version, other.version) or self.version == other.version
        return same_version and (self.llm_id, self.conversation_flow_id) == (other.llm_id, other.conversation_flow_id)

    async def read(self, api: Api) -> Content:
        kind = KINDS[self.type]
        return await api.get(f"/{kind.route}/{getattr(self, kind.id_field)}", Content, version=self.version)


LATEST, LATEST_PUBLISHED = "latest", "latest_published"
_NUMBER = re.compile(r"[vV]?([0-9]{1,9})")
_TAG = re.compile(r"(?!v[0-9]+$)[a-z][a-z0-9_-]{0,19}")


class Agent(ResponseModel):
    response_engine: Engine
    version: int | None = None
    is_published: Shown[bool] = None
    assigned_tags: Shown[list[str]] = None

    def is_version(self, asked: int | str | None) -> bool:
        if asked is None:
            return True
        if asked == LATEST_PUBLISHED:
            return self.is_published is True
        if isinstance(asked, int):
            return self.version == asked
        # A tag that is assigned to no version gives the latest one.
        return asked in (self.assigned_tags or ())


def is_version(text: str) -> bool:
    return text.lower() in (LATEST, LATEST_PUBLISHED) or bool(_NUMBER.fullmatch(text) or _TAG.fullmatch(text))


def asked_for(text: str | None) -> int | str | None:
    """A number, `latest_published` or a tag. None for the latest version, which may be a draft."""
    if not text or text.lower() == LATEST:
        return None
    if number := _NUMBER.fullmatch(text):
        return int(number[1])
    return LATEST_PUBLISHED if text.lower() == LATEST_PUBLISHED else text


async def pin_version(api: Api, agent_id: str, asked: int | str | None) -> Agent:
    """The agent, with the number of its engine's version, so that a version saved later is not tested."""
    agent = await _find(api, agent_id, asked)
    if not agent and (asked is None or not await _find(api, agent_id, None)):
        raise GateError(Reason.AGENT_NOT_FOUND)
    if not agent or not agent.is_version(asked):
        raise GateError(Reason.VERSION_NOT_FOUND, str(asked))
    engine = agent.response_engine
    if engine.type not in KINDS:
        cause = "Retell tests only agents built on a Retell LLM or a conversation flow, not on a custom LLM."
        raise GateError(Reason.AGENT_UNTESTABLE, engine.type, cause=cause)
    if engine.version is None and asked is not None:
        cause = "That agent version names no version of its response engine, so the latest would be tested."
        raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Publish the version, or remove `agent-version`.")
    if engine.version is None:
        engine.version = (await engine.read(api)).version
    return agent


async def _find(api: Api, agent_id: str, asked: int | str | None) -> Agent | None:
    # An id does not show whether it is a voice or a chat agent's. The status for the wrong kind is undocumented.
    for route in ("get-agent", "get-chat-agent"):
        try:
            return await api.get(f"/{route}/{agent_id}", Agent, version=asked)
        except GateError as error:
            if error.reason not in (Reason.AGENT_NOT_FOUND, Reason.REQUEST_REFUSED):
                raise
    return None


EntryT = TypeVar("EntryT", bound=ResponseModel)

_LARGEST_PAGE = 1000


class Page(ResponseModel, Generic[EntryT]):
    entries: list[EntryT] = Field(alias="items")
    has_more: StrictBool
    next_cursor: str | None = Field(None, alias="pagination_key")


async def read_all(
    api: Api, path: str, model: type[Page[EntryT]], missing: Reason, query: dict[str, str]
) -> list[EntryT]:
    async def read(cursor: str | None) -> Page[EntryT]:
        return await api.get(path, model, missing=missing, limit=_LARGEST_PAGE, pagination_key=cursor, **query)

    return [entry async for entry in by_cursor(read)]


UNFINISHED = ("pending", "in_progress")
_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "error": Outcome.UNGRADED}
_LOOP = "Ending the conversation early as there might be a loop"
"""How Retell explains a conversation that it had to stop, by its users' reports."""
_SNAPSHOT = "test_case_definition_snapshot"
# The SDK declares snake_case, and recorded batches have camelCase.
_USER_PROMPT = AliasChoices(AliasPath(_SNAPSHOT, "user_prompt"), AliasPath(_SNAPSHOT, "userPrompt"))


class _Turn(ResponseModel):
    role: Shown[str] = None
    content: Shown[str] = None
    """Assumed to be named as in a call's transcript: the SDK leaves a test's untyped."""


class Definition(ResponseModel):
    test_case_definition_id: str


class Job(Definition):
    test_case_job_id: str
    status: str
    result_explanation: Shown[str] = None
    name: Shown[str] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "name"))
    user_prompt: Shown[str] = Field(None, validation_alias=_USER_PROMPT)
    metrics: Shown[list[str]] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "metrics"))
    turns: Shown[list[_Turn]] = Field(None, validation_alias=AliasPath("transcript_snapshot", "transcript"))


class Started(ResponseModel):
    test_case_batch_job_id: Id


class Batch(Started):
    status: str
    response_engine: Engine
    pass_count: Count
    fail_count: Count
    error_count: Count
    total_count: Count
    creation_timestamp: Shown[Number] = None
    user_modified_timestamp: Shown[Number] = None

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.pass_count, self.fail_count, self.error_count


def finding_of(batch: Batch, jobs: Collection[Job], *, foreign: bool, whole: bool) -> Finding | None:
    listed = count(jobs)
    exceeded = any(seen > counted for seen, counted in zip(listed, batch.counts, strict=True))
    return (
        unknown_status([batch.status], ["complete"])
        or unknown_status((job.status for job in jobs), [*_OUTCOMES, *UNFINISHED])
        or contradiction(
            {
                "it is for another batch, engine or version": foreign,
                "its counts differ from its results": exceeded or (whole and listed != batch.counts),
                "it has more results than cases": len(jobs) > batch.total_count,
            }
        )
    )


def count(jobs: Collection[Job]) -> tuple[int, int, int]:
    statuses = [job.status for job in jobs]
    return statuses.count("pass"), statuses.count("fail"), statuses.count("error")


def case_of(job: Job) -> Case:
    why_ungraded = _why_ungraded(job)
    # Only the agent's own turns: those of tools can hold a company's records.
    answers = [turn.content for turn in job.turns or () if turn.role == "agent" and turn.content]
    return Case(
        key=job.test_case_definition_id,
        name=job.name or job.test_case_definition_id,
        outcome=Outcome.UNGRADED if why_ungraded else _OUTCOMES[job.status],
        remark=why_ungraded,
        details=Details(
            question=job.user_prompt,
            expected="\n".join(job.metrics or ()) or None,
            answer="\n".join(answers) or None,
            reason=job.result_explanation,
        ),
        agent_error=_looped(job),
        fingerprint=fingerprint(job.user_prompt, job.metrics),
    )


def _looped(job: Job) -> bool:
    return job.status == "error" and _LOOP in (job.result_explanation or "")


def _why_ungraded(job: Job) -> str | None:
    if _looped(job):
        return "the conversation went in circles"
    if job.status not in ("pass", "fail"):
        return "the simulation ended in an error"
    if job.metrics is not None and not any(metric.strip() for metric in job.metrics):
        return "the case has no success criteria"
    return None


_UPDATE = "Re-run this job, and update the gate."
_SAVE_IT = "Save the file as the prompt of a Retell version before this step, and name it in `agent-version`."


async def _check_prompt(api: Api, engine: Engine, revision: Revision) -> PromptCheck:
    """Begins the check that the engine holds `instructions-file`, if there is one, and is not edited meanwhile."""

    async def read(consequence: str) -> float | None:
        content = await engine.read(api)
        if None not in (engine.version, content.version) and content.version != engine.version:
            cause = f"Retell gave the prompt of another version than the one that is tested. {consequence}"
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=_UPDATE)
        require_same(revision, content.prompt or "", consequence, remedy=_SAVE_IT)
        return content.last_modification_timestamp

    check = PromptCheck(read, revision.digest, "Re-run this job. A published version in `agent-version` avoids this.")
    await check.before_run()
    if revision and check.saved_at is None:
        cause = f"Retell does not say when the response engine was last changed. {NOT_STARTED}"
        raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=_UPDATE)
    return check


MAX_BATCH = 1000


@dataclass(frozen=True)
class _Options(Options):
    agent_version: str | None = setting(
        values.short_text,
        "a version's number, `latest`, `latest_published` or a tag. Unset, it is the latest, even if that is a draft.",
    )

    @property
    def version(self) -> str | None:
        return self.agent_version


class Adapter(HostedPlatform[_Options]):
    title = "Retell"
    default_url = "https://api.retellai.com"
    options_type = _Options
    refuses = frozenset({"agent-file", "max-token-increase", "max-latency-increase"})
    capabilities = Capabilities(chooses_cases=True)

    _agent: Agent
    _definitions: list[str]
    _check: PromptCheck | None = None

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        version = cls.options_of(target).agent_version
        if version and not is_version(version):
            remedy = "Use its number, latest, latest_published, or a tag of up to 20 characters in lower case."
            yield "agent-version", f"{version!r} is not a Retell version. {remedy}"

    def explain(self, reply: ErrorReply) -> GateError | None:
        if not reply.starting or reply.status not in (400, 409, 422):
            return None
        return GateError(
            Reason.REQUEST_REFUSED,
            f"HTTP {reply.status}",
            cause="Retell refused to start the batch. No run was started.",
            remedy="Run the same tests in Retell's dashboard to see why. A batch of over 200 cases may be too large.",
            said=reply.message,
        )

    async def find_suite(self) -> str:
        asked = asked_for(self.options.agent_version)
        self._agent = await pin_version(self.api, self.target.agent_id, asked)
        await self._find_definitions()
        # A draft can be edited under the same number.
        if self.target.revision or self._agent.is_published is False:
            self._check = await _check_prompt(self.api, self._agent.response_engine, self.target.revision)
        on = "" if self._agent.version is None else f" on version {self._agent.version}"
        return f"one batch of {len(self._definitions)} test cases{on}, in which tools without a mock are really called"

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        expected = list(dict.fromkeys(request.keys)) or self._definitions
        body = {
            "response_engine": self._agent.response_engine.model_dump(exclude_none=True),
            "test_case_definition_ids": expected,
        }
        batch = await self.api.start("/create-batch-test", Started, body)
        run = Run(total=len(expected), id=batch.test_case_batch_job_id)
        return _Handle(self.api, run, self._agent, expected, self._check, ours=True)

    def attach(self, run_id: str) -> PollingHandle:
        return _Handle(self.api, Run(id=run_id), self._agent, self._definitions, self._check, ours=False)

    async def past_counts(self) -> list[tuple[int, int]]:
        await self.find_suite()
        owner = self._agent.response_engine.owner
        page = await self.api.get(
            "/v2/list-batch-tests", Page[Batch], missing=Reason.AGENT_NOT_FOUND, limit=PAST_RUNS, **owner
        )
        whole = [
            each for each in page.entries if (each.status, each.total_count) == ("complete", len(self._definitions))
        ]
        whole.sort(key=lambda batch: batch.creation_timestamp or 0, reverse=True)
        return [(batch.pass_count, batch.fail_count) for batch in whole]

    async def _find_definitions(self) -> None:
        path, owner = "/v2/list-test-case-definitions", self._agent.response_engine.owner
        listed = await read_all(self.api, path, Page[Definition], Reason.AGENT_NOT_FOUND, owner)
        self._definitions = list(dict.fromkeys(item.test_case_definition_id for item in listed))
        self._refuse_empty(listed, "The agent's response engine has no test cases.")
        if len(self._definitions) > MAX_BATCH:
            cause = f"The agent has {len(self._definitions)} test cases, and a Retell batch takes {MAX_BATCH}."
            raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Remove test cases that are no longer needed.")


class _Handle(PollingHandle):
    def __init__(
        self, api: Api, run: Run, agent: Agent, expected: Collection[str], check: PromptCheck | None, *, ours: bool
    ) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._agent, self._expected, self._check = str(run.id), agent, expected, check
        self._batch: Batch | None = None
        self._jobs: Collection[Job] = ()

    async def read(self) -> Run:
        self._batch = batch = await self.api.get(f"/get-batch-test/{self._id}", Batch, missing=Reason.RUN_NOT_FOUND)
        foreign = not self._agent.response_engine.covers(batch.response_engine)
        self._refuse_other_agent(foreign)
        foreign = foreign or batch.test_case_batch_job_id != self._id
        ended = batch.status != "in_progress"
        if ended or batch.counts != count(self._jobs):
            jobs = await read_all(self.api, f"/v2/list-test-runs/{self._id}", Page[Job], Reason.RUN_NOT_FOUND, {})
            self._jobs = {job.test_case_job_id: job for job in jobs}.values()
        cases = tuple(case_of(job) for job in self._jobs if job.status not in UNFINISHED)
        unlisted = set(self._expected) - {job.test_case_definition_id for job in self._jobs}
        whole = ended and len(cases) >= batch.total_count
        began, changed = batch.creation_timestamp, batch.user_modified_timestamp
        version = None if foreign else self._version(batch)
        is_draft = version is not None and self._agent.is_published is False
        return Run(
            total=max(batch.total_count, len(self._jobs) + len(unlisted)),
            cases=cases,
            finished=whole,
            settling=ended,
            id=self._id,
            finding=finding_of(batch, self._jobs, foreign=foreign, whole=whole) if ended else None,
            version=version,
            notes=(f"Version {version} is an unpublished draft, and can still be edited.",) if is_draft else (),
            seconds=(changed - began) / 1000 if ended and began and changed else None,
        )

    async def verify(self) -> str | None:
        if not self._check:
            return None
        digest = await self._check.after_run()
        if not digest:
            return None
        if not self._batch or self._batch.response_engine.version != self._agent.response_engine.version:
            raise GateError(Reason.CHANGE_UNPROVEN, cause="The batch does not name the version that it tested.")
        self._check.require_saved_before(self._batch.creation_timestamp)
        return digest

    def _version(self, batch: Batch) -> str | None:
        # Someone else's batch that names no version tested whichever was the latest then.
        if self._agent.version is None or (batch.response_engine.version is None and not self.ours):
            return None
        return str(self._agent.version)
