"""Starts the gate as a real process, each way in, and prints tables."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.world import ROOT, World

WAYS = ("action", "CLI")


@contextlib.contextmanager
def world_of(suite, workers=1, latency=0.0):
    def delayed(request, app):
        time.sleep(latency / 2)
        reply = app(request)
        time.sleep(latency / 2)
        return reply

    with tempfile.TemporaryDirectory() as folder, World(Path(folder), "chatvia", suite) as world:
        world.agent.workers, world.simulator.cap = workers, 10**6
        for front in (world.front, world.github_front):
            front.fault(".", delayed)
        yield world


def spawn(world, way, **inputs):
    if way == "action":
        command, env = [ROOT / "entrypoint.py"], world.environment(inputs)
    else:
        argv, env = world.flags("run", inputs)
        command = [ROOT / "tests/support/command.py", *argv]
    return subprocess.Popen(
        [sys.executable, "-I", "-u", *command], env=env, cwd=world.workspace, stdout=subprocess.DEVNULL
    )


def seconds(world, way, expected=0, **inputs):
    began = time.time()
    code = spawn(world, way, **inputs).wait()
    assert code == expected, f"exit {code}"
    return time.time() - began


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)
