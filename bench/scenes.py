"""Several suites, `fail-fast`, the demo, and what each way costs before the gate starts."""

import os
import subprocess
import tempfile
import time
from statistics import median

from bench.harness import run, table, uncapped, world_of
from bench.ways import Container, docker, install_libraries, source, ways
from gate.simulator.agent import Agent
from tests.support.world import cases

GLOBS = "\n".join(f"*topic {number} ?nd*" for number in range(1000))


def one_suite(way):
    return _suites(way, [4])


def six_suites(way):
    return _suites(way, [2, 2.4, 2.8, 3.2, 3.6, 4])


def _suites(way, lengths):
    with world_of("") as world:
        agents = [Agent(cases("P" * 80, seconds=length / 20), workers=4) for length in lengths]
        world.simulator.agents = {f"agent{number}": agent for number, agent in enumerate(agents)}
        text = "suites:\n" + "".join(f"- agent-id: {name}\n" for name in world.simulator.agents)
        return run(way, world, agent_id=None, config=world.write("evals.yml", text))


def doomed(way):
    with world_of(cases("PF" * 40, seconds=1.5), workers=4) as world:
        return run(way, world, "below-threshold", fail_fast="true")


def large(way, **inputs):
    with world_of(cases("P" * 10_000, seconds=0.04), workers=100) as world:
        return run(way, world, **uncapped(world), **inputs)


def large_with_globs(way):
    return large(way, fail_fast="true", quarantine=GLOBS)


SCENES = {
    "One suite that takes 4 s": one_suite,
    "Six suites that take 2 to 4 s": six_suites,
    "`fail-fast` on a 30 s run in which half the cases fail": doomed,
    "10,000 cases that take 4 s": large,
    "The same with `fail-fast` and 1,000 globs": large_with_globs,
}


def rows():
    for name, scene in SCENES.items():
        results = [scene(way) for way in ways()]
        yield [name, *(f"{each.seconds:.1f} s" for each in results), f"{results[-1].cpu:.2f} s"]


def measure():
    table(["Work", *(way.name for way in ways()), "CLI: CPU time"], rows())


def overheads():
    first, cli = ways()[0], ways()[-1]
    works = {
        "The native action's install": lambda: install_libraries(source()),
        "`eval-gate demo`": lambda: _demo(cli),
    }
    if isinstance(first, Container):
        works["A container that does nothing"] = lambda: docker(
            "run", "--rm", "--network=host", "--entrypoint=true", first.image
        )
    table(
        ["Work", "Time"], ([name, f"{median(_seconds(work) for _ in range(3)):.2f} s"] for name, work in works.items())
    )


def _demo(cli):
    with tempfile.TemporaryDirectory() as folder:
        command = [cli.python, "-I", "-m", "gate", "demo"]
        subprocess.run(command, env=os.environ | {"TMPDIR": folder}, check=True, capture_output=True)


def _seconds(work):
    began = time.time()
    work()
    return time.time() - began
