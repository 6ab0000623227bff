"""A stand-in for Retell's batch tests. Error bodies, the page size and the status of an unknown id are assumed."""

from dataclasses import dataclass

from gate.simulator.agent import Simulator, error
from gate.simulator.server import Reply

PROMPT = "private dynamic variable"
_STATUSES = {"pass": "pass", "outage": "error", "lost": "error"}
_TIMES = {"creation_timestamp": 1798884000000, "user_modified_timestamp": 1798884060000}


@dataclass
class Retell(Simulator):
    engine_type: str = "retell-llm"
    route: str = "get-agent"
    latest_version: int = 3
    page_size: int = 8

    def __call__(self, request):
        if not self.authorised(request):
            return error(401, "Invalid API key")
        route, _, name = request.path.removeprefix("/v2").strip("/").partition("/")
        if request.path.startswith("/v2/") != route.startswith("list-"):
            return error(404, "Not found")
        if route == self.route and name in self.agents:
            return self._agent(name, int(request.query.get("version", self.latest_version)))
        if route == "list-test-case-definitions" and (agent_id := self._owner(request.query)):
            return self._page(request, [self._definition(agent_id, case) for case in self.agents[agent_id].cases])
        if route == "create-batch-test" and request.method == "POST":
            return self._start(request.json)
        if route == "get-batch-test" and (run := self.find(name)):
            return Reply(200, self._batch(run, self.now()))
        if route == "list-test-runs" and (run := self.find(name)):
            return self._page(request, self._jobs(run, self.now()))
        return error(404, "Not found")

    @property
    def _id_field(self):
        return "llm_id" if self.engine_type == "retell-llm" else "conversation_flow_id"

    def _engine(self, agent_id, version):
        if self.engine_type == "custom-llm":
            return {"type": "custom-llm", "llm_websocket_url": "wss://llm.example"}
        return {"type": self.engine_type, self._id_field: f"engine_{agent_id}", "version": version}

    def _owner(self, engine):
        agent_id = engine.get(self._id_field, "").removeprefix("engine_")
        return agent_id if engine.get("type") == self.engine_type and agent_id in self.agents else None

    def _agent(self, agent_id, version):
        if version > self.latest_version:
            return error(404, "Not found")
        agent = {"agent_id": agent_id, "version": version, "voice_id": "v", "last_modification_timestamp": 1}
        return Reply(200, {**agent, "response_engine": self._engine(agent_id, version)})

    def _start(self, body):
        agent_id, wanted = self._owner(body.get("response_engine", {})), body.get("test_case_definition_ids")
        if not agent_id or not wanted or len(body) != 2:
            return error(400, "Invalid request")
        run = self.begin(agent_id, lambda cases: [case for case in cases if case.id in wanted])
        run.engine = body["response_engine"]
        return Reply(201, self._batch(run, run.began - 1))

    def _batch(self, run, now):
        statuses = [job["status"] for job in self._jobs(run, now)]
        return {
            "test_case_batch_job_id": run.id,
            "status": "complete" if now >= run.end else "in_progress",
            "response_engine": run.engine,
            **{f"{status}_count": statuses.count(status) for status in ("pass", "fail", "error")},
            "total_count": len(statuses),
            **_TIMES,
        }

    def _jobs(self, run, now):
        done = dict(run.done(now))
        return [
            {
                "test_case_job_id": f"job_{index}",
                "test_case_definition_id": case.id,
                "status": _STATUSES.get(case.result, "fail") if index in done else "pending",
                "result_explanation": case.reason if index in done else None,
                "test_case_definition_snapshot": self._definition(run.agent_id, case),
                **_TIMES,
            }
            for index, case in enumerate(run.cases)
        ]

    def _definition(self, agent_id, case):
        return {
            "test_case_definition_id": case.id,
            "name": case.name,
            "type": "simulation",
            "response_engine": self._engine(agent_id, self.latest_version),
            "user_prompt": case.question,
            "metrics": [case.expected],
            "dynamic_variables": {"note": PROMPT},
            "tool_mocks": [],
            "llm_model": "gpt-4.1-mini",
            **_TIMES,
        }

    def _page(self, request, items):
        key = request.query.get("pagination_key", "at_0")
        if not key.startswith("at_"):
            return error(400, "Invalid pagination_key")
        first = int(key[3:])
        end = first + self.page_size
        more = {"pagination_key": f"at_{end}"} if end < len(items) else {}
        return Reply(200, {"items": items[first:end], "has_more": bool(more), **more})
