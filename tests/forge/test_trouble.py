"""A forge that is slow, or that refuses."""

import threading

import pytest

from gate.forge.github import client
from gate.simulator.agent import error
from gate.simulator.server import Reply, Server
from tests.support.repository import Repository
from tests.support.world import Front


@pytest.fixture
def repository(virtual):
    repository = Repository(virtual("PP"))
    repository.push()
    return repository


@pytest.mark.slow
@pytest.mark.parametrize("route", ["/actions/artifacts$", "/zip"])
def test_one_slow_reply_does_not_lose_the_history(repository, monkeypatch, route):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 1)
    asked_again = threading.Event()

    def stall(request, app):
        asked_again.wait(5)
        raise ConnectionResetError

    repository.world.github_front.fault(route, stall, times=1)
    job = repository.pull_request()
    asked_again.set()
    assert (job.ran.code, job.ran.warnings) == (0, [])


@pytest.mark.parametrize("route", ["/actions/artifacts$", "/zip"])
@pytest.mark.parametrize(
    "reply",
    [
        error(403, "API rate limit exceeded for installation."),
        Reply(403, {"message": "Forbidden"}, {"X-RateLimit-Remaining": "0"}),
        Reply(403, {"message": "Forbidden"}, {"Retry-After": "60"}),
    ],
    ids=["message", "primary", "secondary"],
)
def test_a_rate_limit_is_not_a_missing_permission(repository, route, reply):
    repository.world.github_front.fault(route, reply)
    summary = repository.pull_request().ran.summary
    assert "rate limit" in summary and "actions: read" not in summary


def test_a_refusal_by_the_storage_host_is_tried_again_and_blames_no_permission(repository):
    world = repository.world
    storage = Front(world.github.blobs, world.now)
    world.github.blob_url = world.enter_context(Server(storage)).url
    storage.fault("", error(403, "AuthenticationFailed"), times=1)
    assert repository.pull_request().ran.code == 0
    storage.fault("", error(403, "AuthenticationFailed"))
    summary = repository.pull_request().ran.summary
    assert "file storage" in summary and "actions: read" not in summary
