"""StateSet ResponseCX: one synchronous call runs up to 20 evals and returns their results."""

from collections.abc import Collection
from dataclasses import replace

from pydantic import StrictBool

from gate.deadline import now
from gate.http import Refusal
from gate.platforms.protocol import Platform
from gate.platforms.wire import Count, Number, Shown, Wire, contradiction, repeats, unknown_status
from gate.reasons import Finding, Problem, Reason, finding
from gate.run import Case, Details, Outcome, Run

CAP = 20
_VERDICTS = {"pass": True, "partial": False, "fail": False}
_UNGRADED = {
    "judge_unavailable": "the judge was unavailable",
    "judge_failed": "the judge's call failed",
    "judge_empty": "the judge's reply was empty",
    "judge_invalid_json": "the judge's reply was unreadable",
    "judge_invalid_verdict": "the judge gave no valid verdict",
    "agent_returned_no_reply": "the agent gave no reply",
    "run_failed": "the eval failed to run",
}


class _Eval(Wire):
    eval_id: str
    passed: StrictBool | None
    graded: StrictBool
    verdict: str | None = None
    reason: str | None = None
    error: Shown[str] = None
    user_message: Shown[str] = None
    expected: Shown[str] = None
    actual: Shown[str] = None
    duration_ms: Shown[Number] = None
    equivalence: Shown[Number] = None
    contradicts: Shown[bool] = None
    omits: Shown[tuple[str, ...]] = None
    differences: Shown[str] = None
    explanation: Shown[str] = None

    @property
    def coherent(self) -> bool:
        if not self.graded:
            return self.passed is None and self.verdict is None
        return self.passed is not None and self.reason is None and _VERDICTS.get(self.verdict or "") is self.passed


class _Summary(Wire):
    agent_id: str
    total: Count
    passed: Count
    failed: Count
    ungraded: Count
    has_more: StrictBool
    runs: list[_Eval]


class Adapter(Platform):
    title = "ResponseCX"
    default_url = "https://response.stateset.com"
    supports = frozenset({"limit", "eval-status"})
    starts_per_minute = 30
    unchecked = "the key and the agent, since ResponseCX has no free call"

    def explain(self, refusal: Refusal) -> Problem | None:
        if refusal.status == 403:
            remedy = "Create a key with the `responses:write` scope."
            return Problem(Reason.PERMISSION_MISSING, refusal.message, remedy=remedy)
        return None

    async def prepare(self) -> str:
        calls = len(self.suite.eval_status) or 1
        return (
            f"{calls} call{'s' * (calls > 1)} of up to {self.suite.limit or CAP} evals, each an answer and a judge call"
        )

    async def start(self, only: Collection[str] = ()) -> Run:
        began = now()
        run = Run(finished=True)
        for status in self._statuses_holding(only):
            try:
                run = self._add(run, await self._call(status), status)
            except Problem as problem:
                if not run.cases:
                    raise
                # The earlier calls were paid for, so their results are kept.
                run = replace(run, problem=problem.finding)
                break
        return replace(run, seconds=now() - began)

    def _statuses_holding(self, only: Collection[str]) -> list[str | None]:
        if not only:
            self._status_of: dict[str, str | None] = {}
            return [*self.suite.eval_status] or [None]
        return list(dict.fromkeys(self._status_of[key] for key in only))

    async def _call(self, status: str | None) -> _Summary:
        body = {"limit": self.suite.limit or CAP, **({"status": status} if status else {})}
        return await self.api.start(f"/api/v1/agents/{self.suite.agent_id}/evals/run", _Summary, body, seconds=None)

    def _add(self, run: Run, summary: _Summary, status: str | None) -> Run:
        cases = run.cases + tuple(map(_case, summary.runs))
        self._status_of |= {result.eval_id: status for result in summary.runs}
        notes = list(run.notes)
        if summary.has_more and self.suite.limit:
            notes.append(f"Only the newest {self.suite.limit} evals ran, as `limit` asks. The suite has more.")
        if status and not summary.runs:
            position = self.suite.eval_status.index(status) + 1
            notes.append(f"No eval has the status on line {position} of `eval-status`.")
        problem = run.problem or self._problem(summary, cases)
        return replace(run, cases=cases, total=len(cases), problem=problem, notes=tuple(dict.fromkeys(notes)))

    def _problem(self, summary: _Summary, cases: tuple[Case, ...]) -> Finding | None:
        grades = [result.passed for result in summary.runs]
        counted = (len(grades), grades.count(True), grades.count(False), grades.count(None))
        limit = self.suite.limit or CAP
        truncated = finding(Reason.SUITE_TRUNCATED) if summary.has_more and not self.suite.limit else None
        return (
            unknown_status((result.verdict for result in summary.runs if result.verdict), _VERDICTS)
            or contradiction(
                {
                    "it is for another agent": summary.agent_id.lower() != self.suite.agent_id.lower(),
                    "its counts differ from its results": (
                        counted != (summary.total, summary.passed, summary.failed, summary.ungraded)
                    ),
                    "an eval's grade and verdict disagree": not all(result.coherent for result in summary.runs),
                    "an eval is listed twice": repeats(case.key for case in cases),
                }
            )
            or truncated
            or contradiction(
                {"it stopped short of the limit with evals left": summary.has_more and len(grades) < limit}
            )
        )


def _case(result: _Eval) -> Case:
    if result.passed is None:
        outcome, remarks = Outcome.UNGRADED, [_UNGRADED.get(result.reason or "", "the platform gave no known reason")]
    else:
        outcome = Outcome.PASSED if result.passed else Outcome.FAILED
        remarks = ["partial"] * (result.verdict == "partial")
        remarks += ["contradicts the expected answer"] * bool(result.contradicts)
    return Case(
        key=result.eval_id,
        # Not the question, which can be a real customer's message.
        name=result.eval_id,
        outcome=outcome,
        remark=", ".join(remarks) or None,
        score=result.equivalence,
        top_score=5,
        latency_ms=result.duration_ms,
        details=Details(
            question=result.user_message,
            expected=result.expected,
            answer=result.actual,
            reason=result.explanation or result.error,
            differences=result.differences,
            omissions=result.omits or (),
        ),
    )
