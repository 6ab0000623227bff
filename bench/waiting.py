"""Lag and requests beside Chatvia's recipe, in real time. The runs overlap; this takes about a quarter of an hour."""

import json
import random
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import mean

from bench.harness import WAYS, spawn, table, world_of
from gate.simulator.agent import Agent, SimulatedRun
from tests.support.world import AGENT, cases

REPEATS = 20
_STARTING = threading.Lock()


@dataclass(frozen=True)
class Shape:
    name: str
    size: int
    workers: int
    seconds: float
    latency: float = 0.05
    idle: float = 0
    last: float = 0


SHAPES = [
    *(
        Shape("Steady", 100, workers, seconds, latency)
        for seconds in (300, 30)
        for workers in (1, 4)
        for latency in (0, 0.05)
    ),
    *(Shape("Steady, few cases", 20, workers, seconds) for seconds in (300, 30) for workers in (1, 4)),
    Shape("Many workers", 100, 50, 30),
    Shape("Last case 45 s slower", 100, 4, 30, last=45),
    Shape("Idle for 60 s first", 100, 4, 30, idle=60),
]


def suite_of(shape, seed):
    """Lengths vary from half to one and a half times their mean, and the whole by 2.5 s either way."""
    generator = random.Random(f"{shape}{seed}")
    suite = [replace(case, seconds=generator.uniform(0.5, 1.5)) for case in cases("P" * shape.size)]
    wanted = shape.seconds + 5 * ((seed + 0.5) / REPEATS - 0.5)
    scale = wanted / SimulatedRun(AGENT, Agent(suite, workers=shape.workers), suite, 0).end
    extra = [0] * (shape.size - 1) + [shape.last]
    return [replace(case, seconds=case.seconds * scale + more) for case, more in zip(suite, extra, strict=True)]


def recipe(world):
    def call(path, method="GET"):
        url, headers = (
            f"{world.url}/api/v1/agents/{AGENT}/evals/runs{path}",
            {"Authorization": f"Bearer {world.simulator.key}"},
        )
        with urllib.request.urlopen(urllib.request.Request(url, method=method, headers=headers)) as reply:
            return json.load(reply)["data"]

    run = call("", "POST")
    while not run["finished_at"]:
        time.sleep(5)
        run = call(f"/{run['id']}")


def trial(shape, way, seed):
    with world_of(suite_of(shape, seed), shape.workers, shape.latency) as world:
        world.agent.queue_seconds = shape.idle
        if way == "recipe":
            recipe(world)
        else:
            # One start at a time, so that start-ups do not compete for the cores with another run's end.
            with _STARTING:
                process = spawn(world, way)
                time.sleep(0.8)
            assert process.wait() == 0 and (way == "CLI" or "✅" in world.comment)
        lag = time.time() - world.simulator.runs[0].end
        polls = [at for at in world.front.times if at > world.simulator.runs[0].began]
        return lag, len(world.front.requests), min(later - at for at, later in zip(polls, polls[2:], strict=False))


def measure():
    with ThreadPoolExecutor(130) as gates, ThreadPoolExecutor(200) as recipes:
        trials = {
            (shape, way): [
                (recipes if way == "recipe" else gates).submit(trial, shape, way, seed) for seed in range(REPEATS)
            ]
            for shape in sorted(SHAPES, key=lambda shape: -shape.seconds)
            for way in ("recipe", *WAYS)
        }

    def column(shape, way, index):
        return [each.result()[index] for each in trials[shape, way]]

    header = [
        "Run",
        "Cases",
        "Workers",
        "Length",
        "Latency",
        "Lag: recipe",
        "action",
        "CLI",
        "Requests: recipe",
        "gate",
    ]
    rows = (
        [
            *(shape.name, str(shape.size), str(shape.workers), f"{shape.seconds} s", f"{shape.latency * 1000:.0f} ms"),
            *(f"{mean(column(shape, way, 0)):.2f} s" for way in ("recipe", *WAYS)),
            *(f"{mean(column(shape, way, 1)):.1f}" for way in ("recipe", "action")),
        ]
        for shape in SHAPES
    )
    table(header, rows)
    closest = min(min(column(shape, way, 2)) for shape in SHAPES for way in WAYS)
    print(f"\nShortest time from a poll to the second one after it: {closest:.2f} s")
