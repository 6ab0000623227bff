"""A stand-in for Mastra's experiments. tests/real/test_mastra_stand_in.py holds it to the real server's replies."""

import json
import re
from dataclasses import dataclass, field

from gate.simulator.agent import Simulator, timestamp
from gate.simulator.server import Reply

DATASET = "5b1f0c52-7d3e-4a96-8c41-e2a9d07b63f8"
DATASET_NAME = "Support questions"
PASS_WHEN = "accuracy >= 1"
STACK = "Error: refused\n    at generate (file:///srv/private/agent.js:12:3)"
_SCORES = {"pass": 1, "partial": 0.5, "fail": 0}
_COUNT_LAG = 2


def error(status, message):
    return Reply(status, {"error": message})


@dataclass
class Mastra(Simulator):
    """Its one dataset holds the first agent's cases. In an outage the agent throws, or in every other the scorer."""

    scorers: tuple[str, ...] = ("accuracy", "rudeness")
    prefix: str = "/api"
    mocked: bool = False
    """Whether the items have tool mocks, so that only the server can drive a run."""
    versions: list = field(default_factory=list)
    entries_sent: int = 0

    def __call__(self, request):
        for method, pattern, answer in (
            ("GET", "/agents", self._agents),
            ("GET", "/agents/([^/]+)", self._agent),
            ("GET", "/workflows/([^/]+)", lambda request, name: error(404, "Workflow not found")),
            ("GET", "/scores/scorers", self._scorers),
            ("GET", "/scores/run/([^/]+)", self._stored_scores),
            ("GET", "/datasets", self._datasets),
            ("GET", "/datasets/([^/]+)/items", self._items),
            ("POST", "/datasets/([^/]+)/experiments", self._start),
            ("GET", "/datasets/([^/]+)/experiments/([^/]+)", self._experiment),
            ("PATCH", "/datasets/([^/]+)/experiments/([^/]+)", self._update),
            ("GET", "/datasets/([^/]+)/experiments/([^/]+)/results", self._results),
            ("POST", "/datasets/([^/]+)/experiments/([^/]+)/items/([^/]+)/run", self._run_item),
            ("POST", "/datasets/([^/]+)/experiments/([^/]+)/finalize", self._finalize),
        ):
            if request.method == method and (match := re.fullmatch(self.prefix + pattern, request.path)):
                return self._route(request, pattern, answer, list(match.groups()))
        return Reply(404, headers={"Content-Type": "text/plain"}, chunks=[b"404 Not Found"])

    def _route(self, request, pattern, answer, parts):
        if self.key and not self.authorised(request):
            return error(401, "Invalid or expired token")
        if pattern.startswith("/datasets/") and parts.pop(0) != DATASET:
            return error(404, "Dataset not found")
        if "/experiments/" in pattern:
            parts[0] = self.find(parts[0])
            if not parts[0]:
                return error(404, "Experiment not found")
        return answer(request, *parts)

    def _agents(self, request):
        return Reply(200, {name: {"id": name, **self._agent(request, name).data} for name in self.agents})

    def _agent(self, request, name):
        if not (agent := self.agents.get(name)):
            return error(404, f"Agent with id {name} not found")
        return Reply(200, {"name": agent.name, "instructions": agent.instructions, "modelId": "small"})

    def _scorers(self, request):
        return Reply(200, {name: {"scorer": {"config": {"id": name}}, "isRegistered": True} for name in self.scorers})

    def _version(self):
        cases = next(iter(self.agents.values())).cases
        items = [
            {"id": case.id, "input": case.question, "groundTruth": case.expected, "metadata": {"name": case.name}}
            | ({"unmockedToolPolicy": "deny"} if self.mocked else {})
            for case in cases
        ]
        if items not in self.versions[-1:]:
            self.versions.append(items)
        return len(self.versions)

    def _datasets(self, request):
        return self._page(request, "datasets", [{"id": DATASET, "name": DATASET_NAME, "version": self._version()}])

    def _items(self, request):
        version = int(request.query.get("version") or self._version())
        return self._page(request, "items", self.versions[version - 1])

    def _start(self, request):
        body = request.json
        version = body.get("version") or self._version()
        wanted = {item["id"] for item in self.versions[version - 1]}
        driven = body.get("start") is False
        if not wanted:
            return error(400, "Cannot run experiment: the dataset has no items")
        run = self.find(body.get("id", "")) if driven else None
        if not run:
            run = self._begin(body, wanted, driven)
            run.body, run.version, run.total, run.metadata = body, version, len(wanted), body.get("metadata")
        return Reply(
            200, {"experimentId": run.id, "status": "running" if driven else "pending", "totalItems": run.total}
        )

    def _begin(self, body, wanted, driven):
        script = {}

        def choose(cases):
            script.update({case.id: case for case in cases if case.id in wanted})
            return list(script.values()) if known and not driven else []

        known = body["targetId"] in self.agents and set(body.get("scorerIds", ())) <= set(self.scorers)
        run = self.begin(body["targetId"] if known else next(iter(self.agents)), choose)
        run.script = script
        if driven:
            run.id, run.end = body["id"], float("inf")
        return run

    def _experiment(self, request, run):
        ended = self.now() >= run.end
        counted = run.done(self.now() if ended else self.now() - _COUNT_LAG)
        threw = sum(self._throws(index, case) for index, case in counted)
        status = "failed" if threw == len(counted) and "id" not in run.body else "completed"
        record = {
            "id": run.id,
            "datasetId": DATASET,
            "datasetVersion": run.version,
            "targetType": run.body["targetType"],
            "targetId": run.body["targetId"],
            "metadata": run.metadata,
            "status": status if ended else "running",
            "totalItems": run.total,
            "succeededCount": len(counted) - threw,
            "failedCount": threw,
            "startedAt": timestamp(run.began) if run.cases or "id" in run.body else None,
            "completedAt": timestamp(run.end) if ended else None,
        }
        return Reply(200, record)

    def _update(self, request, run):
        run.metadata = request.json["metadata"]
        return self._experiment(request, run)

    def _finalize(self, request, run):
        run.end = min(run.end, self.now())
        return self._experiment(request, run)

    def _run_item(self, request, run, item_id):
        if self.now() >= run.end:
            return error(409, "Experiment is already completed")
        if not (case := run.script.get(item_id)):
            return error(404, "Item not found")
        with self._lock:
            index = len(run.cases)
            run.cases.append(case)
        self.sleep(case.seconds)
        run.ends.append((self.now(), index))
        given = {score["scorerId"]: score for score in self._scores(run, index, case)}
        scores = [
            {"scorerId": name, "score": given[name]["score"], "reason": given[name]["reason"], "error": None}
            if name in given
            else {"scorerId": name, "score": None, "reason": None, "error": "Scorer Run Failed"}
            for name in run.body["scorerIds"]
        ]
        return Reply(200, {"result": self._result(run, index, case) | {"metadata": None}, "scores": scores})

    def _stored(self, run):
        """Oldest first. A lost result is one that the server failed to store."""
        return [(index, case) for index, case in run.done(self.now()) if case.result != "lost"]

    def _results(self, request, run):
        newest_first = json.loads(request.query.get("orderBy", "{}")) == {"field": "createdAt", "direction": "DESC"}
        stored = self._stored(run)[::-1] if newest_first else sorted(self._stored(run))
        return self._page(request, "results", stored, lambda entry: self._result(run, *entry))

    def _stored_scores(self, request, run_id):
        run = self.find(run_id)
        scores = [score for entry in self._stored(run) for score in self._scores(run, *entry)] if run else []
        return self._page(request, "scores", scores[::-1])

    def _throws(self, index, case):
        return case.result == "outage" and index % 2 == 0

    def _result(self, run, index, case):
        threw = self._throws(index, case)
        calls = [{"payload": {"toolName": tool}} for tool in case.tools]
        return {
            "id": f"result-{index}",
            "itemId": case.id,
            "input": case.question,
            "groundTruth": case.expected,
            "metadata": {"name": case.name},
            "output": None if threw else {"text": case.answer, "toolCalls": calls, "usage": {"totalTokens": 30}},
            "error": {"message": "The model refused the request.", "stack": STACK} if threw else None,
            "startedAt": timestamp(run.began),
            "completedAt": timestamp(run.began + case.seconds),
        }

    def _scores(self, run, index, case):
        if case.result not in _SCORES:
            return []
        return [
            {
                "id": f"score-{index}-{name}",
                "scorerId": name,
                "entityId": case.id,
                "entity": {"id": run.agent_id},
                "score": _SCORES[case.result] if name == "accuracy" else 0,
                "reason": case.reason,
            }
            for name in run.body.get("scorerIds", ["accuracy"])
        ]

    def _page(self, request, name, entries, describe=dict):
        page, size = int(request.query.get("page", 0)), int(request.query.get("perPage", 10))
        shown = [describe(entry) for entry in entries[page * size : (page + 1) * size]]
        self.entries_sent += len(shown)
        more = (page + 1) * size < len(entries)
        pagination = {"total": len(entries), "page": page, "perPage": size, "hasMore": more}
        return Reply(200, {name: shown, "pagination": pagination})
