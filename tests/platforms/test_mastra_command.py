"""Starting and stopping Mastra's servers, with the stand-in as the project's server."""

import shlex
import sys

import pytest

from tests.real.process import require_free
from tests.support.mastra import DATASET, PASS_WHEN
from tests.support.project import Project
from tests.support.world import ROOT

pytestmark = pytest.mark.slow

SERVER = """
import os, signal, sys
from pathlib import Path

sys.path.append(os.environ["GATE_SOURCE"])
from gate.simulator.agent import Agent, Exchange
from gate.simulator.server import Server
from tests.support.mastra import Mastra

results = Path("results.txt").read_text().split()
mastra = Mastra({"support": Agent([Exchange(f"Case {n}", result) for n, result in enumerate(results)])}, key="")

def app(request):
    if "crash" in results and request.path.endswith("/run"):
        print(*["A line of the build, which says nothing of the crash"] * 20, sep="\\n")
        print("JavaScript heap out of memory", flush=True)
        os._exit(134)
    return mastra(request)

with open(os.environ["CALLS"], "a") as calls:
    print(os.environ["PORT"], file=calls)
Server(app, port=int(os.environ["PORT"]))
signal.pause()
"""
SETTINGS = {
    "agent_id": "support",
    "command": f"{shlex.quote(sys.executable)} server.py",
    "suite_id": DATASET,
    "pass_when": PASS_WHEN,
}


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path, "mastra")
    made.environment["GATE_SOURCE"] = str(ROOT)
    made.commit({"server.py": SERVER, "results.txt": "pass pass fail"})
    yield made
    for port in made.calls:
        require_free(int(port))


def test_a_case_that_fails_on_the_bases_server_too_is_excused(project):
    project.write({"results.txt": "pass  pass fail"})
    gated = project.compare(**SETTINGS)
    assert (gated.outcome[0], len(project.calls)) == ("pass", 2), gated.log


def test_a_case_that_only_the_change_fails_is_a_regression(project):
    project.write({"results.txt": "pass fail fail"})
    gated = project.compare(**SETTINGS)
    assert gated.outcome == ("fail", "regressions") and "1 regression" in gated.log, gated.log


def test_a_new_dependency_that_the_base_shares_excuses_nothing(project):
    project.commit({"package.json": "{}"})
    project.write({"package.json": '{"dependencies": {"zod": "4"}}'})
    gated = project.compare(**SETTINGS)
    assert gated.outcome[0] == "inconclusive" and "setup-command" in gated.log, gated.log


def test_a_server_that_dies_during_the_run_is_named_with_its_output(project):
    project.write({"results.txt": "pass crash"})
    gated = project.gate(**SETTINGS)
    assert gated.outcome == ("inconclusive", "command-failed") and "out of memory" in gated.log, gated.log


def test_a_command_that_never_listens_is_stopped_at_the_timeout(project):
    gated = project.gate(**SETTINGS | {"command": "sleep 600", "timeout": 2})
    assert gated.outcome == ("inconclusive", "timeout") and "before the server listened" in gated.log
