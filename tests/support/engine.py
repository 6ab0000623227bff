"""A container engine, for the tests that need one."""

import os
import shutil
import subprocess
import uuid
from functools import cache

import pytest

from tests.support.world import ROOT


def require_engine():
    tools = shutil.which("docker") and shutil.which("act")
    if not tools or subprocess.run(["docker", "info"], capture_output=True).returncode:
        skip = pytest.fail if os.environ.get("REQUIRE_ENGINE") else pytest.skip
        skip("needs act, and a Docker daemon that answers")


@cache
def image():
    """Builds the action's image, and returns its name."""
    name = "agent-eval-gate-test"
    subprocess.run(["docker", "build", "--build-arg=BYTECODE=1", "-t", name, ROOT], check=True, capture_output=True)
    return name


class Container:
    """The image, started as a runner would, but on the host's network, where the test's servers are."""

    def __init__(self, world, **inputs):
        self.name, self._world = uuid.uuid4().hex, world
        variables = [f"--env={variable}={value}" for variable, value in world.environment(inputs).items()]
        places = ["--network=host", f"--volume={world.folder}:{world.folder}", f"--workdir={world.workspace}"]
        command = ["docker", "run", f"--name={self.name}", *variables, *places, image()]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def finish(self):
        ran = self._world.finish(self._process)
        # Against Podman, `docker run` does not always pass the exit code on.
        ran.code = int(subprocess.check_output(["docker", "wait", self.name]))
        subprocess.run(["docker", "rm", self.name], capture_output=True)
        return ran
