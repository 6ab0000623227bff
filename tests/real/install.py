"""Installs pinned builds of the real servers and eval runners into the user's cache: `python -m tests.real.install`."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

GITEA_VERSION = "1.25.5"
GIT_LFS_VERSION = "3.7.1"
NODE_VERSION = "24.16.0"

_HERE = Path(__file__).parent
_MASTRA_PINS = [_HERE / "npm/package.json", _HERE / "npm/package-lock.json"]
_PROMPTFOO_PINS = [_HERE / "promptfoo/package.json", _HERE / "promptfoo/package-lock.json"]
_RUNNERS_PINS = _HERE.parent.parent / "requirements/runners.txt"
_MARKER = "installed"


def cache():
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-eval-gate"


def gitea_home():
    return cache() / f"gitea-{GITEA_VERSION}"


def git_lfs_home():
    return cache() / f"git-lfs-{GIT_LFS_VERSION}"


def node_home():
    return cache() / f"node-{NODE_VERSION}"


def mastra_home():
    return _named_after("mastra", _MASTRA_PINS)


def promptfoo_home():
    return _named_after("promptfoo", _PROMPTFOO_PINS)


def runners_home():
    """A Python environment without the gate: pytest and its common plugins, uv and pydantic-evals."""
    return _named_after("runners", [_RUNNERS_PINS])


def _named_after(name, pins):
    """Changing a pin then asks for a new install."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in pins)).hexdigest()
    return cache() / f"{name}-{digest[:12]}"


def is_installed(*homes):
    return all((home / _MARKER).exists() for home in homes)


def install():
    _once(gitea_home(), lambda home: _from_conda_forge(home, f"gitea={GITEA_VERSION}"))
    _once(git_lfs_home(), lambda home: _from_conda_forge(home, f"git-lfs={GIT_LFS_VERSION}"))
    _once(node_home(), lambda home: _from_conda_forge(home, f"nodejs={NODE_VERSION}"))
    _once(mastra_home(), lambda home: _from_npm(home, _MASTRA_PINS))
    _once(promptfoo_home(), lambda home: _from_npm(home, _PROMPTFOO_PINS))
    _once(runners_home(), lambda home: _from_pip(home, _RUNNERS_PINS))


def _once(home, fill):
    """A conda prefix cannot be moved, so it is filled in place, and a marker written last says that it is whole."""
    home.parent.mkdir(parents=True, exist_ok=True)
    with (home.parent / f"{home.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(home):
            return
        print(f"Installing {home}", flush=True)
        if home.exists():
            shutil.rmtree(home)
        fill(home)
        (home / _MARKER).touch()


def _from_conda_forge(home, package):
    for name in ("micromamba", "mamba", "conda"):
        if program := shutil.which(name):
            channel = ["--override-channels", "--channel", "conda-forge"]
            subprocess.run([program, "create", "--yes", "--quiet", "--prefix", home, *channel, package], check=True)
            return
    sys.exit(f"Cannot install {package}: put micromamba, mamba or conda on PATH.")


def _from_npm(home, pins):
    home.mkdir()
    for path in pins:
        shutil.copy(path, home)
    programs = node_home() / "bin"
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    subprocess.run([programs / "npm", "ci", *options], cwd=home, env=environment, check=True)


def _from_pip(home, lock):
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install"]
    options = ["--quiet", "--disable-pip-version-check", "--require-hashes", "--no-deps"]
    subprocess.run([*pip, *options, "-r", lock], check=True)


if __name__ == "__main__":
    install()
