"""The stand-in says nothing that the real server does not."""

import json
import uuid

import httpx

from tests.real import process
from tests.real.mastra import AGENT_ID
from tests.real.scripted_model import MODEL_ERROR, WRONG, Case
from tests.support.mastra import DATASET
from tests.support.world import AGENT

NEWEST_FIRST = json.dumps({"field": "createdAt", "direction": "DESC"})
SAME_VALUE = {
    "status",
    "totalItems",
    "succeededCount",
    "failedCount",
    "score",
    "scorerId",
    "total",
    "hasMore",
    "perPage",
}


def conversation(request, agent, dataset):
    """The replies to every kind of request that the gate makes, and to the mistakes that it guards against."""
    replies = {}
    experiments = f"/datasets/{dataset}/experiments"
    start = {"targetType": "agent", "targetId": agent, "scorerIds": ["accuracy"], "version": 1}

    def ask(name, method, path, **options):
        reply = request(method, path, **options)
        replies[name] = reply.status_code, reply.json() if "json" in reply.headers["content-type"] else reply.text
        return replies[name][1]

    def run_to_the_end(name, body):
        run_id = ask(f"start of {name}", "POST", experiments, json=body)["experimentId"]
        process.wait_for(lambda: ask(name, "GET", f"{experiments}/{run_id}")["completedAt"], "the run to end")
        return run_id

    ask("agent", "GET", f"/agents/{agent}")
    ask("scorers", "GET", "/scores/scorers")
    items = ask("items", "GET", f"/datasets/{dataset}/items")["items"]
    run_id = run_to_the_end("a run", start)
    run_to_the_end("an unknown scorer", start | {"scorerIds": ["gone"]})
    run_to_the_end("an unknown agent", start | {"targetId": "nobody"})
    ask("results", "GET", f"{experiments}/{run_id}/results")
    ask("scores", "GET", f"/scores/run/{run_id}")
    ask("mark", "PATCH", f"{experiments}/{run_id}", json={"metadata": {"mark": "x"}})
    ours = str(uuid.uuid4())
    for name in ("opening", "opening again"):
        ask(name, "POST", experiments, json=start | {"start": False, "id": ours})
    for item in sorted(items, key=lambda item: item["metadata"]["name"]):
        item_run = f"{experiments}/{ours}/items/{item['id']}/run"
        ask(item["metadata"]["name"], "POST", item_run, json={})
    newest = request("GET", f"{experiments}/{ours}/results", params={"orderBy": NEWEST_FIRST, "perPage": 1})
    assert [result["itemId"] for result in newest.json()["results"]] == [item["id"]]
    ask("unknown item", "POST", f"{experiments}/{ours}/items/x/run", json={})
    ask("finalize", "POST", f"{experiments}/{ours}/finalize")
    ask("item after the end", "POST", item_run, json={})
    for path in ("/agents/x", "/workflows/x", "/datasets/x/items", "/scores/run/x", "/x"):
        ask(path, "GET", path)
    ask("unknown run", "GET", f"{experiments}/x")
    return replies


def within(ours, real, name=None):
    """Whether each field of ours is in the real reply, with the same type. A list's order does not count."""
    if isinstance(ours, dict):
        return isinstance(real, dict) and all(within(value, real.get(key), key) for key, value in ours.items())
    if isinstance(ours, list):
        return len(ours) == len(real) and all(any(within(one, other) for other in real) for one in ours)
    return ours == real if name in SAME_VALUE else type(ours) is type(real)


def test_the_stand_in_agrees_with_the_real_server(real, mastra):
    cases = [
        Case("Case 1", (MODEL_ERROR,)),
        Case("Case 2", throwing_scorers=("accuracy",)),
        Case("Case 3"),
        Case("Case 4", (WRONG,)),
    ]
    theirs = conversation(mastra.request, AGENT_ID, mastra.create_dataset(cases))
    world = real("??PF", "mastra")
    with httpx.Client(
        base_url=f"{world.url}/api", headers={"Authorization": f"Bearer {world.simulator.key}"}
    ) as client:
        ours = conversation(client.request, AGENT, DATASET)
    for name, (status, body) in ours.items():
        assert status == theirs[name][0] and within(body, theirs[name][1]), (name, ours[name], theirs[name])
