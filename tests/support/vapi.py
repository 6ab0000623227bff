"""A stand-in for Vapi's simulations, with the traps that Vapi's own client guards against.

Assumed: the wording of errors, that text runs have latency metrics, that a stored agent's snapshot is the agent as
GET returns it, and that an item which could not run may come with or without results.
"""

import re
from dataclasses import dataclass, field

from gate.simulator.agent import Simulator, error
from gate.simulator.server import Reply

SUITE = "suite_1"
PROMPT = "private system prompt"
"""Private text in a header of the live assistant, and so in every snapshot."""
TOOL = "0b1f6a52-7c1e-4d7e-9a55-3f0c2b8e6d14"
OUTAGES = ("check-error", "not-run", "not-run-with-results", "no-required-check")
_ADDED = {"modelDeprecations", "isDeleted", "analyticsMetadata", "_platformDefault", "isServerUrlSecretSet"}
_READ_ONLY = {"id", "orgId", "createdAt", "updatedAt", "latestVersion", *_ADDED}
_AT = "2027-01-02T10:00:00Z"
_TIMES = {"orgId": "org_1", "createdAt": _AT, "updatedAt": _AT}


@dataclass
class Vapi(Simulator):
    """A `lost` case is one whose only required check was skipped."""

    target_type: str = "assistant"
    bare_pages: bool = False
    page_size: int = 1000
    overlap: bool = False
    """Whether every other reading repeats one item on its second page, in place of another."""
    trailing_seconds: float = 0
    credit: bool = True
    outage: str = "check-error"
    """Which of OUTAGES a case with the result `outage` meets."""
    ignores_inline: bool = False
    """Whether a run echoes an inline target, but tests the stored agent."""
    publishes_after: int | None = None
    """After how many starts someone publishes a new version."""
    version: int = 1
    settings: dict = field(default_factory=dict)
    """Top-level fields of the stored agent, in place of the usual ones."""
    overrides: dict = field(default_factory=dict)
    """The `targetOverrides` of a case's scenario, by the case's name."""
    snapshots_overrides: bool = False
    """Whether an item's snapshot of the agent holds those overrides. What Vapi does was not found."""
    cancelled: dict = field(default_factory=dict)
    _readings: int = 0

    def __call__(self, request):
        if not self.authorised(request):
            return error(401, "Invalid Key.")
        if request.path == f"/eval/simulation/suite/{SUITE}":
            return self._suite()
        if route := re.fullmatch(rf"/{self.target_type}/([^/]+)", request.path):
            if request.method != "GET":
                self.writes.append(route[1])
            return Reply(200, self._stored(route[1])) if route[1] in self.agents else error(404, "Not Found")
        if request.path == "/eval/simulation/run" and request.method == "POST":
            return self._start(request.json)
        if request.path == "/eval/simulation/run":
            ended = [self._run(run) for run in reversed(self.runs) if self._ended(run)]
            wanted = request.query["targetId"]
            return self._page(request, [run for run in ended if run["target"].get(f"{self.target_type}Id") == wanted])
        route = re.fullmatch(r"/eval/simulation/run/([^/]+)(/item)?", request.path)
        run = route and self.find(route[1])
        if not run:
            return error(404, "Not Found")
        if request.method == "PATCH":
            if self._ended(run):
                return error(409, "The run has already ended")
            self.cancelled[run.id] = self.now()
        return self._page(request, self._items(run)) if route[2] else Reply(200, self._run(run))

    def _suite(self):
        agent_id, agent = next(iter(self.agents.items()))
        assignments = [{"targetType": self.target_type, "targetId": agent_id}]
        ids = [case.id for case in agent.cases]
        return Reply(
            200, {"id": SUITE, "name": "Support", "simulationIds": ids, "targetAssignments": assignments, **_TIMES}
        )

    def _stored(self, agent_id):
        system = {"role": "system", "content": self.agents[agent_id].instructions}
        assistant = {
            "firstMessage": "Hello",
            "model": {"provider": "openai", "model": "gpt-4o", "messages": [system], "toolIds": [TOOL]},
            "server": {"url": "https://hooks.example/vapi", "headers": {"X-Key": PROMPT}},
        }
        own = {"members": [{"assistant": assistant}]} if self.target_type == "squad" else assistant
        return {"id": agent_id, "name": "Support", "latestVersion": f"v{self.version}", **_TIMES, **own} | self.settings

    def _refuse_start(self, body):
        kind, target = self.target_type, body["target"]
        inline = target.get(kind)
        if inline and f"{kind}Id" in target:
            return error(400, "Give an id or an inline target, not both")
        if target.get("type") != kind or not (inline or target.get(f"{kind}Id") in self.agents):
            return error(404, "Target not found")
        if errors := _errors(f"target.{kind}", inline or {}):
            return Reply(400, {"message": errors, "error": "Bad Request", "statusCode": 400})
        if body.get("transport") != {"provider": "vapi.webchat"}:
            return error(400, "This stand-in runs text mode only")
        if not 1 <= body.get("iterations", 1) <= 10:
            return error(400, "iterations must be from 1 to 10")
        if not self.credit:
            return Reply(402, {"statusCode": 402, "message": "Add credits", "reason": "insufficient_credits"})
        return None

    def _start(self, body):
        if refusal := self._refuse_start(body):
            return refusal
        agent_id = body["target"].get(f"{self.target_type}Id", next(iter(self.agents)))
        if self.publishes_after == len(self.runs):
            self.version += 1
            self.agents[agent_id].instructions = "A prompt that someone else published."
        inline = None if self.ignores_inline else body["target"].get(self.target_type)
        whole = body["simulations"] == [{"type": "simulationSuite", "simulationSuiteId": SUITE}]
        wanted = {each.get("simulationId") for each in body["simulations"] if each["type"] == "simulation"}
        run = self.begin(
            agent_id,
            lambda cases: [case for case in cases if whole or case.id in wanted],
            instructions=_prompt(inline) if inline else None,
            repeats=body.get("iterations", 1),
        )
        run.asked = {name: body[name] for name in ("simulations", "target", "iterations") if name in body}
        run.snapshot = _without_secrets(inline or self._stored(agent_id))
        ids = [f"item_{index}" for index in range(len(run.cases))]
        url = f"https://dashboard.vapi.example/simulations/runs/{run.id}"
        return Reply(201, {**self._run(run), "status": "queued", "simulationRunItemIds": ids, "url": url})

    def _ended(self, run):
        return self.now() >= run.end or run.id in self.cancelled

    def _run(self, run):
        statuses = [item["status"] for item in self._items(run)]
        counts = {status: statuses.count(status) for status in ("passed", "failed", "running", "queued", "canceled")}
        return {
            "id": run.id,
            "status": "ended" if self._ended(run) else "running",
            "queuedAt": _AT,
            "itemCounts": {"total": len(statuses), **counts},
            **_without_secrets(run.asked),
            **_TIMES,
        }

    def _items(self, run):
        done = dict(run.done(self.cancelled.get(run.id, self.now())))
        settled = dict(run.done(self.now() - self.trailing_seconds))
        items = []
        for index, case in enumerate(run.cases):
            outage = self.outage if case.result == "outage" else None
            passed = case.result in ("pass", "lost") or outage == "no-required-check"
            status = "canceled" if run.id in self.cancelled else "running"
            if index in done:
                status = "passed" if passed else "failed"
            overrides = self.overrides.get(case.name)
            snapshots = {
                self.target_type: run.snapshot | (overrides or {}) if self.snapshots_overrides else run.snapshot,
                "scenario": {
                    "instructions": case.question,
                    "evaluations": [{"comparator": "=", "value": case.expected}],
                    "targetOverrides": overrides,
                },
                "call": {"transcript": case.answer},
            }
            item = {
                "id": f"item_{index}",
                "runId": run.id,
                "simulationId": case.id,
                "status": status,
                "queuedAt": _AT,
                "metadata": {"simulation": {"name": case.name}, **snapshots},
                **_TIMES,
            }
            if index in done and outage in ("not-run", "not-run-with-results"):
                item["failureReason"] = f"The call could not be placed. {case.reason}"
            if index in done and index in settled and outage != "not-run":
                item["results"] = {
                    "passed": passed,
                    "evaluations": [_evaluation(case, outage)],
                    "latencyMetrics": {"turnCount": 1, "avgTurn": case.seconds * 1000},
                }
            items.append(item)
        return items

    def _page(self, request, items):
        size, page = min(int(request.query.get("limit", 100)), self.page_size), int(request.query.get("page", 1))
        self._readings += page == 1
        listed = items[(page - 1) * size : page * size]
        if self.overlap and page == 2 and listed and self._readings % 2:
            listed[0] = items[0]
        if self.bare_pages or not {"page", "limit"} & request.query.keys():
            return Reply(200, listed)
        return Reply(200, {"results": listed, "metadata": {"totalItems": len(items)}})


