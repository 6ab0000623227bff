"""Chatvia: self-hosted, with runs that are scored in the background."""

from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from pydantic import Field, StrictBool

from gate.model.case import Case, Details, Outcome
from gate.model.finding import Finding, GateError, finding
from gate.model.options import Options
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.revision import Revision
from gate.model.run import Run
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.instructions import CHANGED_MEANWHILE, NOT_STARTED, require_same
from gate.platforms.platform import Platform
from gate.platforms.wire import Count, Id, Number, Shown, Wire, contradiction, repeats, seconds_between, unknown_status
from gate.runtime.deadline import now

DEFAULT_CAP = 100
_PAGES_SEARCHED = 5
_ADOPTION_PAUSES = (0.5, 2, 5)

# An outage is stored as an ordinary failure. The start of judge_rationale is the only sign of it.
_OUTAGES = {
    "Agent run failed:": "the agent's model call failed",
    "Judge call failed:": "the judge's call failed",
    "Judge returned no parseable verdict": "the judge's reply was unreadable",
    "Message limit reached": "the workspace's message limit was reached",
    "Subscription inactive": "the subscription is inactive",
    "Agent no longer exists": "the agent was deleted",
    "No grading criteria configured": "the case has no grading criteria",
    "No expected substring configured": "the case has no expected text",
    "No regex pattern configured": "the case has no pattern",
    "Invalid regex pattern": "the case's pattern is invalid",
}


class _Result(Wire):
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


class _Listed(Wire):
    id: Id
    status: str
    total_cases: Count


class _Run(_Listed):
    passed_count: Count
    failed_count: Count
    finished_at: datetime | None = None
    results: list[_Result] | None = None
    started_at: Shown[datetime] = None
    total_tokens: Shown[Count] = None
    model_snapshot: Shown[str] = None


class _Page(Wire):
    data: list[_Listed]
    next_cursor: str | None = None


class _Started(Wire):
    data: _Listed


class _Polled(Wire):
    data: _Run


class _Agent(Wire):
    system_instructions: str | None


class _AgentReply(Wire):
    data: _Agent


