"""The image and both actions, under a real container engine and act."""

import json
import os
import re
import shlex
import shutil
import subprocess
import threading
import uuid

import pytest
import yaml

from gate.simulator.agent import Agent
from tests.support.engine import Container, require_engine
from tests.support.github import REPOSITORY
from tests.support.world import AGENT, ROOT, cases

ACT_FLAGS = shlex.split(os.environ.get("ACT_FLAGS", "-P ubuntu-latest=python:3.13-slim --pull=false"))


@pytest.fixture(autouse=True)
def engine():
    require_engine()


def gate_step(uses, number, **inputs):
    report = {
        "VERDICT": f"${{{{ steps.gate{number}.outputs.verdict }}}}",
        "RATE": f"${{{{ steps.gate{number}.outputs.pass-rate }}}}",
    }
    report["OUTCOME"] = f"${{{{ steps.gate{number}.outcome }}}}"
    return [
        {"id": f"gate{number}", "uses": uses, "with": inputs},
        {"if": "always()", "env": report, "run": f'echo "RESULT {number} $OUTCOME $VERDICT $RATE"'},
    ]


def act(world, steps, event="pull_request", trigger=None):
    """Run a workflow in a copy of this repository. Returns the job's success, what each step reported, and the log."""
    ignored = shutil.ignore_patterns(".venv*", ".git", ".*cache", "__pycache__")
    shutil.copytree(ROOT, world.workspace, ignore=ignored, dirs_exist_ok=True)
    world.write("httpx.py", "raise SystemExit('shadowed')")
    for arguments in (["init"], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "--allow-empty", "-m", "t"]):
        subprocess.run(["git", *arguments], cwd=world.workspace, check=True, capture_output=True)
    job = {"runs-on": "ubuntu-latest", "steps": steps}
    world.write("workflow.yml", yaml.dump({"name": uuid.uuid4().hex, "on": {event: trigger}, "jobs": {"gate": job}}))
    env = {"GITHUB_API_URL": world.github.url, "GITHUB_REPOSITORY": REPOSITORY}
    command = [
        "act",
        event,
        *ACT_FLAGS,
        "--bind",
        "--rm",
        "-W",
        "workflow.yml",
        "-e",
        world.folder / "event.json",
    ]
    command += [f"--env={name}={value}" for name, value in env.items()]
    command += [f"--secret=GITHUB_TOKEN={world.github.token}", f"--secret=KEY={world.simulator.key}"]
    done = subprocess.run(
        command, cwd=world.workspace, text=True, timeout=600, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode == 0, re.findall(r"\| RESULT (.*?)\s*$", done.stdout, re.MULTILINE), done.stdout


@pytest.mark.parametrize("uses", ["./", "./native"])
def test_a_workflow_goes_green_then_red_on_each_platform(real, uses):
    world = real("P" * 10)
    other, _, url = world.serve("responsecx", {AGENT: Agent(cases("P" * 10), later=[cases("P" * 8 + "F~")])})
    world.agent.later, other.key = [cases("P" * 7 + "FFF")], world.simulator.key
    common = {"agent-id": AGENT, "api-key": "${{ secrets.KEY }}"}
    chatvia = gate_step(uses, 1, platform="chatvia", name="It's $(touch pwned)", **common, **{"base-url": world.url})
    responsecx = gate_step(uses, 2, platform="responsecx", **common, **{"base-url": url, "json-report": "out/r.json"})
    untouched = {"run": "! python -I -c 'import httpx' 2>/dev/null"}

    green, results, log = act(world, [*chatvia, *responsecx, untouched])
    assert (green, results) == (True, ["1 success pass 100.0", "2 success pass 100.0"]), log
    assert ["### ✅" in comment["body"] for comment in world.github.comments] == [True, True]

    responsecx[0]["if"] = "always()"
    green, results, log = act(world, [*chatvia, *responsecx])
    assert (green, results) == (False, ["1 failure fail 70.0", "2 failure fail 80.0"]), log
    assert ["### ❌" in comment["body"] for comment in world.github.comments] == [True, True]
    assert json.loads(world.read("out/r.json"))["verdict"] == "fail" and not (world.workspace / "pwned").exists()


def usual_inputs(world):
    return {"platform": "chatvia", "agent-id": AGENT, "api-key": "${{ secrets.KEY }}", "base-url": world.url}


def test_the_container_action_refuses_another_actions_input(real):
    world = real("P")
    green, results, log = act(world, gate_step("./", 1, threshold=95, **usual_inputs(world)))
    assert (green, results, world.starts) == (False, ["1 failure inconclusive"], 0), log
    assert "'threshold' is not an input" in log


def test_the_native_action_is_not_misled_by_the_jobs_inputs_and_variables(real):
    world = real("P")
    world.on("workflow_dispatch", {"inputs": {"stage": "live"}})
    steps = gate_step("./native", 1, **usual_inputs(world))
    steps[0]["env"] = {"PIP_USER": "1", "INPUT_DATASET": "orders"}
    green, results, log = act(world, steps, "workflow_dispatch", {"inputs": {"stage": {"type": "string"}}})
    assert (green, results) == (True, ["1 success pass 100.0"]), log


def test_the_image_stops_cleanly_as_pid_1(real):
    world, polled = real(cases("P", seconds=300)), threading.Event()
    world.front.fault("GET .*/runs/.", lambda request, app: polled.set() or app(request))
    container = Container(world)
    assert polled.wait(60)
    # Past these 5 s the engine kills it, and the exit code is 137.
    subprocess.run(["docker", "stop", "-t", "5", container.name], capture_output=True)
    assert container.finish().outcome == (3, "inconclusive", "interrupted")
    assert "interrupted" in world.comment
