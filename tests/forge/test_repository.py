"""What the gate asks GitHub before a run. The cases that Gitea shares are in tests/real."""

import io
import threading
import zipfile

import pytest

from gate.forge.github import artifacts
from gate.forge.github.artifacts import CorruptArtifact, Trust, artifact_name
from gate.forge.interface import ForgeError
from gate.simulator.agent import error
from tests.forge.asking import ask, base_file, call, listed_artifacts
from tests.support.github import HEAD, MERGE, OLDER, pull
from tests.support.world import pull_request

NAME = artifact_name("Support", "main")
MAIN, RELEASE, TAG = "refs/heads/main", "refs/heads/release", "refs/tags/v1"
RELEASED = "d4" * 20


@pytest.fixture
def world(virtual):
    """Main has moved past OLDER. The branch `release` has no pull request."""
    world = virtual()
    world.store_artifacts()
    world.github.commit(branch="release", sha=RELEASED)
    world.github.commit(branch="main")
    return world


def deployed(sha, **fields):
    return {"deployment": {"sha": sha, "environment": "Production", **fields}}


def after(branch, sha, event="push", repository="acme/shop"):
    run = {"head_branch": branch, "head_sha": sha, "event": event, "head_repository": {"full_name": repository}}
    return {"workflow_run": run}


PLACES = {
    "push to main": ("push", {}, MAIN, OLDER, "base", "main"),
    "schedule": ("schedule", {"repository": None}, MAIN, OLDER, "base", "main"),
    "dispatch of a branch": ("workflow_dispatch", {}, RELEASE, RELEASED, "base", "release"),
    "push to a pull request": ("push", {}, "refs/heads/feature", HEAD, "change", "main"),
    "old push to a pull request": ("push", {}, "refs/heads/feature", "e5" * 20, "change", "main"),
    "tag": ("push", {}, TAG, OLDER, "neither", "main"),
    "release": ("release", {}, TAG, OLDER, "neither", "main"),
    "pull_request_target": ("pull_request_target", pull_request(), MAIN, OLDER, "change", "main"),
    "deployment of main": ("deployment_status", deployed(OLDER), "", OLDER, "base", "main"),
    "deployment of a branch": ("deployment", deployed(RELEASED), RELEASE, RELEASED, "base", "release"),
    "deployment of a stray commit": ("deployment_status", deployed(RELEASED), MAIN, RELEASED, "neither", "main"),
    "deployment of a pull request": ("deployment_status", deployed(HEAD), "", HEAD, "change", "main"),
    "deployment of a tag": ("deployment_status", deployed(OLDER), TAG, OLDER, "neither", "main"),
    "preview": ("deployment_status", deployed(OLDER, environment="Preview"), "", OLDER, "neither", "main"),
    "transient": ("deployment", deployed(RELEASED, transient_environment=True), RELEASE, RELEASED, "neither", "main"),
    "after main": ("workflow_run", after("main", OLDER), MAIN, MERGE, "base", "main"),
    "after a deployment": ("workflow_run", after("main", OLDER, "deployment"), MAIN, MERGE, "base", "main"),
    "after a branch": ("workflow_run", after("release", RELEASED), MAIN, MERGE, "base", "release"),
    "after a tag": ("workflow_run", after("v1", OLDER), MAIN, MERGE, "neither", "main"),
    "after a fork's main": ("workflow_run", after("main", OLDER, repository="x/shop"), MAIN, MERGE, "change", "main"),
    "after a comment": ("workflow_run", after("main", OLDER, "issue_comment"), MAIN, MERGE, "change", "main"),
    "repository_dispatch": ("repository_dispatch", {}, MAIN, OLDER, "base", "main"),
    "dispatched preview": (
        "repository_dispatch",
        {"client_payload": {"environment": "preview"}},
        MAIN,
        OLDER,
        "neither",
        "main",
    ),
    "another commit's status": ("status", {"sha": HEAD}, MAIN, OLDER, "neither", "main"),
}


@pytest.mark.parametrize(("name", "payload", "ref", "sha", "place", "base"), PLACES.values(), ids=PLACES)
def test_a_commit_is_on_the_base_only_if_that_is_known(world, name, payload, ref, sha, place, base):
    world.github.pulls.append(pull(3, "d4" * 20, "closed", base="release", label="acme:hotfix"))
    world.on(name, payload, ref=ref, sha=sha)
    event = ask(world, "locate")
    assert (event.on_base, event.in_change, event.base_branch) == (place == "base", place == "change", base)


@pytest.mark.parametrize(("name", "payload"), [("push", {}), ("deployment_status", deployed(OLDER))])
def test_a_pull_request_out_of_main_leaves_main_a_base(world, name, payload):
    world.github.pulls = [pull(sha=OLDER, base="release", label="acme:main")]
    world.on(name, payload, sha=OLDER)
    event = ask(world, "locate")
    assert (event.on_base, event.base_branch) == (True, "main")


