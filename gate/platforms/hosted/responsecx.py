"""StateSet ResponseCX: one synchronous call runs up to 20 evals and returns their results."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from pydantic import StrictBool

from gate.model import values
from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Details, Outcome, Run, RunRequest, fingerprint
from gate.model.setting import LIST, setting, whole
from gate.model.target import Options, Revision, Target
from gate.model.text import plural
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.hosted.http import (
    Count,
    ErrorReply,
    Number,
    ResponseModel,
    Shown,
    contradiction,
    has_duplicates,
    unknown_status,
)
from gate.platforms.hosted.polling import PollingHandle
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
_TRUNCATED = finding(
    Reason.SUITE_TRUNCATED,
    cause=f"ResponseCX runs only the newest {CAP} evals in a call, and the suite has more.",
    remedy=(
        f"Give the evals statuses with at most {CAP} in each, and list those in `eval-status`. "
        f"Or set `limit: {CAP}` to gate on the newest on purpose."
    ),
)


class _Eval(ResponseModel):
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
    def is_blank(self) -> bool:
        """The vendor's CLI leaves both texts empty by default, and a grade against nothing says nothing."""
        return any(text is not None and not text.strip() for text in (self.user_message, self.expected))

    @property
    def coherent(self) -> bool:
        if not self.graded:
            return self.passed is None and self.verdict is None
        return self.passed is not None and self.reason is None and _VERDICTS.get(self.verdict or "") is self.passed


class _Summary(ResponseModel):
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


@dataclass(frozen=True)
class _Call:
    status: str | None
    limit: int
    again: bool = False
    """Whether it is made only to see some of the evals once more."""


class Adapter(HostedPlatform[_Options]):
    title = "ResponseCX"
    default_url = "https://response.stateset.com"
    options_type = _Options
    refuses = frozenset({"run-id", "fail-fast", "instructions-file", "agent-file", "max-token-increase"})
    starts_per_minute = 30
    unchecked = "the key and the agent, since ResponseCX has no free call"

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        for name in target.critical:
            if not _could_be_an_id(name):
                yield "critical", f"{name!r} can match no eval, since ResponseCX's evals have no names. Give its UUID."

    def explain(self, reply: ErrorReply) -> GateError | None:
        if reply.status == 403:
            remedy = "Create a key with the `responses:write` scope."
            return GateError(Reason.PERMISSION_MISSING, said=reply.message, remedy=remedy)
        if reply.status in (400, 422):
            remedy = "Check that `agent-id` is the agent's UUID, and each line of `eval-status`."
            return GateError(Reason.REQUEST_REFUSED, f"HTTP {reply.status}", said=reply.message, remedy=remedy)
        return None

    async def find_suite(self) -> str:
        calls = plural(len(self.options.eval_status) or 1, "call")
        return f"{calls} of up to {self.options.limit or CAP} evals, each an answer and a judge call"

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        began = now()
        run = Run(finished=True)
        for call in self._calls_for(request.keys):
            try:
                run = self._add(run, await self._make(call), call)
            except GateError as error:
                if not run.cases:
                    raise
                # The earlier calls were paid for, so their results are kept.
                run = replace(run, finding=error.finding)
                break
        return PollingHandle(self.api, replace(run, seconds=now() - began))

    @cached_property
    def _suite(self) -> dict[str | None, list[str]]:
        """The ids of each status's evals, as they first ran."""
        return {}

    def _calls_for(self, keys: Collection[str]) -> list[_Call]:
        if not keys or not self._suite:
            return [_Call(status, self.options.limit or CAP) for status in self.options.eval_status or [None]]
        # No more evals than at first, even if some were added since: that is what the spending was planned on.
        calls = [_Call(status, len(ids), again=True) for status, ids in self._suite.items() if ids]
        return [call for call in calls if set(keys) & set(self._suite[call.status])] or calls

    async def _make(self, call: _Call) -> _Summary:
        body = {"limit": call.limit, **({"status": call.status} if call.status else {})}
        path = f"/api/v1/agents/{self.target.agent_id}/evals/run"
        summary = await self.api.start(path, _Summary, body, seconds=None)
        self._suite.setdefault(call.status, [result.eval_id for result in summary.runs][: call.limit])
        return summary

    def _add(self, run: Run, summary: _Summary, call: _Call) -> Run:
        cases = run.cases + tuple(map(_case, summary.runs))
        cut_on_purpose = summary.has_more and self.options.limit is not None
        notes = list(run.notes)
        if cut_on_purpose:
            notes.append(f"Only the newest {self.options.limit} evals ran, as `limit` asks. The suite has more.")
        if call.status and not summary.runs:
            position = self.options.eval_status.index(call.status) + 1
            notes.append(f"No eval has the status on line {position} of `eval-status`.")
        return replace(
            run,
            cases=cases,
            # A result that the reply counts but lacks might have been a pass.
            total=len(cases) + run.missing + max(0, summary.total - len(summary.runs)),
            finding=run.finding or self._finding(summary, cases, call),
            partial=run.partial or cut_on_purpose,
            notes=tuple(dict.fromkeys(notes)),
        )

    def _finding(self, summary: _Summary, cases: tuple[Case, ...], call: _Call) -> Finding | None:
        grades = [result.passed for result in summary.runs]
        counted = (len(grades), grades.count(True), grades.count(False), grades.count(None))
        truncated = summary.has_more and not self.options.limit and not call.again
        return (
            unknown_status((result.verdict for result in summary.runs if result.verdict), _VERDICTS)
            or contradiction(
                {
                    "it is for another agent": summary.agent_id.lower() != self.target.agent_id.lower(),
                    "its counts differ from its results": (
                        counted != (summary.total, summary.passed, summary.failed, summary.ungraded)
                    ),
                    "an eval's grade and verdict disagree": not all(result.coherent for result in summary.runs),
                    "an eval is listed twice": has_duplicates(case.key for case in cases),
                }
            )
            or (_TRUNCATED if truncated else None)
            or contradiction(
                {"it stopped short of the limit with evals left": summary.has_more and len(grades) < call.limit}
            )
        )


def _could_be_an_id(pattern: str) -> bool:
    """Whether the pattern, in which `*` and `?` are wild, matches some UUID."""
    shape = "00000000-0000-0000-0000-000000000000"
    return fnmatchcase(shape, re.sub(r"[0-9a-f]", "0", pattern.lower()).replace("[", "[[]"))


def _case(result: _Eval) -> Case:
    if result.passed is None:
        outcome, remarks = Outcome.UNGRADED, [_UNGRADED.get(result.reason or "", "the platform gave no known reason")]
    elif result.is_blank:
        outcome, remarks = Outcome.UNGRADED, ["the eval has no message or no expected answer"]
    else:
        outcome = Outcome.PASSED if result.passed else Outcome.FAILED
        remarks = ["partial"] if result.verdict == "partial" else []
        if result.contradicts:
            remarks.append("contradicts the expected answer")
    return Case(
        key=result.eval_id,
        # Not the question, which can be a real customer's message.
        name=result.eval_id,
        unnamed=True,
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
        agent_error=result.reason == "agent_returned_no_reply",
        fingerprint=fingerprint(result.user_message, result.expected),
    )
