"""Chatvia's eval API, as its source behaves."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from gate.simulator.agent import Exchange, SimulatedRun, Simulator, error, timestamp
from gate.simulator.server import Reply, Request

_ROUTE = re.compile(r"/api/v1/agents/([^/]+)(/evals/runs(?:/([0-9a-fA-F-]{36}))?)?")
_OUTPUT_BYTES = 8192
_MAX_INSTRUCTIONS = 10_000
_TRIMMED = " \t\n\r\v\0\u00a0\u00ad\u200b\u200e\u200f\u2060\u2800\u3164\ufeff"
_AUTO_RUN_SECONDS = 600
_LONG_AGO = 1_700_000_000


@dataclass
class Row:
    """What the server stores of an agent, beside its script."""

    instructions: str | None
    """As last seen, so that a change to the script counts as an edit."""
    prompt_id: str | None = None
    """The library prompt that the agent's instructions come from."""
    metadata: dict[str, Any] = field(default_factory=dict)
    updated_at: float = _LONG_AGO
    auto_run_at: float | None = None


@dataclass
class Chatvia(Simulator):
    permissions: set[str] = field(default_factory=lambda: {"view", "manage", "setup"})
    licensed: bool = True
    agent_shared: bool = True
    quota_left: bool = True
    cap: int = 100
    final_status: str = "completed"
    outage: str = "Judge call failed: the provider answered 503"
    """The rationale of a case that meets an outage."""
    unshared: set[str] = field(default_factory=set)
    """Agents to which the key's user has no access."""
    library: dict[str, str] = field(default_factory=dict)
    """The library's prompts by id."""
    models: dict[str, str] = field(default_factory=dict)
    """The model of each agent that has not the usual one."""
    ignores_writes: bool = False
    auto_run: bool = False
    """Whether an edit queues a run. That an edit through the API does so is assumed."""
    auto_runs: list[SimulatedRun] = field(default_factory=list)
    """Those of `runs` that an edit queued."""
    rival: str | None = None
    """Instructions that someone else writes right after the next start."""
    rival_restores: bool = False
    """Whether the earlier instructions are then put back, just before the run is first seen finished."""
    _rows: dict[str, Row] = field(default_factory=dict)
    _restore: tuple[SimulatedRun, str | None] | None = None

    def row(self, agent_id: str) -> Row:
        return self._rows.setdefault(agent_id, Row(self.agents[agent_id].instructions))

    def edit(self, agent_id: str, instructions: str | None, prompt_id: str | None = None) -> None:
        """Change an agent's instructions, as any of its users can."""
        row = self.row(agent_id)
        self.agents[agent_id].instructions = instructions
        if (row.instructions, row.prompt_id) == (instructions, prompt_id):
            return
        row.instructions, row.prompt_id, row.updated_at = instructions, prompt_id, self.now()
        if self.auto_run:
            row.auto_run_at = self.now() + _AUTO_RUN_SECONDS
        for run in self.runs:
            if run.agent_id == agent_id:
                self._rescript(run)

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
        if not self.agent_shared or agent_id in self.unshared:
            return error(403, "This action is unauthorized.")
        needed = {"POST": "manage", "PATCH": "setup"}.get(request.method, "view" if evals else None)
        if needed and needed not in self.permissions:
            return error(403, "")
        return None

    def _answer(self, request: Request, agent_id: str, evals: str | None, run_id: str | None) -> Reply:
        self._catch_up(agent_id)
        if request.method == "PATCH" and not evals:
            return self._update(agent_id, request.json or {})
        if request.method != "GET" and (request.method != "POST" or run_id or not evals):
            return error(405, f"The {request.method} method is not simulated for this route.")
        if not evals:
            return self._agent(agent_id)
        if run_id:
            run = self.find(run_id)
            if not run or run.agent_id != agent_id:
                return error(404, "" if run else f"No query results for model [EvalRun] {run_id}")
            return Reply(200, {"data": self._run(run, self.now(), with_results=True)})
        if request.method == "GET":
            return self._list(agent_id, request)
        return self._start(agent_id)

    def _start(self, agent_id: str) -> Reply:
        if not self.quota_left:
            return _invalid("run", "Your workspace has reached its monthly message limit.")
        run = self._begin_capped(agent_id)
        if self.rival is not None:
            self._restore = (run, run.instructions) if self.rival_restores else None
            self.edit(agent_id, self.rival)
            self.rival = None
        return Reply(201, {"data": self._run(run, run.began - bool(run.cases))})

    def _begin_capped(self, agent_id: str) -> SimulatedRun:
        return self.begin(agent_id, lambda cases: cases[: self.cap])

    def _catch_up(self, agent_id: str) -> None:
        """Do what has become due since the last request."""
        row, instructions = self.row(agent_id), self.agents[agent_id].instructions
        if instructions != row.instructions:
            self.edit(agent_id, instructions)
        if self._restore and self.now() >= self._restore[0].end:
            (run, earlier), self._restore = self._restore, None
            self.edit(run.agent_id, earlier)
        if row.auto_run_at is not None and self.now() >= row.auto_run_at:
            row.auto_run_at = None
            self.auto_runs.append(self._begin_capped(agent_id))

    def _rescript(self, run: SimulatedRun) -> None:
        """Each case reads the instructions afresh, so those that have not begun meet the new ones."""
        agent = self.agents[run.agent_id]
        if not agent.behaviour or self.now() >= run.end:
            return
        anew = {case.name: case for case in agent.behaviour(agent.instructions)}
        cases = list(run.cases)
        for end, index in run.ends:
            case = cases[index]
            if end - case.seconds > self.now():
                cases[index] = replace(anew.get(case.name, case), seconds=case.seconds)
        run.cases = cases

    def _agent(self, agent_id: str) -> Reply:
        row = self.row(agent_id)
        agent: dict[str, Any] = {
            "id": agent_id,
            "name": self.agents[agent_id].name,
            "system_instructions": None if row.prompt_id else row.instructions,
            "prompt_id": row.prompt_id,
            "metadata": row.metadata or [],
            "updated_at": timestamp(row.updated_at),
        }
        return Reply(200, {"data": agent})

    def _update(self, agent_id: str, body: dict[str, Any]) -> Reply:
        self.writes.append(agent_id)
        text, prompt_id = (body.get("system_instructions") or "").strip(_TRIMMED), body.get("prompt_id")
        if len(text) > _MAX_INSTRUCTIONS:
            return _invalid("system_instructions", "The system instructions are too long.")
        if prompt_id and (text or prompt_id not in self.library):
            return _invalid("prompt_id", "The selected prompt id is invalid.")
        if self.ignores_writes:
            return self._agent(agent_id)
        if prompt_id:
            self.edit(agent_id, self.library[prompt_id], prompt_id)
        elif "system_instructions" in body:
            self.edit(agent_id, text or None)
        row, agent = self.row(agent_id), self.agents[agent_id]
        row.metadata, agent.name = body.get("metadata", row.metadata), body.get("name", agent.name)
        return self._agent(agent_id)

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
        results = [_result(run, index, case, self.outage) for index, case in run.done(now) if case.result != "lost"]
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
            "model_snapshot": self.models.get(run.agent_id, "Simulated model"),
            "started_at": timestamp(run.began),
            "finished_at": timestamp(run.end) if finished else None,
            "created_at": timestamp(run.began),
            "results": results if with_results else None,
        }


def _invalid(field_name: str, message: str) -> Reply:
    return Reply(422, {"message": message, "errors": {field_name: [message]}})


def _result(run: SimulatedRun, index: int, case: Exchange, outage: str) -> dict[str, Any]:
    output = case.answer.encode(errors="surrogatepass")
    cut = len(output) > _OUTPUT_BYTES
    return {
        "id": f"{run.id[:24]}{index:012x}",
        "case_name": case.name,
        "scorer_type": case.scorer,
        "pass": case.result == "pass",
        "score": {"pass": 1, "partial": 0.5}.get(case.result, 0),
        "actual_output": output[:_OUTPUT_BYTES].decode(errors="ignore") if cut else case.answer,
        "actual_output_truncated": cut,
        "sources_used": list(case.sources),
        "tools_called": list(case.tools),
        "judge_rationale": outage if case.result == "outage" else case.reason,
        "latency_ms": round(case.seconds * 1000),
        "tokens": 1800 + len(output) // 4,
        "created_at": timestamp(run.began + case.seconds),
    }
