"""The commits that are pushed to Gitea, as git itself receives them."""

import asyncio
import subprocess

import pytest

from gate.forge.github.branch import Branch
from gate.simulator.server import Reply
from tests.forge.asking import forge_of


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_git_accepts_the_commits_and_refuses_one_on_an_old_tip(virtual, tmp_path, object_format):
    def git(*arguments, content=b""):
        command = ["git", f"--git-dir={tmp_path / 'remote.git'}", *arguments]
        return subprocess.run(command, input=content, capture_output=True, check=True).stdout

    def receive(request, app):
        advertise = ["--advertise-refs"] if request.method == "GET" else []
        remote = str(tmp_path / "remote.git")
        return Reply(200, chunks=[git("receive-pack", "--stateless-rpc", *advertise, remote, content=request.body)])

    def tip():
        return git("rev-parse", "history").decode().strip()

    def commit(parent, text):
        return asyncio.run(Branch(forge_of(world), "history").commit(parent, {"b": text, "a.md": "é"}, "Record"))

    git("init", "--bare", f"--object-format={object_format}")
    world = virtual()
    world.github.prefix = "/api/v1"
    world.github_front.fault(r"\.git/", receive)
    world.github_front.fault(
        "/git/refs/", lambda *_: Reply(200, {"ref": "refs/heads/history", "object": {"sha": tip()}})
    )
    assert commit(None, "short")
    first = tip()
    assert commit(first, "long" * 100_000)
    assert not commit(first, "late") and not commit(None, "later")
    git("fsck", "--strict")
    assert (git("show", "history:b"), git("show", "history~:b")) == (b"long" * 100_000, b"short")
