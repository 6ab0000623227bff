"""Chatvia's eval API, as its source behaves."""

import re
from dataclasses import dataclass, field
from typing import Any

from gate.simulator.agent import Exchange, SimulatedRun, Simulator, error, timestamp
from gate.simulator.server import Reply, Request

_ROUTE = re.compile(r"/api/v1/agents/([^/]+)(/evals/runs(?:/([0-9a-fA-F-]{36}))?)?")
_OUTPUT_BYTES = 8192


@dataclass
class Chatvia(Simulator):
    permissions: set[str] = field(default_factory=lambda: {"view", "manage"})
    licensed: bool = True
    agent_shared: bool = True
    quota_left: bool = True
    cap: int = 100
    final_status: str = "completed"

    def __call__(self, request: Request) -> Reply:
        route = _ROUTE.fullmatch(request.path)
        if not route:
            return error(404, f"The route {request.path[1:]} could not be found.")
        if not self.authorised(request):
            return error(401, "Unauthenticated.")
        limits = {"all": 300, "start": 6} if request.method == "POST" else {"all": 300}
        states = [(*self.throttle(bucket, limit), limit) for bucket, limit in limits.items()]
        left, _, limit = min(states)
        if wait := max(state[1] for state in states):
            reply = error(429, "Too Many Attempts.")
            reply.headers = {"Retry-After": str(wait), "X-RateLimit-Reset": str(int(self.now()) + wait)}
        else:
            reply = self._refusal(request, route[1], bool(route[2])) or self._answer(request, *route.groups())
        reply.headers |= {"X-RateLimit-Limit": str(limit), "X-RateLimit-Remaining": str(left)}
        return reply

    def _refusal(self, request: Request, agent_id: str, evals: bool) -> Reply | None:
        if not self.licensed:
            return error(403, "The API needs a ChatVia.ai license key.")
        if agent_id not in self.agents:
            return error(404, f"No query results for model [Agent] {agent_id}")
        if not self.agent_shared:
            return error(403, "This action is unauthorized.")
        if evals and ("manage" if request.method == "POST" else "view") not in self.permissions:
            return error(403, "")
        return None

    def _answer(self, request: Request, agent_id: str, evals: str | None, run_id: str | None) -> Reply:
        if request.method != "GET" and (request.method != "POST" or run_id or not evals):
            return error(405, f"The {request.method} method is not simulated for this route.")
        if not evals:
            return Reply(200, {"data": {"id": agent_id, "system_instructions": self.agents[agent_id].instructions}})
        if run_id:
            run = self.find(run_id)
            if not run or run.agent_id != agent_id:
                return error(404, "" if run else f"No query results for model [EvalRun] {run_id}")
            return Reply(200, {"data": self._run(run, self.now(), with_results=True)})
        if request.method == "GET":
            return self._list(agent_id, request)
        if not self.quota_left:
            message = "Your workspace has reached its monthly message limit."
            return Reply(422, {"message": message, "errors": {"run": [message]}})
        run = self.begin(agent_id, lambda cases: cases[: self.cap])
        return Reply(201, {"data": self._run(run, run.began - bool(run.cases))})

    def _list(self, agent_id: str, request: Request) -> Reply:
        runs = [run for run in reversed(self.runs) if run.agent_id == agent_id]
        size = min(max(int(request.query.get("per_page", 25)), 1), 100)
        # A bad cursor silently gives the first page.
        first = next((index + 1 for index, run in enumerate(runs) if run.id == request.query.get("cursor")), 0)
        page = runs[first : first + size]
        cursor = page[-1].id if first + size < len(runs) else None
        return Reply(200, {"data": [self._run(run, self.now()) for run in page], "next_cursor": cursor})

    def _run(self, run: SimulatedRun, now: float, with_results: bool = False) -> dict[str, Any]:
        finished = now >= run.end
        results = [_result(run, index, case) for index, case in run.done(now) if case.result != "lost"]
        # The counters stay 0 until the run is finalised.
        counted = results if finished else []
        passed = sum(result["pass"] for result in counted)
        return {
            "id": run.id,
            "status": self.final_status if finished else "running",
            "total_cases": len(run.cases),
            "passed_count": passed,
            "failed_count": len(counted) - passed,
            "avg_score": round(sum(result["score"] for result in counted) / len(counted), 4) if counted else None,
            "pass_rate": (200 * passed + len(counted)) // (2 * len(counted)) if counted else None,
            "total_tokens": sum(result["tokens"] for result in counted) if counted else None,
            "model_snapshot": "Simulated model",
            "started_at": timestamp(run.began),
            "finished_at": timestamp(run.end) if finished else None,
            "created_at": timestamp(run.began),
            "results": results if with_results else None,
        }


def _result(run: SimulatedRun, index: int, case: Exchange) -> dict[str, Any]:
    passed, outage = case.result == "pass", case.result == "outage"
    output = case.answer.encode(errors="surrogatepass")
    cut = len(output) > _OUTPUT_BYTES
    return {
        "id": f"{run.id[:24]}{index:012x}",
        "case_name": case.name,
        "scorer_type": case.scorer,
        "pass": passed,
        "score": 1 if passed else 0.5 if case.result == "partial" else 0,
        "actual_output": output[:_OUTPUT_BYTES].decode(errors="ignore") if cut else case.answer,
        "actual_output_truncated": cut,
        "sources_used": list(case.sources),
        "tools_called": list(case.tools),
        "judge_rationale": "Judge call failed: the provider answered 503" if outage else case.reason,
        "latency_ms": round(case.seconds * 1000),
        "tokens": 1800 + len(output) // 4,
        "created_at": timestamp(run.began + case.seconds),
    }
