"""A cold build of the image, beside that of a plain pip image. Needs a container engine."""

import re
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.harness import table
from bench.ways import docker, has_engine
from tests.support.world import ROOT

BASELINE = "FROM python:3.13-slim\nRUN pip install httpx pydantic pyyaml PyGithub\n"
ROUNDS = 9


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


def measure():
    if has_engine():
        cold_builds()
    else:
        print("Skipped: no container engine answers.")
