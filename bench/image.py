"""A cold build of the image, and the start-up inside it. Needs a container engine."""

import re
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


def cold_build(tag, dockerfile):
    """The seconds that the build takes, and the CPU seconds of its RUN step, which a busy machine distorts less."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "Dockerfile")
        path.write_text(dockerfile.replace("\nRUN ", "\nRUN trap 'times > /cpu' EXIT; "))
        seconds = build(tag, "-f", path, ROOT)
    times = re.findall(r"(\d+)m([\d.]+)s", docker("run", "--rm", "--entrypoint=cat", tag, "/cpu"))
    return seconds, sum(int(minutes) * 60 + float(rest) for minutes, rest in times)


def cold_builds():
    dockerfiles = {"bench-baseline": BASELINE, "bench-default": (ROOT / "Dockerfile").read_text()}
    builds = {tag: [] for tag in dockerfiles}
    order = list(dockerfiles)
    for _ in range(ROUNDS):
        for tag in order:
            builds[tag].append(cold_build(tag, dockerfiles[tag]))
        order.reverse()
    rows = []
    for column, measured in enumerate(("Elapsed", "CPU time of the install")):
        baseline, ours = ([each[column] for each in builds[tag]] for tag in dockerfiles)
        ratios = [theirs / mine for theirs, mine in zip(baseline, ours, strict=True)]
        spread = f"{min(ratios):.2f}x to {max(ratios):.2f}x"
        rows.append([measured, f"{median(baseline):.2f} s", f"{median(ours):.2f} s", f"{median(ratios):.2f}x", spread])
    table(["Cold build", "pip install", "Dockerfile", "Median ratio of a pair", "Range"], rows)


def imports(tag):
    stamps = docker("run", "--rm", "--entrypoint=bash", tag, "-c", f"date +%s.%N; python -c '{IMPORTS}'; date +%s.%N")
    began, ended = map(float, stamps.split())
    return ended - began


def first_request(tag):
    with world_of("P") as world:
        options = [f"--env=INPUT_{name.upper()}={value}" for name, value in world.settings({}).items()]
        script = "date +%s.%N; exec python -I -B -u /opt/agent-eval-gate/entrypoint.py"
        began = docker("run", "--rm", "--network=host", "--entrypoint=bash", *options, tag, "-c", script).split()[0]
        return world.front.times[0] - float(began)


def measure():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        print("Skipped: no container engine answers.")
        return
    cold_builds()
    print()
    build("bench-release", "--build-arg=BYTECODE=1", ROOT)
    rows = (
        [name, *(f"{median(timer(tag) for _ in range(ROUNDS)) * 1000:.0f} ms" for timer in (imports, first_request))]
        for name, tag in (("Built by the job", "bench-default"), ("Released, with bytecode", "bench-release"))
    )
    table(["Image", "Importing the four libraries", "First request"], rows)
