"""A stand-in for Vapi's simulations, with the traps that Vapi's own client guards against."""

import re
from dataclasses import dataclass, field

from gate.simulator.agent import Simulator, error
from gate.simulator.server import Reply

SUITE = "suite_1"
PROMPT = "private system prompt"
_AT = "2027-01-02T10:00:00Z"
_TIMES = {"orgId": "org_1", "createdAt": _AT, "updatedAt": _AT}


@dataclass
class Vapi(Simulator):
    """An `outage` is a check that errored, and a `lost` case one whose only required check was skipped."""

    target_type: str = "assistant"
    bare_pages: bool = False
    page_size: int = 1000
    overlap: bool = False
    """Whether every other reading repeats one item on its second page, in place of another."""
    trailing_seconds: float = 0
    credit: bool = True
    cancelled: dict = field(default_factory=dict)
    _readings: int = 0

    def __call__(self, request):
        if not self.authorised(request):
            return error(401, "Invalid Key.")
        if request.path == f"/eval/simulation/suite/{SUITE}":
            return self._suite()
        if request.path == "/eval/simulation/run" and request.method == "POST":
            return self._start(request.json)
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

    def _start(self, body):
        target = body["target"]
        agent_id = target.get(f"{self.target_type}Id")
        if target.get("type") != self.target_type or agent_id not in self.agents:
            return error(404, "Target not found")
        if body.get("transport") != {"provider": "vapi.webchat"}:
            return error(400, "This stand-in runs text mode only")
        if not self.credit:
            return Reply(402, {"statusCode": 402, "message": "Add credits", "reason": "insufficient_credits"})
        whole = body["simulations"] == [{"type": "simulationSuite", "simulationSuiteId": SUITE}]
        wanted = {each.get("simulationId") for each in body["simulations"] if each["type"] == "simulation"}
        run = self.begin(agent_id, lambda cases: [case for case in cases if whole or case.id in wanted])
        run.asked = {name: body[name] for name in ("simulations", "target")}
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
            **run.asked,
            **_TIMES,
        }

    def _items(self, run):
        done = dict(run.done(self.cancelled.get(run.id, self.now())))
        settled = dict(run.done(self.now() - self.trailing_seconds))
        items = []
        for index, case in enumerate(run.cases):
            passed = case.result in ("pass", "lost")
            waiting = "canceled" if run.id in self.cancelled else "running"
            snapshots = {"assistant": {"prompt": PROMPT}, "call": {"transcript": case.answer}}
            item = {
                "id": f"item_{index}",
                "runId": run.id,
                "simulationId": case.id,
                "status": waiting if index not in done else "passed" if passed else "failed",
                "queuedAt": _AT,
                "metadata": {"simulation": {"name": case.name}, **snapshots},
                **_TIMES,
            }
            if index in done and index in settled:
                item["results"] = {"passed": passed, "evaluations": [_evaluation(case, passed)]}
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


def _evaluation(case, passed):
    extra = {"outage": {"error": "Extraction failed"}, "lost": {"isSkipped": True, "skipReason": "Needs audio"}}
    return {
        "structuredOutputId": "inline",
        "name": case.reason,
        "comparator": "=",
        "expectedValue": True,
        "extractedValue": passed,
        "passed": passed,
        "required": True,
        **extra.get(case.result, {}),
    }
