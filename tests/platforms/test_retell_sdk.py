"""Retell's named versions, prompts and large pages, against its own SDK."""

import subprocess

import pytest

from tests.platforms.test_vendor_sdks import PYTHON, distinct
from tests.support.world import AGENT, GUARDED_PYTHON, ROOT

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="the SDKs' environment is missing: run `make test`")


@pytest.mark.parametrize(
    ("engine_type", "version"), [("retell-llm", "latest_published"), ("conversation-flow", "prod")]
)
def test_the_sdk_reads_the_prompt_and_sends_what_we_send(virtual, engine_type, version):
    theirs, ours = virtual("PP", "retell"), virtual("PP", "retell")
    for world in (theirs, ours):
        vars(world.simulator).update(engine_type=engine_type, tags={"prod": 2}, prompts={2: "Be brief."})
    driver = [PYTHON, *GUARDED_PYTHON[1:], ROOT / "tests/support/retell_sdk_driver.py"]
    arguments = [theirs.url, theirs.simulator.key, AGENT, version]
    driven = subprocess.run([*driver, *arguments], env={}, capture_output=True, text=True, timeout=600)
    assert (driven.returncode, driven.stdout.strip()) == (0, "Be brief."), driven.stderr
    assert ours.action(agent_version=version, instructions_file=ours.write("a.md", "Be brief.")).code == 0
    assert distinct(ours) == distinct(theirs)
