"""Installs the locked libraries in an environment of the gate's own, and prints the path of its Python.

The runner's Python may be old, so this file keeps to syntax that any Python 3.8 can read.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

LOCKS = sorted((Path(__file__).resolve().parent.parent / "requirements").glob("run-*.txt"))
PIP_OPTIONS = ["--quiet", "--disable-pip-version-check", "--require-hashes", "--no-deps", "--no-compile"]


def install() -> Path:
    fingerprint = hashlib.sha256(b"".join([sys.version.encode(), *(lock.read_bytes() for lock in LOCKS)])).hexdigest()
    home = Path(os.environ["RUNNER_TEMP"]) / f"agent-eval-gate-{fingerprint[:12]}"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "ready").exists():
        venv.create(home, symlinks=os.name != "nt")
        pip = [sys.executable, "-I", "-m", "pip", "--python", str(python), "install", *PIP_OPTIONS, "-r"]
        installs = [subprocess.Popen([*pip, str(lock)], stdout=sys.stderr) for lock in LOCKS]
        if [job for job in installs if job.wait()]:
            sys.exit("::error::The gate's libraries could not be installed. Check that pip exists and has a network.")
        (home / "ready").touch()
    return python


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("::error::The gate needs Python 3.11 or later. Add actions/setup-python before this step.")
    print(install().as_posix(), end="")
