"""A cold build of the image, and the start-up inside it. Needs a container engine."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.harness import table, world_of
from bench.process import IMPORTS
from tests.support.world import ROOT

BASELINE = "FROM python:3.13-slim\nRUN pip install httpx pydantic pyyaml PyGithub\n"
ROUNDS = 9


def docker(*arguments):
    return subprocess.run(["docker", *arguments], check=True, capture_output=True, text=True).stdout


def build(tag, *arguments):
    began = time.time()
    docker("build", "--no-cache", "-t", tag, *arguments)
    return time.time() - began


def imports(tag):
    stamps = docker("run", "--rm", "--entrypoint=bash", tag, "-c", f"date +%s.%N; python -c '{IMPORTS}'; date +%s.%N")
    began, ended = map(float, stamps.split())
    return ended - began


def first_request(tag):
    with world_of("P") as world:
        options = [f"--env=INPUT_{name.upper()}={value}" for name, value in world.settings({}).items()]
        script = "date +%s.%N; exec python -I -u /opt/agent-eval-gate/entrypoint.py"
        began = docker("run", "--rm", "--network=host", "--entrypoint=bash", *options, tag, "-c", script).split()[0]
        return world.front.times[0] - float(began)


def measure():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        print("Skipped: no container engine answers.")
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_text(BASELINE)
        builds = [(build("bench-baseline", folder), build("bench-default", ROOT)) for _ in range(ROUNDS)]
    baseline, ours = map(median, zip(*builds, strict=True))
    table(
        ["Cold build: pip install", "Dockerfile", "Ratio"],
        [[f"{baseline:.2f} s", f"{ours:.2f} s", f"{baseline / ours:.2f}x"]],
    )
    print()
    build("bench-release", "--build-arg=BYTECODE=1", ROOT)
    rows = (
        [name, *(f"{median(timer(tag) for _ in range(ROUNDS)) * 1000:.0f} ms" for timer in (imports, first_request))]
        for name, tag in (("Built by the job", "bench-default"), ("Released, with bytecode", "bench-release"))
    )
    table(["Image", "Importing the four libraries", "First request"], rows)
