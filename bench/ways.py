"""The three ways in, each installed as its users have it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from tests.support.world import ROOT

_SCRATCH = tempfile.TemporaryDirectory(prefix="bench-")
SCRIPT = "from gate.cli import command; command()"


class Way:
    def finish(self, world, returned):
        """Cleans up after a command that returned at that time, and tells when the gate's own process exited."""
        return returned


@dataclass(frozen=True)
class Container(Way):
    name: str
    image: str

    def command(self, world, inputs):
        variables = [f"--env={name}={value}" for name, value in world.environment(inputs).items()]
        places = ["--network=host", f"--volume={world.folder}:{world.folder}", f"--workdir={world.workspace}"]
        return ["docker", "run", f"--name=bench-{world.folder.name}", *variables, *places, self.image], os.environ

    def finish(self, world, returned):
        name = f"bench-{world.folder.name}"
        [container] = json.loads(docker("inspect", name))
        docker("rm", name)
        return datetime.fromisoformat(container["State"]["FinishedAt"]).timestamp()


@dataclass(frozen=True)
class Native(Way):
    """A job's first use, which finds no bytecode. -B keeps it so for the next trial."""

    tree: Path
    python: str
    name = "native"

    def command(self, world, inputs):
        variables = world.environment(inputs)
        variables["EVAL_GATE_INPUTS"] = json.dumps(_inputs_in(variables))
        return [self.python, "-I", "-B", "-u", self.tree / "entrypoint.py"], variables


@dataclass(frozen=True)
class Cli(Way):
    """With bytecode, as pip installs it. It runs in the same job as the actions, and so posts the comment too."""

    python: str
    name = "CLI"

    def command(self, world, inputs):
        variables = world.environment(inputs)
        job = {name: value for name, value in variables.items() if not name.startswith("INPUT_")}
        argv, key = world.flags("run", inputs)
        token = {"GITHUB_TOKEN": variables["INPUT_GITHUB-TOKEN"]}
        return [self.python, "-I", "-u", "-c", SCRIPT, *argv], job | key | token


@cache
def ways():
    """Without a container engine there are only two."""
    tree = source()
    containers = [container("container")] if has_engine() else []
    return [*containers, Native(tree, install_libraries(tree)), _cli(tree)]


def container(name, *options):
    image = f"bench-{name.split()[0]}"
    docker("build", "-t", image, *options, source())
    return Container(name, image)


@cache
def source():
    """A copy without bytecode."""
    ignored = shutil.ignore_patterns(".venv*", ".git", ".*cache", "__pycache__")
    return shutil.copytree(ROOT, Path(_SCRATCH.name, "checkout"), ignore=ignored)


def install_libraries(tree):
    """Does what the native action's first step does, and returns the new environment's Python."""
    variables = os.environ | {"RUNNER_TEMP": tempfile.mkdtemp(dir=_SCRATCH.name)}
    command = [sys.executable, "-I", tree / "native/install.py"]
    installed = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert not installed.returncode, installed.stderr
    return installed.stdout


@cache
def has_engine():
    return bool(shutil.which("docker")) and not subprocess.run(["docker", "info"], capture_output=True).returncode


def docker(*arguments):
    return subprocess.run(["docker", *arguments], check=True, capture_output=True, text=True).stdout


def _cli(tree):
    python = install_libraries(tree)
    [packages] = Path(python).parents[1].glob("lib/*/site-packages")
    shutil.copytree(tree / "gate", packages / "gate")
    subprocess.run([python, "-m", "compileall", "-q", "-j", "0", packages], check=True)
    return Cli(python)


def _inputs_in(variables):
    return {name.removeprefix("INPUT_").lower(): text for name, text in variables.items() if name.startswith("INPUT_")}
