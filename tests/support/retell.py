"""A stand-in for Retell's batch tests.

Assumed: error bodies, the status of an unknown id or version, and the key of a transcript's text.
"""

from dataclasses import dataclass, field

from pydantic.alias_generators import to_camel

from gate.simulator.agent import Simulator, error
from gate.simulator.server import Reply

PROMPT = "private dynamic variable"
_STATUSES = {"pass": "pass", "outage": "error", "lost": "error"}
_ENGINE_ROUTES = {"retell-llm": "get-retell-llm", "conversation-flow": "get-conversation-flow"}
_LONG_AGO = 1_700_000_000_000
_TIMES = {"creation_timestamp": _LONG_AGO, "user_modified_timestamp": _LONG_AGO}


@dataclass
class Retell(Simulator):
    engine_type: str = "retell-llm"
    route: str = "get-agent"
    latest_version: int = 3
    published_version: int | None = 2
    """The newest version that is no draft."""
    tags: dict = field(default_factory=dict)
    """The version of each tag. Any other tag gives the latest."""
    prompts: dict = field(default_factory=dict)
    """The prompt of each version that has not the agent's own instructions."""
    names_engine_version: bool = True
    page_size: int = 1000
    """The most that a page holds, whatever `limit` asks."""
    camel_case: bool = False
    """Whether snapshots are as in recorded batches, and not as in the SDK."""
    has_metrics: bool = True
    rival: str | None = None
    """A prompt that someone else saves right after the next start."""
    rival_restores: bool = False
    """Whether the earlier prompt is then put back at once."""
    modified: dict = field(default_factory=dict)

    def edit(self, agent_id, prompt):
        self.agents[agent_id].instructions = prompt
        self.modified[agent_id] = round(self.now() * 1000)

    def __call__(self, request):
        if not self.authorised(request):
            return error(401, "Invalid API key")
        route, _, name = request.path.removeprefix("/v2").strip("/").partition("/")
        if request.path.startswith("/v2/") != route.startswith("list-"):
            return error(404, "Not found")
        if route == self.route and name in self.agents:
            return self._agent(name, self._version(request.query.get("version", "latest")))
        if route == _ENGINE_ROUTES.get(self.engine_type) and name.removeprefix("engine_") in self.agents:
            return self._content(name.removeprefix("engine_"), int(request.query.get("version", self.latest_version)))
        if route == "list-test-case-definitions" and (agent_id := self._owner(request.query)):
            return self._page(request, [self._definition(agent_id, case) for case in self.agents[agent_id].cases])
        if route == "list-batch-tests" and (agent_id := self._owner(request.query)):
            return self._page(request, [self._batch(run, self.now()) for run in self.runs if run.agent_id == agent_id])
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

    def _version(self, asked):
        named = {**self.tags, "latest_published": self.published_version}
        return int(asked) if asked.isdigit() else named.get(asked, self.latest_version)

    def _prompt(self, agent_id, version):
        return self.prompts.get(version, self.agents[agent_id].instructions)

    def _agent(self, agent_id, version):
        if version is None or version > self.latest_version:
            return error(404, "Not found")
        agent = {
            "agent_id": agent_id,
            "version": version,
            "is_published": self.published_version is not None and version <= self.published_version,
            "assigned_tags": [tag for tag, tagged in self.tags.items() if tagged == version],
            "response_engine": self._engine(agent_id, version if self.names_engine_version else None),
            "voice_id": "v",
            "last_modification_timestamp": _LONG_AGO,
        }
        return Reply(200, agent)

    def _content(self, agent_id, version):
        content = {
            self._id_field: f"engine_{agent_id}",
            "version": version,
            "general_prompt" if self.engine_type == "retell-llm" else "global_prompt": self._prompt(agent_id, version),
            "last_modification_timestamp": self.modified.get(agent_id, _LONG_AGO),
        }
        return Reply(200, content)

    def _start(self, body):
        agent_id, wanted = self._owner(body.get("response_engine", {})), body.get("test_case_definition_ids")
        if not agent_id or not wanted or len(body) != 2:
            return error(400, "Invalid request")
        prompt = self._prompt(agent_id, body["response_engine"].get("version", self.latest_version))
        run = self.begin(agent_id, lambda cases: [case for case in cases if case.id in wanted], instructions=prompt)
        run.engine = body["response_engine"]
        if self.rival is not None:
            self.edit(agent_id, prompt if self.rival_restores else self.rival)
            self.rival = None
        return Reply(201, self._batch(run, run.began - 1))

    def _batch(self, run, now):
        statuses = [job["status"] for job in self._jobs(run, now)]
        return {
            "test_case_batch_job_id": run.id,
            "status": "complete" if now >= run.end else "in_progress",
            "response_engine": run.engine,
            **{f"{status}_count": statuses.count(status) for status in ("pass", "fail", "error")},
            "total_count": len(statuses),
            "creation_timestamp": round(run.began * 1000),
            "user_modified_timestamp": round(max(run.began, min(now, run.end)) * 1000),
        }

    def _jobs(self, run, now):
        done = dict(run.done(now))
        return [
            {
                "test_case_job_id": f"job_{index}",
                "test_case_definition_id": case.id,
                "status": _STATUSES.get(case.result, "fail") if index in done else "pending",
                "result_explanation": case.reason if index in done else None,
                "test_case_definition_snapshot": self._snapshot(run.agent_id, case),
                "transcript_snapshot": _transcript(case) if index in done else None,
                **_TIMES,
            }
            for index, case in enumerate(run.cases)
        ]

    def _snapshot(self, agent_id, case):
        definition = self._definition(agent_id, case)
        return {to_camel(key): value for key, value in definition.items()} if self.camel_case else definition

    def _definition(self, agent_id, case):
        return {
            "test_case_definition_id": case.id,
            "name": case.name,
            "type": "simulation",
            "response_engine": self._engine(agent_id, self.latest_version),
            "user_prompt": case.question,
            "metrics": [case.expected] if self.has_metrics else [],
            "dynamic_variables": {"note": PROMPT},
            "tool_mocks": [],
            "llm_model": "gpt-4.1-mini",
            **_TIMES,
        }

    def _page(self, request, items):
        key = request.query.get("pagination_key", "at_0")
        limit = int(request.query.get("limit", 50))
        if not key.startswith("at_") or not 1 <= limit <= 1000:
            return error(400, "Invalid pagination_key or limit")
        first = int(key[3:])
        end = first + min(limit, self.page_size)
        more = {"pagination_key": f"at_{end}"} if end < len(items) else {}
        return Reply(200, {"items": items[first:end], "has_more": bool(more), **more})


def _transcript(case):
    turns = [("user", case.question), ("tool_call_result", PROMPT), ("agent", case.answer)]
    return {"transcript": [{"role": role, "content": content} for role, content in turns]}
