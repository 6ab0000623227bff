"""A stand-in for ElevenLabs' agent tests.

Assumed: the wording of errors, that tests have turn metrics, that a folder listing shows folders only when asked,
that a folder's id is refused in a run, and that a lack of credits and a timeout have the result `failure` and no
summary.
"""

import re
from dataclasses import dataclass, field

from gate.simulator.agent import Simulator
from gate.simulator.server import Reply

EMAIL = "runner@private.example"
SECRET = "whsec-live-0c7e51d2"
"""A header of the live agent's configuration."""
OUTAGES = {
    "unknown": ("unknown", None, []),
    "internal-error": ("failure", "Unexpected error occurred", ["Simulation did not complete successfully"]),
    "no-credits": ("failure", "", ["Insufficient credits to run this test"]),
    "timeout": ("failure", "", ["Timed out after 300 seconds"]),
}
"""The result, summary and messages of each way in which the platform can fail a test by its own fault."""
REFUSALS = ("quota_exceeded", "missing_permissions")
_GRADES = {"pass": ("passed", "success"), "lost": ("cancelled", None)}
_START_FIELDS = {"tests", "branch_id", "repeat_count", "agent_config_override"}


def _error(code, message, **detail):
    return Reply(code, {"detail": {"message": message, **detail}})


def _invalid(place, value):
    """Like the real one, it echoes what it refuses."""
    error = {"loc": ["body", *place], "msg": f"Invalid value: {value}", "type": "value_error", "input": value}
    return Reply(422, {"detail": [error]})


def _prompt_settings(override):
    return override.get("conversation_config", {}).get("agent", {}).get("prompt", {})


def _refuse_override(override):
    required = {"conversation_config", "platform_settings"}
    if not required <= override.keys() <= {*required, "workflow"} or None in override.values():
        return _invalid(["agent_config_override"], override)
    prompt = _prompt_settings(override)
    place = ["agent_config_override", "conversation_config", "agent", "prompt"]
    if {"tools", "tool_ids"} <= prompt.keys():
        return _invalid([*place, "tools"], prompt)
    if not isinstance(prompt.get("temperature", 0), int | float):
        return _invalid([*place, "temperature"], prompt)
    return None


