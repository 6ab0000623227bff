"""From the process's start to its first request and to the request that starts the run, and the time of `init`."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.harness import run, table, world_of
from bench.ways import SCRIPT, container, has_engine, ways
from tools.examples import SAMPLES, make_repository

TRIALS = 11


def trial(way):
    with world_of("P", latency=0) as world:
        # A refused start ends the trial as soon as it has shown both moments.
        world.simulator.quota_left = False
        began = run(way, world, "quota").began
        methods = [request.method for request in world.front.requests]
        return world.front.times[0] - began, world.front.times[methods.index("POST")] - began


def row(way):
    moments = zip(*(trial(way) for _ in range(TRIALS)), strict=True)
    return [way.name, *(f"{median(times) * 1000:.0f} ms" for times in moments)]


def init_row(size):
    others = {f"src/{number // 100}/module_{number}.py": "" for number in range(size)}
    times = []
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), SAMPLES["pytest"][0] | others)
        subprocess.run(["git", "add", "."], cwd=folder, check=True)
        for _ in range(3):
            began = time.time()
            subprocess.run([ways()[-1].python, "-I", "-c", SCRIPT, "init"], cwd=folder, check=True, capture_output=True)
            times.append(time.time() - began)
            Path(folder, ".github/workflows/evals.yml").unlink()
    return [f"{size:,}", f"{median(times):.2f} s"]


def measure():
    released = [container("released image", "--build-arg=BYTECODE=1")] if has_engine() else []
    table(["Way", "First request", "Run started"], map(row, [*released, *ways()]))
    print()
    table(["Files in the repository", "`eval-gate init`"], map(init_row, (100, 10_000, 100_000)))
