"""Retell's batches and their results, and what they mean."""

from collections.abc import Collection

from pydantic import AliasChoices, AliasPath, Field

from gate.model.reason import Finding
from gate.model.run import Case, Details, Outcome
from gate.platforms.retell.engine import Engine
from gate.platforms.wire import Count, Id, Number, Shown, Wire, contradiction, unknown_status

UNFINISHED = ("pending", "in_progress")
_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "error": Outcome.UNGRADED}
_SNAPSHOT = "test_case_definition_snapshot"
# The SDK declares snake_case, and recorded batches have camelCase.
_USER_PROMPT = AliasChoices(AliasPath(_SNAPSHOT, "user_prompt"), AliasPath(_SNAPSHOT, "userPrompt"))


class _Turn(Wire):
    role: Shown[str] = None
    content: Shown[str] = None
    """Assumed to be named as in a call's transcript: the SDK leaves a test's untyped."""


class Definition(Wire):
    test_case_definition_id: str


class Job(Definition):
    test_case_job_id: str
    status: str
    result_explanation: Shown[str] = None
    name: Shown[str] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "name"))
    user_prompt: Shown[str] = Field(None, validation_alias=_USER_PROMPT)
    metrics: Shown[list[str]] = Field(None, validation_alias=AliasPath(_SNAPSHOT, "metrics"))
    turns: Shown[list[_Turn]] = Field(None, validation_alias=AliasPath("transcript_snapshot", "transcript"))


class Started(Wire):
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
    )


def _why_ungraded(job: Job) -> str | None:
    if job.status not in ("pass", "fail"):
        return "the simulation ended in an error"
    if job.metrics is not None and not any(metric.strip() for metric in job.metrics):
        return "the case has no success criteria"
    return None