@dataclass
class ElevenLabs(Simulator):
    branches: dict = field(default_factory=lambda: {"agtbrch_main": "Main", "agtbrch_pr7": "pr-7"})
    nodes: dict = field(default_factory=dict)
    """Workflow node by case name."""
    listing_seconds: float = 0
    """How long a new invocation lists no test runs, and then as long again only its first."""
    folders: dict = field(default_factory=dict)
    """What each folder holds, by its id: names of cases and ids of folders. The outermost folders are attached."""
    detached: set = field(default_factory=set)
    """The names of cases that exist, but are not attached to the agent."""
    page_size: int = 100
    outage: str = "unknown"
    """Which of OUTAGES a case with the result `outage` meets."""
    refusal: str | None = None
    """Which of REFUSALS answers a start, with a 401."""
    draft: str | None = None
    """The prompt of a saved draft, which runs unless an override replaces it."""
    ignores_override: bool = False
    """Whether a run tests the live agent whatever is sent."""
    publishes_after: int | None = None
    """After how many starts someone publishes a new version."""
    earlier_prompts: list = field(default_factory=list)
    """The prompt of each version before the current one."""
    settings: dict = field(default_factory=dict)
    """Top-level fields of the agent, beside or in place of the usual ones."""
    cancelled: dict = field(default_factory=dict)

    @property
    def version(self):
        return f"agtvrsn_{len(self.earlier_prompts) + 1}"

    def publish(self, agent, instructions):
        self.earlier_prompts.append(agent.instructions)
        agent.instructions = instructions

    def __call__(self, request):
        if request.headers.get("xi-api-key") != self.key:
            return _error(401, "Invalid API key", status="invalid_api_key")
        if request.path == "/v1/convai/agent-testing":
            return self._folder(request.query)
        if request.path == "/v1/convai/test-invocations":
            runs = [run for run in reversed(self.runs) if run.agent_id == request.query["agent_id"]]
            return Reply(200, {"results": [self._summary(run) for run in runs], "has_more": False})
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
        if request.method == "PATCH":
            self.writes.append(route[1])
            return Reply(200, {})
        answer = {("GET", None): self._agent, ("GET", "/branches"): self._branches, ("POST", "/run-tests"): self._start}
        return answer[request.method, route[2]](request, route[1])

    def _test(self, case):
        return {"test_id": case.id, "workflow_node_id": self.nodes.get(case.name)}

    def _attached(self, agent):
        held = {entry for entries in self.folders.values() for entry in entries}
        folders = [{"test_id": key, "workflow_node_id": self.nodes.get(key)} for key in self.folders if key not in held]
        return [self._test(case) for case in agent.cases if case.name not in held | self.detached] + folders

    def _agent(self, request, agent_id):
        prompts = [*self.earlier_prompts, self.agents[agent_id].instructions]
        versions = {f"agtvrsn_{number}": prompt for number, prompt in enumerate(prompts, 1)}
        version = request.query.get("version_id", self.version)
        if version not in versions:
            return _error(404, "Version not found")
        tests = self._attached(self.agents[agent_id])
        prompt = {
            "prompt": versions[version],
            "llm": "custom-llm",
            "custom_llm": {"url": "https://llm.example/v1", "request_headers": {"X-Key": SECRET}},
            "tool_ids": ["tool_orders"],
            "tools": [{"type": "client", "name": "orders", "description": "Finds an order"}],
        }
        agent = {
            "agent_id": agent_id,
            "name": "Support",
            "conversation_config": {"agent": {"first_message": "Hello", "language": "en", "prompt": prompt}},
            "metadata": {"created_at_unix_secs": 1, "updated_at_unix_secs": 1},
            "branch_id": request.query.get("branch_id", "agtbrch_main"),
            "version_id": version,
            "platform_settings": {"testing": {"attached_tests": tests} if tests else None},
        }
        return Reply(200, agent | self.settings)

    def _folder(self, query):
        if query["parent_folder_id"] not in self.folders:
            return _error(404, "Folder not found")
        ids = {case.name: case.id for agent in self.agents.values() for case in agent.cases}
        times = {"created_at_unix_secs": 1, "last_updated_at_unix_secs": 1}
        entries = [
            {"id": ids.get(name, name), "name": name, "type": "llm" if name in ids else "folder", **times}
            for name in self.folders[query["parent_folder_id"]]
        ]
        listed = [entry for entry in entries if entry["type"] == query.get("types", "llm")]
        start = int(query.get("cursor", 0))
        end = start + min(int(query.get("page_size", 30)), self.page_size)
        more = end < len(listed)
        return Reply(200, {"tests": listed[start:end], "has_more": more, "next_cursor": str(end) if more else None})

    def _branches(self, request, agent_id):
        size, page = int(request.query.get("limit", 100)), int(request.query.get("page", 1))
        common = {"agent_id": agent_id, "description": "", "created_at": 1, "last_committed_at": 1}
        listed = [{"id": key, "name": name, "is_archived": False, **common} for key, name in self.branches.items()]
        return Reply(200, {"results": listed[(page - 1) * size : page * size], "meta": {"total": len(listed)}})

    def _refuse_start(self, body):
        tests = body.get("tests") or []
        wrong = [test for test in tests if set(test) - {"test_id", "workflow_node_id"} or "tfld_" in test["test_id"]]
        if self.refusal:
            return _error(401, "This request cannot be served", status=self.refusal)
        if not tests or wrong or set(body) - _START_FIELDS:
            return _invalid(["tests"], tests)
        if not 1 <= body.get("repeat_count", 1) <= 50:
            return _invalid(["repeat_count"], body["repeat_count"])
        return _refuse_override(body["agent_config_override"]) if "agent_config_override" in body else None

    def _start(self, request, agent_id):
        body = request.json
        if refusal := self._refuse_start(body):
            return refusal
        if self.publishes_after == len(self.runs):
            self.publish(self.agents[agent_id], "A prompt that someone else published.")
        override = {} if self.ignores_override else body.get("agent_config_override", {})
        nodes = {test["test_id"]: test.get("workflow_node_id") for test in body["tests"]}
        run = self.begin(
            agent_id,
            lambda cases: [case for case in cases if case.id in nodes],
            instructions=_prompt_settings(override).get("prompt", self.draft),
            repeats=body.get("repeat_count", 1),
        )
        run.asked, run.nodes, run.branch_id = body, nodes, body.get("branch_id", "agtbrch_main")
        run.proof = {"version_id": self.version, "ran_against_draft": bool(override or self.draft)}
        return Reply(200, self._invocation(run, run.began - 1))

    def _summary(self, run):
        invocation = self._invocation(run, self.now())
        statuses = [test["status"] for test in invocation.pop("test_runs")]
        counts = {f"{status}_count": statuses.count(status) for status in ("passed", "failed", "pending", "cancelled")}
        return invocation | counts | {"test_run_count": len(statuses), "title": "Tests", "created_at_unix_secs": 1}

    def _invocation(self, run, now):
        done = dict(run.done(now))
        tests = [self._test_run(run, index, case, index in done) for index, case in enumerate(run.cases)]
        age = self.now() - run.began
        return {
            "id": run.id,
            "agent_id": run.agent_id,
            "branch_id": run.branch_id,
            **run.proof,
            "repeat_count": run.asked.get("repeat_count", 1),
            "cancelled": run.id in self.cancelled,
            "test_runs": tests if age >= 2 * self.listing_seconds else tests[: age >= self.listing_seconds],
        }

    def _test_run(self, run, index, case, done):
        status, result = _GRADES.get(case.result, ("failed", "failure"))
        summary, messages = case.reason, []
        if case.result == "outage":
            result, fixed_summary, messages = OUTAGES[self.outage]
            summary = case.reason if fixed_summary is None else fixed_summary
        if not done:
            status, result = "cancelled" if run.id in self.cancelled else "pending", None
        asked = {"role": "user", "time_in_call_secs": 0, "message": case.question}
        metrics = {"metrics": {"convai_llm_service_ttfb": {"elapsed_time": case.seconds}}}
        answer = {"role": "agent", "time_in_call_secs": 0, "message": case.answer, "conversation_turn_metrics": metrics}
        usage = {
            "input": {"tokens": 1500},
            "input_cache_read": {"tokens": 300},
            "output_total": {"tokens": len(case.answer) // 4},
        }
        return {
            "test_run_id": f"trun_{index}",
            "test_invocation_id": run.id,
            "agent_id": run.agent_id,
            **run.proof,
            "test_id": case.id,
            "workflow_node_id": run.nodes[case.id],
            "test_name": case.name,
            "status": status,
            "condition_result": result and {"result": result, "rationale": {"summary": summary, "messages": messages}},
            "agent_responses": result and [answer],
            "charging": result and {"llm_usage": {"initiated_generation": {"model_usage": {"custom-llm": usage}}}},
            "test_info": {"type": "llm", "chat_history": [asked], "success_condition": case.expected},
            "metadata": {"workspace_id": "w_1", "test_name": case.name, "ran_by_user_email": EMAIL},
        }
