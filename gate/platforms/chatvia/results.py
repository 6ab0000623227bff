"""Chatvia's runs and results, and what they mean."""

from datetime import datetime

from pydantic import AwareDatetime, Field, StrictBool

from gate.model.reason import Finding, Reason, finding
from gate.model.run import Case, Details, Outcome, Run
from gate.platforms.wire import Count, Id, Number, Shown, Wire, contradiction, repeats, seconds_between, unknown_status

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
    "No expected tool configured": "the case has no expected tool",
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


class Listed(Wire):
    id: Id
    status: str
    total_cases: Count
    started_at: Shown[AwareDatetime] = None


class Scored(Listed):
    passed_count: Count
    failed_count: Count
    finished_at: datetime | None = None
    results: list[_Result] | None = None
    total_tokens: Shown[Count] = None
    model_snapshot: Shown[str] = None


def run_of(run: Scored, asked_for: str) -> Run:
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


def _finding(run: Scored, asked_for: str) -> Finding | None:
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
    )