def _prompt(agent):
    """A squad's is that of its first member."""
    assistant = agent["members"][0].get("assistant", {}) if "members" in agent else agent
    messages = assistant.get("model", {}).get("messages", [])
    return next((message["content"] for message in messages if message["role"] == "system"), "")


def _errors(place, agent):
    errors = [f"{place}.property {name} should not exist" for name in agent if name in _READ_ONLY]
    if any("apiKey" not in credential for credential in agent.get("credentials", ())):
        errors.append(f"{place}.credentials.0.apiKey must be a string")
    server = agent.get("server", {})
    if not isinstance(server, dict) or not isinstance(server.get("url", ""), str):
        errors.append(f"{place}.server.url must be a string, in {server}")
    try:
        _prompt(agent)
    except (AttributeError, LookupError, TypeError):
        errors.append(f"{place}.model.messages must be an array of messages")
    return errors


def _without_secrets(value):
    if isinstance(value, dict):
        return {key: _without_secrets(inner) for key, inner in value.items() if key not in ("secret", "apiKey")}
    return [_without_secrets(inner) for inner in value] if isinstance(value, list) else value


def _evaluation(case, outage):
    passed = case.result in ("pass", "lost")
    extra = {
        "check-error": {"error": "Extraction failed"},
        "no-required-check": {"required": False},
        "lost": {"isSkipped": True, "skipReason": "Needs audio"},
    }
    return {
        "structuredOutputId": "inline",
        "name": case.reason,
        "comparator": "=",
        "expectedValue": True,
        "extractedValue": passed,
        "passed": passed,
        "required": True,
        **extra.get(outage or case.result, {}),
    }
