"""Runs the gate as a real process, measures it, and prints tables."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.world import World

LATENCY = 0.05
"""Added to each request to a simulated server."""


@dataclass(frozen=True)
class Measured:
    """In a container, `cpu` and `megabytes` are those of the engine's client, and so say nothing."""

    began: float
    ended: float
    exited: float
    """When the gate's process ended. A container engine needs a moment more to return."""
    cpu: float
    megabytes: float

    @property
    def seconds(self):
        return self.ended - self.began


@contextlib.contextmanager
def world_of(suite, platform="chatvia", workers=1, latency=LATENCY, behaviour=None):
    def delayed(request, app):
        time.sleep(latency / 2)
        reply = app(request)
        time.sleep(latency / 2)
        return reply

    with tempfile.TemporaryDirectory() as folder, World(Path(folder), platform, suite) as world:
        world.agent.workers, world.agent.behaviour = workers, behaviour
        for front in (world.front, world.github_front):
            front.fault(".", delayed)
        yield world


def uncapped(world):
    """Lifts Chatvia's cap on a run's size, and returns the input that says so."""
    world.simulator.cap = 10**6
    return {"server_cap": world.simulator.cap}


def run(way, world, reason="threshold-met", *, watch_memory=False, **inputs):
    """Fails unless the gate ends for that reason, since the time of a run that went wrong means nothing."""
    command, variables = way.command(world, inputs)
    with tempfile.TemporaryFile("w+") as log:
        began = time.time()
        process = subprocess.Popen(command, env=variables, cwd=world.workspace, stdout=log, stderr=log)
        megabytes = _peak_until_exit(process.pid) if watch_memory else 0
        _, process.returncode, usage = os.wait4(process.pid, 0)
        ended = time.time()
        exited = way.finish(world, ended)
        log.seek(0)
        assert f"\n{reason}\n" in (world.folder / "output").read_text(), log.read()[-3000:]
    return Measured(began, ended, exited, usage.ru_utime + usage.ru_stime, megabytes)


def _peak_until_exit(pid):
    """Not ru_maxrss, which a child inherits from this large process."""
    kilobytes = 0
    while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
        kilobytes = int(found[1])
        time.sleep(0.01)
    return kilobytes / 1024


def table(header, rows):
    for row in [header, ["---"] * len(header)]:
        _print_row(row)
    for row in rows:
        _print_row(row)


def _print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)
