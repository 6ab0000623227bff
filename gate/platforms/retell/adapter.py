"""Retell's adapter and its handle on a batch."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import setting
from gate.model.target import Options, Revision, Target
from gate.platforms.api import Api
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.retell import versions
from gate.platforms.retell.pages import Page, read_all
from gate.platforms.retell.proof import Proof
from gate.platforms.retell.results import UNFINISHED, Batch, Definition, Job, Started, case_of, count, finding_of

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


class Adapter(Platform[_Options]):
    title = "Retell"
    default_url = "https://api.retellai.com"
    options_type = _Options
    chooses_cases = True

    _agent: versions.Agent
    _definitions: list[str]
    _proof: Proof | None = None

    @classmethod
    def mistakes(cls, target: Target) -> Iterator[tuple[str, str]]:
        version = cls.options_of(target).agent_version
        if version and not versions.is_version(version):
            remedy = "Use its number, latest, latest_published or a tag."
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

    async def prepare(self) -> str:
        asked = versions.asked_for(self.options.agent_version)
        self._agent = await versions.pin(self.api, self.target.agent_id, asked)
        await self._find_definitions()
        if self.target.revision:
            self._proof = await Proof.begin(self.api, self._agent.response_engine, self.target.revision)
        on = "" if self._agent.version is None else f" on version {self._agent.version}"
        return f"one batch of {len(self._definitions)} test cases{on}, in which tools without a mock are really called"

    async def start(self, order: RunRequest, revision: Revision) -> Handle:
        expected = list(dict.fromkeys(order.keys)) or self._definitions
        body = {
            "response_engine": self._agent.response_engine.model_dump(exclude_none=True),
            "test_case_definition_ids": expected,
        }
        batch = await self.api.start("/create-batch-test", Started, body)
        run = Run(total=len(expected), id=batch.test_case_batch_job_id)
        return _Handle(self.api, run, self._agent, expected, self._proof, ours=True)

    def attach(self, run_id: str) -> Handle:
        return _Handle(self.api, Run(id=run_id), self._agent, self._definitions, self._proof, ours=False)

    async def _find_definitions(self) -> None:
        path, owner = "/v2/list-test-case-definitions", self._agent.response_engine.owner
        listed = await read_all(self.api, path, Page[Definition], Reason.AGENT_NOT_FOUND, owner)
        self._definitions = list(dict.fromkeys(item.test_case_definition_id for item in listed))
        self._refuse_empty(listed, "The agent's response engine has no test cases.")
        if len(self._definitions) > MAX_BATCH:
            cause = f"The agent has {len(self._definitions)} test cases, and a Retell batch takes {MAX_BATCH}."
            raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Remove test cases that are no longer needed.")


class _Handle(Handle):
    def __init__(
        self, api: Api, run: Run, agent: versions.Agent, expected: Collection[str], proof: Proof | None, *, ours: bool
    ) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._agent, self._expected, self._proof = str(run.id), agent, expected, proof
        self._batch: Batch | None = None
        self._jobs: Collection[Job] = ()

    async def read(self) -> Run:
        self._batch = batch = await self.api.get(f"/get-batch-test/{self._id}", Batch, missing=Reason.RUN_NOT_FOUND)
        foreign = not self._agent.response_engine.covers(batch.response_engine)
        self._refuse_foreign(foreign)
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
        return await self._proof.verify(self.api, self._batch) if self._proof else None

    def _version(self, batch: Batch) -> str | None:
        # Someone else's batch that names no version tested whichever was the latest then.
        if self._agent.version is None or (batch.response_engine.version is None and not self.ours):
            return None
        return str(self._agent.version)
