"""Plain git, on a real repository."""

import asyncio
import os
import subprocess

from gate.forge.git import Repository
from tools.examples import make_repository


def test_output_past_the_limit_is_cut_and_git_is_stopped(tmp_path):
    make_repository(tmp_path, {"large": "x" * 3_000_000})
    blob = subprocess.check_output(["git", "hash-object", "-w", "large"], cwd=tmp_path, text=True).strip()
    repository = Repository(tmp_path, os.environ)
    assert asyncio.run(repository.run("cat-file", "blob", blob, most=10)) == b"x" * 11
    assert len(asyncio.run(repository.run("cat-file", "blob", blob, most=3_000_000))) == 3_000_000
