"""Chatvia's runs: what their results mean, and how to list, read and start them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime
from itertools import takewhile

from pydantic import AwareDatetime, Field, StrictBool

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Details, Outcome, Run
from gate.platforms.hosted.chatvia.agent import Agent, whole_seconds
from gate.platforms.hosted.http import (
    Api,
    Count,
    Id,
    Number,
    ResponseModel,
    Shown,
    contradiction,
    has_duplicates,
    seconds_between,
    unknown_status,
)
from gate.platforms.hosted.paging import by_cursor
from gate.runtime.deadline import now

# An outage is stored as an ordinary failure. The start of judge_rationale is the only sign of it.
_AGENT_FAILED = "the agent's model call failed"
_OUTAGES = {
    "Agent run failed:": _AGENT_FAILED,
    "Judge call failed:": "the judge's call failed",
    "Judge returned no parseable verdict": "the judge's reply was unreadable",
    "Message limit reached": "the workspace's message limit was reached",
    "Subscription inactive": "the subscription is inactive",
    "Agent no longer exists": "the agent was deleted",
    "No grading criteria configured": "the case has no grading criteria",
    "No expected substring configured": "the case has no expected text",
    "No regex pattern configured": "the case has no pattern",
    "No expected tool configured": "the case has no expected tool",
    "Invalid regex pattern": "the case's pattern is invalid",
}


class _Result(ResponseModel):
    id: str
    case_name: str
    passed: StrictBool = Field(alias="pass")
    judge_rationale: str | None = None
    scorer_type: Shown[str] = None
    score: Shown[Number] = None
    actual_output: Shown[str] = None
    actual_output_truncated: Shown[bool] = None
    sources_used: Shown[tuple[str, ...]] = None
    tools_called: Shown[tuple[str, ...]] = None
    latency_ms: Shown[Number] = None
    tokens: Shown[Count] = None


class RunSummary(ResponseModel):
    id: Id
    status: str
    total_cases: Count
    passed_count: Shown[Count] = None
    failed_count: Shown[Count] = None
    started_at: Shown[AwareDatetime] = None

    @property
    def is_complete(self) -> bool:
        return self.status == "completed" and self.total_cases > 0


class RunDetail(RunSummary):
    passed_count: Count
    failed_count: Count
    finished_at: datetime | None = None
    results: list[_Result] | None = None
    total_tokens: Shown[Count] = None
    model_snapshot: Shown[str] = None


def run_of(run: RunDetail, asked_for: str) -> Run:
    finished = run.finished_at is not None
    return Run(
        id=run.id,
        total=run.total_cases,
        cases=tuple(map(_case, run.results or ())),
        finished=finished,
        finding=_finding(run, asked_for) if finished else None,
        model=run.model_snapshot,
        tokens=run.total_tokens,
        seconds=seconds_between(run.started_at, run.finished_at),
    )


def _finding(run: RunDetail, asked_for: str) -> Finding | None:
    results = run.results or []
    passed = sum(result.passed for result in results)
    if run.status == "failed":
        return finding(Reason.RUN_FAILED)
    return unknown_status([run.status], ["running", "completed"]) or contradiction(
        {
            "it is another run than the one asked for": run.id.lower() != asked_for.lower(),
            "it is both finished and running": run.status == "running",
            "its counts differ from its results": (run.passed_count, run.failed_count)
            != (passed, len(results) - passed),
            "it has more results than cases": len(results) > run.total_cases,
            "a result is listed twice": has_duplicates(result.id for result in results),
            "a case passed during an outage": any(result.passed and _outage(result) for result in results),
        }
    )


def _outage(result: _Result) -> str | None:
    rationale = result.judge_rationale or ""
    return next((words for start, words in _OUTAGES.items() if rationale.startswith(start)), None)


def _case(result: _Result) -> Case:
    outage = _outage(result)
    grade = Outcome.PASSED if result.passed else Outcome.FAILED
    return Case(
        key=result.case_name,
        name=result.case_name,
        outcome=Outcome.UNGRADED if outage else grade,
        remark=outage,
        scorer=result.scorer_type,
        score=None if outage else result.score,
        latency_ms=result.latency_ms,
        tokens=result.tokens,
        details=Details(
            answer=None if outage and not result.actual_output else result.actual_output,
            answer_truncated=bool(result.actual_output_truncated),
            reason=result.judge_rationale,
            sources=result.sources_used or (),
            tools=result.tools_called or (),
        ),
        agent_error=outage == _AGENT_FAILED,
    )


_RUNS_SEARCHED = 125
_ADOPTION_PAUSES = (0.5, 2, 5)
_FRESH_SECONDS = 0.25


class _Page(ResponseModel):
    entries: list[RunSummary] = Field(alias="data")
    next_cursor: str | None = None

    @property
    def has_more(self) -> bool:
        return bool(self.next_cursor)


class _Started(ResponseModel):
    data: RunSummary


class _Polled(ResponseModel):
    data: RunDetail


class Runs:
    def __init__(self, agent: Agent) -> None:
        self._api, self._path = agent.api, f"{agent.path}/evals/runs"
        self._dashboard = f"{agent.api.base_url}/my/agents/{agent.id}/evals/runs"
        self._newest = _Page(data=[])
        self._newest_at = float("-inf")

    @property
    def latest(self) -> RunSummary | None:
        return next(iter(self._newest.entries), None)

    @property
    def server_time(self) -> float | None:
        """A second that the server's clock has reached."""
        return whole_seconds(self.latest.started_at) if self.latest else None

    @property
    def recently_completed(self) -> list[RunSummary]:
        """Those on the page that `refresh` read, newest first."""
        return [listed for listed in self._newest.entries if listed.is_complete]

    def url(self, run_id: str) -> str:
        return f"{self._dashboard}/{run_id}"

    async def refresh(self) -> None:
        self._newest = await self._list()
        self._newest_at = now()

    async def read(self, api: Api, run_id: str) -> RunDetail:
        return (await api.get(f"{self._path}/{run_id}", _Polled, missing=Reason.RUN_NOT_FOUND)).data

    async def newest_first(self) -> AsyncIterator[RunSummary]:
        """The most recent runs, beginning with the page that `refresh` read."""

        async def read(cursor: str | None) -> _Page:
            return await self._list(cursor) if cursor else self._newest

        left = _RUNS_SEARCHED
        async for listed in by_cursor(read):
            yield listed
            left -= 1
            if not left:
                return

    async def start(self, ready: Callable[[], Awaitable[None]] | None) -> Run:
        """One at a time, or a start could adopt another's run. `ready` precedes each attempt."""

        async def before() -> None:
            if ready:
                await ready()
            # Listed after `ready`, so that a run that began on an earlier prompt is never taken for ours.
            if ready or now() - self._newest_at > _FRESH_SECONDS:
                await self.refresh()

        try:
            return self._begun((await self._api.start(self._path, _Started, seconds=30, before=before)).data)
        except GateError as error:
            if error.reason is not Reason.START_UNKNOWN:
                raise
            note = "The start got no clear answer, so the gate adopted the agent's one new run."
            return self._begun(await self._adopt(error), note)
        finally:
            self._newest_at = float("-inf")

    def _begun(self, run: RunSummary, *notes: str) -> Run:
        return Run(total=run.total_cases, id=run.id, url=self.url(run.id), notes=notes)

    async def _list(self, cursor: str | None = None) -> _Page:
        return await self._api.get(self._path, _Page, cursor=cursor, per_page=25)

    async def _adopt(self, error: GateError) -> RunSummary:
        """The run's row is written before its jobs are queued, so a failed start may still have made one."""
        unknown = error.finding
        try:
            new = await self._new_runs()
        except GateError as during:
            if during.reason is Reason.INTERRUPTED:
                cause = f"{during.finding.cause} {unknown.cause}"
                raise GateError(Reason.INTERRUPTED, *unknown.quotes, cause=cause, remedy=unknown.remedy) from None
            raise error from None
        if not new:
            raise error
        if len(new) > 1:
            ids = ", ".join(f"`{listed.id}`" for listed in new[:5])
            cause = f"{unknown.cause} Several new runs could be ours: {ids}."
            raise GateError(Reason.START_UNKNOWN, *unknown.quotes, cause=cause)
        return new[0]

    async def _new_runs(self) -> list[RunSummary]:
        known = {listed.id for listed in self._newest.entries}
        for pause in _ADOPTION_PAUSES:
            await self._api.deadline.sleep(pause)
            # Newest first, and only up to a known run: a deletion brings an old one onto the page.
            if new := list(takewhile(lambda listed: listed.id not in known, (await self._list()).entries)):
                return new
        return []
