"""The runner's side: the workspace, proxies and certificates."""

import os
import socket
import ssl

import pytest
import trustme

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


def test_a_wrong_proxy_is_a_setting_and_its_password_is_not_shown(real):
    world = real()
    world.env["HTTPS_PROXY"] = "ftp://ci:hunter22@127.0.0.1:9"
    ran = world.action()
    assert ran.outputs["reason"] == "bad-settings" and "hunter22" not in world.everything_written(ran)


def test_one_ca_setting_serves_both_clients(real):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    world = real(tls=context)
    untrusted = world.action()
    assert untrusted.outcome == (2, "inconclusive", "wrong-address") and "SSL_CERT_FILE" in untrusted.summary
    world.env["SSL_CERT_FILE"] = "absent.pem"
    assert world.action().outputs["reason"] == "bad-settings"
    world.env["SSL_CERT_FILE"] = world.write("ca.pem", authority.cert_pem.bytes())
    assert world.action().code == 0 and "✅" in world.comment


def test_the_loopback_guard_refuses_other_hosts():
    """The hook is called directly, so that a broken guard sends nothing."""
    with socket.socket() as unused, pytest.raises(PermissionError):
        loopback.audit("socket.connect", (unused, ("elsewhere.invalid", 443)))
    assert loopback.REFUSED.pop() == "elsewhere.invalid"
