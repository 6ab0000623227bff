"""The stand-ins and our requests, against the vendors' own SDKs."""

import json
import re
import subprocess
from dataclasses import replace

import pytest

from gate.model.run import RunRequest
from tests.support.adapters import carry_out, prompt
from tests.support.sdk_driver import CHANGE
from tests.support.world import AGENT, GUARDED_PYTHON, ROOT, cases

PYTHON = ROOT / ".venv-sdks/bin/python"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="the SDKs' environment is missing: run `make test`")


def world_for(virtual, platform):
    *done, last = cases("PF?P")
    world = virtual([*done, replace(last, seconds=999)], platform)
    # Vapi's SDK reads only the bare array.
    vars(world.simulator).update({"retell": {"page_size": 3}, "vapi": {"bare_pages": True}}.get(platform, {}))
    return world


def drive(world, script=None):
    driver = [PYTHON, *GUARDED_PYTHON[1:], ROOT / "tests/support/sdk_driver.py"]
    arguments = [script or world.platform, world.url, world.simulator.key, AGENT]
    return subprocess.run([*driver, *arguments], env={}, capture_output=True, text=True, timeout=600)


def distinct(world):
    """Each different request, with the run's own id taken out."""
    return {
        (
            request.method,
            re.sub(world.simulator.runs[-1].id, "RUN", request.path),
            tuple(sorted(request.query.items())),
            json.dumps(json.loads(request.body or "{}", parse_int=float), sort_keys=True),
            request.headers.get("Authorization"),
            request.headers.get("xi-api-key"),
        )
        for request in world.front.requests
    }


@pytest.mark.parametrize(
    ("platform", "version", "statuses"),
    [
        ("elevenlabs", "pr-7", "passed failed failed pending"),
        ("retell", "2", "pass fail error pending"),
        ("vapi", None, "passed failed failed running"),
    ],
)
def test_the_sdk_drives_the_stand_in_and_sends_what_we_send(virtual, platform, version, statuses):
    theirs, ours = world_for(virtual, platform), world_for(virtual, platform)
    driven = drive(theirs)
    assert driven.stdout.strip() == statuses, driven.stderr
    assert ours.action(agent_version=version, timeout=10).counts == (1, 1, 2)
    assert distinct(ours) == distinct(theirs)


@pytest.mark.parametrize(
    ("platform", "state"),
    [
        (
            "elevenlabs",
            {
                "folders": {"tfld_a": ["Case 1", "Case 2", "tfld_b"], "tfld_b": ["Case 3"]},
                "page_size": 1,
                "outage": "internal-error",
            },
        ),
        ("vapi", {"bare_pages": True, "outage": "not-run"}),
    ],
)
def test_the_sdk_sends_a_change_as_we_do(virtual, platform, state):
    theirs, ours = virtual("PF?", platform), virtual("PF?", platform)
    for world in (theirs, ours):
        vars(world.simulator).update(state)
    driven = drive(theirs, f"{platform}_change")
    assert driven.stdout.split() == ["passed", "failed", "failed"] * 2, driven.stderr
    [run] = carry_out(ours, (RunRequest(repeats=2), prompt(CHANGE)))
    assert run.tested == prompt(CHANGE).digest
    assert distinct(ours) == distinct(theirs)


@pytest.mark.parametrize("change", [{"testRuns": []}, {"bucketing_status": "done"}], ids=str)
def test_a_wrong_enum_or_key_would_be_noticed(virtual, change):
    world = world_for(virtual, "elevenlabs")
    world.front.edit("run-tests", lambda run: run.update(change))
    assert "not a GetTestSuiteInvocationResponseModel" in drive(world).stderr
