"""Installs the locked libraries in an environment of the gate's own, and prints the path of its Python."""

import ast
import hashlib
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

LOCKS = sorted((Path(__file__).resolve().parent.parent / "requirements").glob("run-*.txt"))
PIP_OPTIONS = ["--quiet", "--disable-pip-version-check", "--require-hashes", "--no-deps", "--no-compile"]
WAY_TO_THE_INDEX = (
    *("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "keyring-provider"),
    *("proxy", "cert", "client-cert", "timeout", "default-timeout", "retries", "cache-dir", "no-cache-dir"),
)
"""The settings of pip that are kept. The others are meant for the job's own packages, as `user` and `target` are."""


def install() -> Path:
    fingerprint = hashlib.sha256(b"".join([sys.version.encode(), *(lock.read_bytes() for lock in LOCKS)])).hexdigest()
    home = Path(os.environ["RUNNER_TEMP"]) / f"agent-eval-gate-{fingerprint[:12]}"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "ready").exists():
        venv.create(home, symlinks=os.name != "nt")
        pip = [sys.executable, "-I", "-m", "pip", "--python", str(python), "install", *PIP_OPTIONS, "-r"]
        environment = pip_environment()
        installs = [subprocess.Popen([*pip, str(lock)], stdout=sys.stderr, env=environment) for lock in LOCKS]
        if [job for job in installs if job.wait()]:
            sys.exit("::error::The gate's libraries could not be installed. It needs pip 22.3 or later, and an index.")
        (home / "ready").touch()
    return python


def pip_environment() -> dict[str, str]:
    # Under --python, pip starts itself again without -I. The job's PYTHONPATH would then make libraries look installed.
    plain = {name: text for name, text in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    settings = settings_in_files(plain) | {name: text for name, text in os.environ.items() if text}
    kept = {name: text for name, text in settings.items() if name in map(variable_for, WAY_TO_THE_INDEX)}
    return plain | kept | {"PIP_CONFIG_FILE": os.devnull}


def settings_in_files(environment: dict[str, str]) -> dict[str, str]:
    """What pip's files set for `install`, as variables. pip lists each as a line such as `global.user='true'`."""
    command = [sys.executable, "-I", "-m", "pip", "config", "list"]
    # `quiet` in a file would hide the list.
    chosen = {"PIP_CONFIG_FILE": os.environ.get("PIP_CONFIG_FILE", ""), "PIP_QUIET": "0"}
    listed = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment | chosen, check=False)
    if listed.returncode:
        sys.exit("::error::pip cannot read its configuration. Correct the file that `pip config debug` names.")
    settings = {}
    for section in ("global", "install"):
        for name, text in re.findall(rf"^{section}\.([\w-]+)=(.*)$", listed.stdout, re.MULTILINE):
            settings[variable_for(name)] = ast.literal_eval(text)
    return settings


def variable_for(setting: str) -> str:
    return "PIP_" + setting.upper().replace("-", "_")


if __name__ == "__main__":
    print(install().as_posix(), end="")
