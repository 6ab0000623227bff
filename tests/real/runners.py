"""The environments in which the real promptfoo and the real pytest run."""

import os
from pathlib import Path

from tests.real import install

FENCE = Path(__file__).parent / "promptfoo/loopback.cjs"


def promptfoo_environment(home):
    """Has `promptfoo` on its PATH, fenced to loopback, with its state under `home`."""
    programs = [install.promptfoo_home() / "node_modules/.bin", install.node_home() / "bin", *os.get_exec_path()]
    return {
        "PATH": os.pathsep.join(map(str, programs)),
        "HOME": str(home),
        "NODE_OPTIONS": f'--require "{FENCE}"',
        "NODE_COMPILE_CACHE": str(install.cache() / "node-compile-cache"),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    }


def python_environment(home):
    """Has a Python on its PATH with pytest, its common plugins, uv and pydantic-evals, and without the gate."""
    programs = [install.runners_home() / "bin", *os.get_exec_path()]
    return {"PATH": os.pathsep.join(map(str, programs)), "HOME": str(home), "UV_OFFLINE": "1"}
