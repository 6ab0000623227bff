"""Lag and requests on a simulated Chatvia, beside its own recipe, in real time."""

import json
import random
import time
import urllib.request
from dataclasses import dataclass, replace
from statistics import mean

from bench import lag
from bench.harness import run, table, uncapped, world_of
from bench.ways import ways
from gate.simulator.agent import Agent, SimulatedRun
from tests.support.world import AGENT, cases

REPEATS = 10


@dataclass(frozen=True)
class Shape:
    name: str
    size: int
    workers: int
    seconds: float
    idle: float = 0
    last: float = 0


# The longest come first, so that the others run meanwhile.
SHAPES = [
    Shape("Steady", 100, 4, 180),
    Shape("Last case 45 s slower", 100, 4, 30, last=45),
    Shape("Idle for 60 s first", 100, 4, 30, idle=60),
    Shape("Steady", 100, 1, 30),
    Shape("Few cases", 20, 4, 30),
    Shape("Many workers", 100, 50, 30),
]


def suite_of(shape, seed):
    """Lengths vary from half to one and a half times their mean."""
    generator = random.Random(f"{shape}{seed}")
    suite = [replace(case, seconds=generator.uniform(0.5, 1.5)) for case in cases("P" * shape.size)]
    wanted = shape.seconds + lag.offset(seed, REPEATS)
    scale = wanted / SimulatedRun(AGENT, Agent(suite, workers=shape.workers), suite, 0).end
    extra = [0] * (shape.size - 1) + [shape.last]
    return [replace(case, seconds=case.seconds * scale + more) for case, more in zip(suite, extra, strict=True)]


def recipe(world):
    """Returns when it ended."""

    def call(path, method="GET"):
        url = f"{world.url}/api/v1/agents/{AGENT}/evals/runs{path}"
        headers = {"Authorization": f"Bearer {world.simulator.key}"}
        with urllib.request.urlopen(urllib.request.Request(url, method=method, headers=headers)) as reply:
            return json.load(reply)["data"]

    started = call("", "POST")
    while not started["finished_at"]:
        time.sleep(lag.POLL_SECONDS)
        started = call(f"/{started['id']}")
    return time.time()


def trial(shape, way, seed):
    with world_of(suite_of(shape, seed), workers=shape.workers) as world:
        world.agent.queue_seconds = shape.idle
        if way == lag.RECIPE:
            ended = recipe(world)
        else:
            ended = run(way, world, **uncapped(world)).exited
            assert "✅" in world.comment
        return ended - world.simulator.runs[0].end, len(world.front.requests)


def measure():
    results = lag.overlapping(trial, SHAPES, REPEATS, start_seconds=1.1)

    def row(shape):
        requests = (mean(count for _, count in results[shape, way]) for way in (lag.RECIPE, ways()[-1]))
        what = [shape.name, str(shape.size), str(shape.workers), f"{shape.seconds} s"]
        return [*what, *lag.cells(results, shape), *(f"{count:.0f}" for count in requests)]

    table(["Run", "Cases", "Workers", "Length", *lag.header(), "Requests: polling", "gate"], map(row, SHAPES))
