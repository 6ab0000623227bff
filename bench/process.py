"""Start-up, several suites, large suites and fail-fast."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from bench.harness import WAYS, seconds, spawn, table, world_of
from gate.simulator.agent import Agent
from tests.support.world import AGENT, cases

IMPORTS = "import httpx, pydantic, yaml, github"


def startup():
    times = {way: [] for way in ("baseline", *WAYS)}
    for _ in range(21):
        began = time.time()
        subprocess.run([sys.executable, "-I", "-c", IMPORTS], check=True)
        times["baseline"].append(time.time() - began)
        for way in WAYS:
            with world_of("P") as world:
                began = time.time()
                seconds(world, way)
                times[way].append(world.front.times[0] - began)
    table(["Importing the four libraries", *WAYS], [[f"{median(each) * 1000:.0f} ms" for each in times.values()]])


def suites():
    def timed(way, lengths):
        with world_of("", latency=0.05) as world:
            world.simulator.agents = {f"a{n}": Agent(cases("P" * 100, seconds=n / 25), workers=4) for n in lengths}
            text = "suites:\n" + "".join(f"- agent-id: {name}\n" for name in world.simulator.agents)
            return seconds(world, way, agent_id=None, config=world.write("evals.yml", text))

    pairs = {way: (timed(way, [10]), timed(way, range(5, 11))) for way in WAYS}
    rows = ([way, f"{one:.1f} s", f"{six:.1f} s", f"{six / one:.2f}x"] for way, (one, six) in pairs.items())
    table(["Way", "The slowest alone", "All six", "Ratio"], rows)


def size():
    def measured(way, count):
        with world_of(cases("PF" * (count // 2), answer="An answer of some length.\n" * 315)) as world:
            world.simulator.begin(AGENT)
            began, peak = time.time(), 0
            process = spawn(world, way, min_pass_rate=50, json_report="r.json", junit_report="r.xml")
            # Not ru_maxrss, which a child inherits from this large process.
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = int(found[1]) if found else peak
                time.sleep(0.01)
            assert ended[1] == 0
            busy = ended[2].ru_utime + ended[2].ru_stime
            return [way, f"{count:,}", f"{time.time() - began:.1f} s", f"{busy:.1f} s", f"{peak / 1024:.0f} MB"]

    table(
        ["Way", "Cases", "Time", "CPU time", "Peak memory"], [measured(way, n) for way in WAYS for n in (1000, 10_000)]
    )


def fail_fast():
    def timed(way, on):
        with world_of(cases("PF" * 50, seconds=1.2), workers=4, latency=0.05) as world:
            return f"{seconds(world, way, expected=1, fail_fast=on):.1f} s"

    table(["Way", "Without", "With"], [[way, timed(way, "false"), timed(way, "true")] for way in WAYS])