def test_artifacts_are_in_order_of_time_without_those_that_cannot_be_the_branchs(world):
    for at in range(250):
        world.github.upload(NAME, "{}", at=at, job=at + 1)
    for excluded in ({"fork": True}, {"expired": True}, {"branch": "feature"}):
        world.github.upload(NAME, "{}", **excluded)
    world.github.upload(artifact_name("Support", "release"), "{}", event="workflow_run")
    world.github.upload("coverage", "{}")
    for name in (NAME, None):
        assert [each.job for each in listed_artifacts(world, name, "main")] == list(range(250, 0, -1))


def test_a_name_too_long_to_show_its_branch_is_still_listed(world):
    name = artifact_name("Support " * 20, "main")
    world.github.upload(name, "{}")
    assert [each.name for each in listed_artifacts(world, None, "main")] == [name]


def test_a_flood_from_forks_is_not_taken_for_an_empty_history(world):
    world.github.upload(NAME, "{}", artifact_id=1)
    for at in range(1000):
        world.github.upload(NAME, b"{}", fork=True, zipped=False, at=at)
    with pytest.raises(ForgeError, match="Delete the others"):
        listed_artifacts(world, NAME, "main")


@pytest.mark.parametrize(
    ("upload", "branch", "trust"),
    [
        ({"event": "schedule"}, "main", Trust.DIRECT),
        ({"event": "push", "branch": "release"}, "release", Trust.DIRECT),
        ({"event": "push"}, "release", Trust.NONE),
        ({"event": "workflow_run"}, "release", Trust.INDIRECT),
        ({"event": "deployment_status", "branch": None}, "main", Trust.INDIRECT),
        ({"event": "deployment_status", "branch": None}, "release", Trust.INDIRECT),
        ({"event": "deployment_status", "branch": "release", "sha": RELEASED}, "release", Trust.INDIRECT),
        ({"event": "deployment_status", "sha": HEAD}, "main", Trust.NONE),
        *[({"event": event}, "main", Trust.NONE) for event in ("pull_request_target", "issue_comment", "merge_group")],
    ],
    ids=str,
)
def test_trust_follows_from_where_the_workflow_ran(world, upload, branch, trust):
    world.github.upload(NAME, "{}", **upload)
    [artifact] = listed_artifacts(world, NAME, branch)
    assert call(world, artifacts.trust, artifact, branch) is trust


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content", [b"PK cut short", zipped({"a": "", "b": ""}), zipped({"a": "x" * 1001}), b"x" * 1001], ids=range(4)
)
def test_an_unusable_artifact_is_told_from_trouble(world, monkeypatch, content):
    monkeypatch.setattr("gate.forge.github.artifacts.MAX_BYTES", 1000)
    stored = world.github.upload(NAME, content, zipped=False)
    [artifact] = listed_artifacts(world, NAME, "main")
    with pytest.raises(CorruptArtifact):
        call(world, artifacts.download, artifact, "history.json")
    stored["gone"] = True
    assert call(world, artifacts.download, artifact, "history.json") is None
    world.github_front.fault("/zip", error(500, ""))
    with pytest.raises(ForgeError, match="HTTP 500") as raised:
        call(world, artifacts.download, artifact, "history.json")
    assert not isinstance(raised.value, CorruptArtifact)


def test_the_pages_of_changed_files_are_fetched_side_by_side(world):
    world.github.changed[7] = [f"src/{number}" for number in range(2999)]
    together = threading.Barrier(30, timeout=4)

    def wait_for_the_others(request, app):
        together.wait()
        return app(request)

    world.github_front.fault("/files", wait_for_the_others)
    assert ask(world, "changed_files") == world.github.changed[7]


def test_changed_files_that_may_be_incomplete_are_no_list(world):
    world.github.changed[7] = [f"src/{number}" for number in range(3001)]
    assert ask(world, "changed_files") is None
    del world.github.changed[7][150:]
    world.on("pull_request", {"pull_request": pull_request()["pull_request"] | {"changed_files": 100}})
    assert ask(world, "changed_files") is None
    world.on("pull_request", pull_request())
    world.github_front.fault("/files", error(500, ""))
    assert ask(world, "changed_files") is None


def test_a_merge_group_that_may_have_more_files_than_are_listed_is_no_list(world):
    head = world.github.commit({"prompt.md": "queued"}, parents=[world.github.branches["main"]])
    world.on("merge_group", {"merge_group": {"head_sha": head, "base_ref": MAIN}}, sha=head)
    assert ask(world, "changed_files") == ["prompt.md"]
    world.github.changed[head] = [f"src/{number}" for number in range(301)]
    assert ask(world, "changed_files") is None


@pytest.mark.parametrize("status", [403, 404])
def test_code_that_cannot_be_read_is_not_taken_for_absent(world, status):
    world.github_front.fault("/contents|/compare", error(status, "Not Found"))
    with pytest.raises(ForgeError, match="contents: read"):
        base_file(world, "prompt.md")
    world.on("deployment_status", deployed(OLDER), ref="")
    with pytest.raises(ForgeError, match="contents: read"):
        ask(world, "locate")
