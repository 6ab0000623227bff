"""The runner's side: its workspace and its environment."""

import os
import socket

import pytest

from gate.simulator.server import Server
from tests.support import loopback


def test_the_workspace_shadows_no_module(real):
    world = real()
    for name in ("httpx.py", "gate.py", "github.py", "sitecustomize.py"):
        world.write(name, "raise SystemExit('shadowed')")
    world.env["PYTHONPATH"] = str(world.workspace)
    assert world.action().code == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_new_files_and_folders_belong_to_the_workspaces_owner(real):
    world = real()
    os.chown(world.workspace, 1001, 1002)
    world.on("push")
    world.action(json_report="a/b/r.json", junit_report="r.xml", history_file="c/h.json")
    assert [(path.stat().st_uid, path.stat().st_gid) for path in world.workspace.rglob("*")] == [(1001, 1002)] * 6


def test_both_clients_use_the_proxy(real):
    world, hosts = real(), set()

    def proxy(request):
        hosts.add(request.headers["Host"].removesuffix(":80"))
        return (world.github if "github" in request.headers["Host"] else world.simulator)(request)

    world.env |= {"HTTP_PROXY": world.enter_context(Server(proxy)).url, "GITHUB_API_URL": "http://github.invalid"}
    assert world.action(base_url="http://chat.invalid", allow_http="true").code == 0
    assert hosts == {"chat.invalid", "github.invalid"} and "✅" in world.comment


def test_the_loopback_guard_refuses_other_hosts():
    """The hook is called directly, so that a broken guard sends nothing."""
    with socket.socket() as unused, pytest.raises(PermissionError):
        loopback.audit("socket.connect", (unused, ("elsewhere.invalid", 443)))
    assert loopback.REFUSED.pop() == "elsewhere.invalid"
