"""StateSet ResponseCX: one synchronous call runs up to 20 evals and returns their results."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pydantic import StrictBool

from gate.model import values
from gate.model.case import Case, Details, Outcome
from gate.model.finding import Finding, GateError, finding
from gate.model.options import Options
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.revision import Revision
from gate.model.run import Run
from gate.model.setting import LIST, setting, whole
from gate.model.text import plural
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.wire import Count, Number, Shown, Wire, contradiction, repeats, unknown_status
from gate.runtime.deadline import now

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


def _statuses(text: str) -> tuple[str, ...]:
    # The field is free text, so only the platform's own three words are matched in any letter case.
    known = ("pending", "approved", "rejected")
    items = tuple(dict.fromkeys(item.lower() if item.lower() in known else item for item in values.lines(text)))
    for item in items:
        if len(item) > 50 or "," in item or item.startswith("- "):
            raise ValueError(f"{item!r} is not one status. Write one a line, of up to 50 characters, with no dash.")
    return items


@dataclass(frozen=True)
class _Options(Options):
    limit: int | None = whole(1, CAP, "gate on the newest 1 to 20 evals on purpose. Unset, the suite must fit in 20.")
    eval_status: tuple[str, ...] = setting(
        _statuses, "only evals with these statuses, one a line. Each is one call.", schema=LIST
    )

    @property
    def scope(self) -> tuple[str, ...]:
        return self.eval_status


class Adapter(Platform[_Options]):
    title = "ResponseCX"
    default_url = "https://response.stateset.com"
    options_type = _Options
    refuses = frozenset({"run-id", "fail-fast", "instructions-file", "agent-file"})
    starts_per_minute = 30
    unchecked = "the key and the agent, since ResponseCX has no free call"

    def explain(self, reply: ErrorReply) -> GateError | None:
        if reply.status == 403:
            remedy = "Create a key with the `responses:write` scope."
            return GateError(Reason.PERMISSION_MISSING, said=reply.message, remedy=remedy)
        return None

    async def prepare(self) -> str:
        calls = plural(len(self.options.eval_status) or 1, "call")
        return f"{calls} of up to {self.options.limit or CAP} evals, each an answer and a judge call"

    async def start(self, order: Order, revision: Revision) -> Handle:
        began = now()
        run = Run(finished=True)
        for status in self._statuses_holding(order.keys):
            try:
                run = self._add(run, await self._call(status), status)
            except GateError as error:
                if not run.cases:
                    raise
                # The earlier calls were paid for, so their results are kept.
                run = replace(run, finding=error.finding)
                break
        return Handle(self.api, replace(run, seconds=now() - began))

    def _statuses_holding(self, only: Collection[str]) -> list[str | None]:
        if not only:
            self._status_of: dict[str, str | None] = {}
            return [*self.options.eval_status] or [None]
        return list(dict.fromkeys(self._status_of[key] for key in only))

    async def _call(self, status: str | None) -> _Summary:
        body = {"limit": self.options.limit or CAP, **({"status": status} if status else {})}
        return await self.api.start(f"/api/v1/agents/{self.target.agent_id}/evals/run", _Summary, body, seconds=None)

    def _add(self, run: Run, summary: _Summary, status: str | None) -> Run:
        cases = run.cases + tuple(map(_case, summary.runs))
        self._status_of |= {result.eval_id: status for result in summary.runs}
        notes = list(run.notes)
        if summary.has_more and self.options.limit:
            notes.append(f"Only the newest {self.options.limit} evals ran, as `limit` asks. The suite has more.")
        if status and not summary.runs:
            position = self.options.eval_status.index(status) + 1
            notes.append(f"No eval has the status on line {position} of `eval-status`.")
        found = run.finding or self._finding(summary, cases)
        return replace(run, cases=cases, total=len(cases), finding=found, notes=tuple(dict.fromkeys(notes)))

    def _finding(self, summary: _Summary, cases: tuple[Case, ...]) -> Finding | None:
        grades = [result.passed for result in summary.runs]
        counted = (len(grades), grades.count(True), grades.count(False), grades.count(None))
        limit = self.options.limit or CAP
        truncated = finding(Reason.SUITE_TRUNCATED) if summary.has_more and not self.options.limit else None
        return (
            unknown_status((result.verdict for result in summary.runs if result.verdict), _VERDICTS)
            or contradiction(
                {
                    "it is for another agent": summary.agent_id.lower() != self.target.agent_id.lower(),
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
        remarks = ["partial"] if result.verdict == "partial" else []
        if result.contradicts:
            remarks.append("contradicts the expected answer")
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
