"""ResponseCX's suite call, by its documented field rules. Error bodies and Retry-After are assumed."""

import re
from dataclasses import dataclass
from typing import Any

from gate.simulator.agent import Exchange, Simulator, error
from gate.simulator.server import Reply, Request


@dataclass
class ResponseCX(Simulator):
    has_scope: bool = True
    outage: str = "judge_unavailable"
    error_text: str = "The eval could not be run."
    """What is said of an eval that failed to run. It may quote a customer."""
    has_expected: bool = True
    """Whether evals have an expected answer. That one without is graded all the same is assumed."""

    def __call__(self, request: Request) -> Reply:
        route = re.fullmatch(r"/api/v1/agents/([^/]+)/evals/run", request.path)
        if not self.authorised(request):
            return error(401, "Invalid API key")
        if wait := self.throttle("run", 30)[1]:
            return Reply(429, {"message": "Rate limit exceeded"}, {"Retry-After": str(wait)})
        if not self.has_scope:
            return error(403, "Missing scope responses:write")
        if request.method != "POST" or not route or route[1] not in self.agents:
            return error(404, "Not found")
        body = request.json or {}
        limit, status = body.get("limit", 10), body.get("status")
        if not isinstance(limit, int) or not 1 <= limit <= 20:
            return Reply(400, {"issues": [{"path": ["limit"], "message": "limit must be from 1 to 20"}]})
        return Reply(200, self._run(route[1], limit, status))

    def _run(self, agent_id: str, limit: int, status: str | None) -> dict[str, Any]:
        def matching(cases: Any) -> list[Exchange]:
            return [case for case in cases if status in (None, case.status)]

        has_more = len(matching(self.agents[agent_id].cases)) > limit
        run = self.begin(agent_id, lambda cases: matching(cases)[:limit])
        self.sleep(sum(case.seconds for case in run.cases))
        runs = [self._eval(agent_id, case) for case in run.cases]
        grades = [each["passed"] for each in runs]
        return {
            "object": "eval.run_summary",
            "agent_id": agent_id,
            "total": len(runs),
            "passed": grades.count(True),
            "failed": grades.count(False),
            "ungraded": grades.count(None),
            "has_more": has_more,
            **({"note": f"Only the first {limit} evals were run."} if has_more else {}),
            "runs": runs,
        }

    def _eval(self, agent_id: str, case: Exchange) -> dict[str, Any]:
        ungraded = {"object": "eval.run", "eval_id": case.id, "agent_id": agent_id, "passed": None, "graded": False}
        if case.result == "lost" or (case.result == "outage" and self.outage == "run_failed"):
            return {**ungraded, "reason": "run_failed", "error": self.error_text}
        replayed = {
            **ungraded,
            "user_message": case.question,
            "expected": case.expected if self.has_expected else "",
            "actual": None if (case.result, self.outage) == ("outage", "agent_returned_no_reply") else case.answer,
            "duration_ms": round(case.seconds * 1000),
        }
        if case.result == "outage":
            return {**replayed, "reason": self.outage}
        return {
            **replayed,
            "passed": case.result == "pass",
            "graded": True,
            "verdict": case.result,
            "equivalence": {"pass": 5, "partial": 2.5, "fail": 0.5}[case.result],
            "contradicts": case.result == "fail",
            "omits": list(case.omits),
            "differences": None,
            "explanation": case.reason,
        }