class Adapter(Platform[Options]):
    title = "Chatvia"
    starts_per_minute = 6
    reads_per_minute = 276  # Of the 300 that a user has for all requests.
    unchecked = "the Manage evals permission and the message limit"

    _newest: _Page
    _newest_at = float("-inf")

    @property
    def path(self) -> str:
        return f"/api/v1/agents/{self.target.agent_id}"

    def explain(self, reply: ErrorReply) -> GateError | None:
        message = reply.message
        errors = reply.body.get("errors") if isinstance(reply.body, dict) else None
        # The quota's text is translated, so only its key can be matched.
        if reply.status == 422 and isinstance(errors, dict) and "run" in errors:
            cause = "The workspace has reached its monthly message limit. No run was started."
            return GateError(Reason.QUOTA, said=message, cause=cause)
        if reply.status != 403:
            return None
        if "licen" in message.lower():
            return GateError(Reason.LICENSE_MISSING, said=message)
        if "unauthorized" in message.lower():
            return GateError(Reason.AGENT_FORBIDDEN, said=message)
        permission = "Manage evals" if reply.starting else "View evals"
        return GateError(
            Reason.PERMISSION_MISSING,
            said=message,
            cause=f"The key's user lacks the {permission} permission (HTTP 403).",
            remedy="Ask the workspace's owner to grant it. The gate needs both View evals and Manage evals.",
        )

    async def prepare(self) -> str:
        # Starting and viewing are separate permissions: without this call, a run could be paid for and unreadable.
        await self._list_newest()
        if self.target.revision:
            require_same(self.target.revision, await self.instructions(), NOT_STARTED)
        size = f" (its latest run had {self._newest.data[0].total_cases})" if self._newest.data else ""
        return f"one run of all active cases{size}, at one message a case"

    async def start(self, order: Order, revision: Revision) -> Handle:
        try:
            started = await self.api.start(f"{self.path}/evals/runs", _Started, seconds=30, before=self._list_newest)
            run = self.begun(started.data)
        except GateError as error:
            if error.reason is not Reason.START_UNKNOWN:
                raise
            run = await self._adopt(error)
        finally:
            self._newest_at = float("-inf")
        return _Handle(self, run, ours=True)

    def attach(self, run_id: str) -> Handle:
        return _Handle(self, Run(id=run_id), ours=False)

    async def previous(self, run_id: str) -> Run | None:
        page, older = self._newest, not self.target.run_id
        for _ in range(_PAGES_SEARCHED):
            for listed in page.data:
                if older and listed.status == "completed" and listed.total_cases and listed.id != run_id:
                    return await self.attach(listed.id).read()
                older = older or listed.id == run_id.lower()
            if not page.next_cursor:
                break
            page = await self._list(page.next_cursor)
        return None

    async def instructions(self) -> str | None:
        return (await self.api.get(self.path, _AgentReply)).data.system_instructions

    async def _list(self, cursor: str | None = None) -> _Page:
        return await self.api.get(f"{self.path}/evals/runs", _Page, cursor=cursor, per_page=25)

    async def _list_newest(self) -> None:
        """Note which runs exist just before a start, so that ours can be told from them afterwards."""
        if now() - self._newest_at > 0.25:
            self._newest = await self._list()
            self._newest_at = now()

    async def _adopt(self, error: GateError) -> Run:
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
        run = self.begun(new[0])
        note = "The start got no clear answer, so the gate adopted the agent's one new run."
        return replace(run, notes=(*run.notes, note))

    async def _new_runs(self) -> list[_Listed]:
        known = {listed.id for listed in self._newest.data}
        for pause in _ADOPTION_PAUSES:
            await self.api.deadline.sleep(pause)
            # Newest first, and only up to a known run: a deletion brings an old one onto the page.
            if new := list(takewhile(lambda listed: listed.id not in known, (await self._list()).data)):
                return new
        return []

    def begun(self, run: _Listed) -> Run:
        capped = (
            f"The run has exactly {DEFAULT_CAP} cases, Chatvia's default cap. Any further cases were skipped "
            "without notice; the server's `EVALS_MAX_CASES` raises the cap."
        )
        return Run(
            total=run.total_cases,
            id=run.id,
            url=f"{self.api.base_url}/my/agents/{self.target.agent_id}/evals/runs/{run.id}",
            notes=(capped,) if run.total_cases == DEFAULT_CAP else (),
        )


class _Handle(Handle):
    def __init__(self, adapter: Adapter, run: Run, *, ours: bool) -> None:
        super().__init__(adapter.api, run, ours=ours)
        self._adapter, self._id = adapter, str(run.id)

    async def verify(self) -> str | None:
        revision = self._adapter.target.revision
        if revision:
            require_same(revision, await self._adapter.instructions(), CHANGED_MEANWHILE)
        return revision.digest

    async def read(self) -> Run:
        run_id = self._id
        run = (
            await self.api.get(f"{self._adapter.path}/evals/runs/{run_id}", _Polled, missing=Reason.RUN_NOT_FOUND)
        ).data
        finished = run.finished_at is not None
        return replace(
            self._adapter.begun(run),
            cases=tuple(map(_case, run.results or ())),
            finished=finished,
            finding=_finding(run, run_id) if finished else None,
            model=run.model_snapshot,
            tokens=run.total_tokens,
            seconds=seconds_between(run.started_at, run.finished_at),
        )


def _finding(run: _Run, asked_for: str) -> Finding | None:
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
            "a result is listed twice": repeats(result.id for result in results),
            "a case passed during an outage": any(result.passed and _outage(result) for result in results),
        }
    )


def _outage(result: _Result) -> str | None:
    rationale = result.judge_rationale or ""
    return next((words for start, words in _OUTAGES.items() if rationale.startswith(start)), None)


def _case(result: _Result) -> Case:
    outage = _outage(result)
    return Case(
        key=result.case_name,
        name=result.case_name,
        outcome=Outcome.UNGRADED if outage else Outcome.PASSED if result.passed else Outcome.FAILED,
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
    )
