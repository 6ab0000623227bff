"""The native action's first step, on runners that are not tidy. It installs a wheel of the test's own."""

import hashlib
import shutil
import socket
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.world import ROOT
from tools.generate import NATIVE_INSTALL

WHEEL = {
    "tiny.py": "",
    "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
    "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tiny-1.dist-info/RECORD": "",
}


@dataclass
class Runner:
    folder: Path

    def program(self, path, script):
        file = self.folder / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def install(self, **env):
        env |= {"PATH": f"{self.folder}/first:{self.folder}/with space", "HOME": self.folder, "PIP_NO_INDEX": "1"}
        env |= {"RUNNER_TEMP": self.folder, "GITHUB_ACTION_PATH": self.folder / "native", "GITHUB_OUTPUT": "output"}
        command = [shutil.which("bash"), "-e", "-o", "pipefail", "-c", NATIVE_INSTALL]
        # Should a fault lose PIP_NO_INDEX, pip gets no further than a port that is bound and does not listen.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            env["all_proxy"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
            return subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True)

    def installs(self, **env):
        done = self.install(**env)
        assert done.returncode == 0, done.stdout + done.stderr
        python = (self.folder / "output").read_text().strip().removeprefix("python=")
        return subprocess.run([python, "-I", "-c", "import tiny"]).returncode == 0


@pytest.fixture
def runner(tmp_path):
    shutil.copytree(ROOT / "native", tmp_path / "native")
    for name in ("requirements", "wheels", ".pip"):
        (tmp_path / name).mkdir()
    wheel = tmp_path / "wheels/tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in WHEEL.items():
            archive.writestr(name, text)
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    (tmp_path / "requirements/run-tiny.txt").write_text(f"tiny==1 --hash=sha256:{digest}")
    runner = Runner(tmp_path)
    runner.program("with space/python3", f'exec "{sys.executable}" "$@"')
    return runner


@pytest.mark.parametrize("placeholder", ["echo 'Python was not found'; exit 49", "exit 0", "printf False"])
def test_a_placeholder_or_an_old_python_is_passed_over(runner, placeholder):
    runner.program("first/python3", placeholder)
    assert runner.installs(PIP_FIND_LINKS="wheels")


def test_without_a_usable_python_the_remedy_is_named(runner):
    runner.program("with space/python3", "exit 49")
    done = runner.install()
    assert done.returncode == 2 and "actions/setup-python" in done.stdout


@pytest.mark.parametrize(
    "env",
    [
        {"PIP_USER": "1", "PIP_REQUIRE_VIRTUALENV": "1", "PIP_QUIET": "1"},
        {"PIP_TARGET": "elsewhere", "PIP_CONSTRAINT": "absent.txt", "PIP_DRY_RUN": "1", "PIP_PYTHON": "absent"},
        {"PIP_PREFIX": "elsewhere", "PIP_ROOT": "elsewhere", "PIP_NO_BINARY": ":all:", "PIP_ISOLATED": "1"},
        {"PYTHONPATH": "wheels/unpacked"},
    ],
    ids=lambda env: next(iter(env)),
)
def test_the_jobs_variables_do_not_divert_the_install(runner, env):
    shutil.unpack_archive(runner.folder / "wheels/tiny-1-py3-none-any.whl", runner.folder / "wheels/unpacked", "zip")
    assert runner.installs(PIP_FIND_LINKS="wheels", **env)


def test_of_pips_file_only_the_way_to_the_index_counts(runner):
    (runner.folder / ".pip/pip.conf").write_text("[global]\nquiet = 1\n[install]\nuser = true\nfind-links = wheels\n")
    assert runner.installs()


def test_a_wheel_with_another_hash_is_refused(runner):
    (runner.folder / "requirements/run-tiny.txt").write_text(f"tiny==1 --hash=sha256:{'0' * 64}")
    done = runner.install(PIP_FIND_LINKS="wheels", PIP_REQUIRE_HASHES="0")
    assert done.returncode != 0 and "DO NOT MATCH THE HASHES" in done.stderr
