"""A stand-in for ElevenLabs' agent tests. Error bodies other than the 422 are assumed."""

import re
from dataclasses import dataclass, field

from gate.simulator.agent import Simulator
from gate.simulator.server import Reply

EMAIL = "runner@private.example"
_GRADES = {"pass": ("passed", "success"), "outage": ("failed", "unknown"), "lost": ("cancelled", None)}


def _error(status, message):
    return Reply(status, {"detail": {"message": message}})


@dataclass
class ElevenLabs(Simulator):
    branches: dict = field(default_factory=lambda: {"agtbrch_main": "Main", "agtbrch_pr7": "pr-7"})
    nodes: dict = field(default_factory=dict)
    """Workflow node by case name."""
    listing_seconds: float = 0
    """How long a new invocation lists no test runs, and then as long again only its first."""
    cancelled: dict = field(default_factory=dict)

    def __call__(self, request):
        if request.headers.get("xi-api-key") != self.key:
            return _error(401, "Invalid API key")
        if route := re.fullmatch(r"/v1/convai/test-invocations/([^/]+)(/cancel)?", request.path):
            run = self.find(route[1])
            if not run or (request.method == "POST") != bool(route[2]):
                return _error(404, "Invocation not found")
            if route[2]:
                self.cancelled[run.id] = self.now()
            return Reply(200, {} if route[2] else self._invocation(run, self.cancelled.get(run.id, self.now())))
        route = re.fullmatch(r"/v1/convai/agents/([^/]+)(/branches|/run-tests)?", request.path)
        if not route or route[1] not in self.agents:
            return _error(404, "Agent not found")
        answer = {("GET", None): self._agent, ("GET", "/branches"): self._branches, ("POST", "/run-tests"): self._start}
        return answer[request.method, route[2]](request, route[1])

    def _test(self, case):
        return {"test_id": case.id, "workflow_node_id": self.nodes.get(case.name)}

    def _agent(self, request, agent_id):
        tests = [self._test(case) for case in self.agents[agent_id].cases]
        agent = {
            "agent_id": agent_id,
            "name": "Support",
            "conversation_config": {},
            "metadata": {"created_at_unix_secs": 1, "updated_at_unix_secs": 1},
            "branch_id": request.query.get("branch_id", "agtbrch_main"),
            "platform_settings": {"testing": {"attached_tests": tests} if tests else None},
        }
        return Reply(200, agent)

    def _branches(self, request, agent_id):
        size, page = int(request.query.get("limit", 100)), int(request.query.get("page", 1))
        common = {"agent_id": agent_id, "description": "", "created_at": 1, "last_committed_at": 1}
        listed = [{"id": key, "name": name, "is_archived": False, **common} for key, name in self.branches.items()]
        return Reply(200, {"results": listed[(page - 1) * size : page * size], "meta": {"total": len(listed)}})

    def _start(self, request, agent_id):
        body = request.json
        tests = body.get("tests") or []
        if (
            not tests
            or set(body) - {"tests", "branch_id"}
            or any(set(t) - {"test_id", "workflow_node_id"} for t in tests)
        ):
            return Reply(422, {"detail": [{"loc": ["body", "tests"], "msg": "Invalid", "type": "value_error"}]})
        wanted = {(test["test_id"], test.get("workflow_node_id")) for test in tests}
        run = self.begin(agent_id, lambda cases: [c for c in cases if tuple(self._test(c).values()) in wanted])
        run.branch_id = body.get("branch_id", "agtbrch_main")
        return Reply(200, self._invocation(run, run.began - 1))

    def _invocation(self, run, now):
        done = dict(run.done(now))
        tests = [self._test_run(run, index, case, index in done) for index, case in enumerate(run.cases)]
        age = self.now() - run.began
        return {
            "id": run.id,
            "agent_id": run.agent_id,
            "branch_id": run.branch_id,
            "repeat_count": 1,
            "cancelled": run.id in self.cancelled,
            "test_runs": tests if age >= 2 * self.listing_seconds else tests[: age >= self.listing_seconds],
        }

    def _test_run(self, run, index, case, done):
        status, result = _GRADES.get(case.result, ("failed", "failure"))
        if not done:
            status, result = "cancelled" if run.id in self.cancelled else "pending", None
        asked = {"role": "user", "time_in_call_secs": 0, "message": case.question}
        return {
            "test_run_id": f"trun_{index}",
            "test_invocation_id": run.id,
            "agent_id": run.agent_id,
            **self._test(case),
            "test_name": case.name,
            "status": status,
            "condition_result": result and {"result": result, "rationale": {"summary": case.reason, "messages": []}},
            "agent_responses": result and [{"role": "agent", "time_in_call_secs": 0, "message": case.answer}],
            "test_info": {"type": "llm", "chat_history": [asked], "success_condition": case.expected},
            "metadata": {"workspace_id": "w_1", "test_name": case.name, "ran_by_user_email": EMAIL},
        }
