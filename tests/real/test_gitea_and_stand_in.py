"""Each test runs on a real Gitea and on the GitHub stand-in. Both call themselves by another name than the runner's."""

import httpx
import pytest

from gate.forge.github import artifacts
from gate.forge.github.artifacts import Trust, artifact_name
from tests.forge.asking import ask, base_file, call, listed_artifacts
from tests.real.gitea import running_gitea
from tests.real.gitea_world import OnGitea, OnStandIn
from tests.support.world import cases

NAME = artifact_name("Support", "main")


@pytest.fixture(scope="module")
def renamed_gitea(gitea_installed):
    with running_gitea(public_host="localhost") as server:
        yield server


@pytest.fixture(params=["stand-in", "gitea"])
def forge(request, real):
    if request.param == "gitea":
        return OnGitea(real("P"), request.getfixturevalue("renamed_gitea"))
    return OnStandIn(real("P"))


def run(forge, marks, **inputs):
    forge.world.agent.cases = cases(marks)
    ran = forge.world.action(**inputs)
    assert not ran.warnings
    return ran


def start_pull(forge, files=None, rename=None):
    forge.commit("change", files or {"prompt.md": "new"}, rename)
    number = forge.open_pull("change")
    forge.start("pull_request", "change")
    return number


@pytest.mark.parametrize("event", ["pull_request", "push"])
def test_one_comment_and_the_status_follow_the_verdict(forge, event):
    forge.commit("other", {"other.md": "other"})
    other = forge.open_pull("other")
    first = forge.commit("change", {"prompt.md": "good"})
    number = forge.open_pull("change")
    forge.start(event, "change")
    run(forge, "P", status_context="evals")
    second = forge.commit("change", {"prompt.md": "bad"})
    forge.start(event, "change")
    run(forge, "F", status_context="evals")
    [comment] = forge.comments(number)
    assert "❌" in comment and not forge.comments(other)
    assert (forge.states(first, "evals"), forge.states(second, "evals")) == (["success"], ["failure"])


def test_a_person_who_takes_over_the_token_updates_the_bots_comment(forge):
    number = start_pull(forge)
    run(forge, "P")
    forge.use_a_persons_token()
    run(forge, "F")
    [comment] = forge.comments(number)
    assert "❌" in comment


def test_a_persons_comment_is_not_edited_but_replaced(forge):
    number = start_pull(forge)
    forge.use_a_persons_token()
    run(forge, "P")
    [green] = forge.comments(number)
    forge.commit("change", {"prompt.md": "bad"})
    forge.start("pull_request", "change")
    run(forge, "F")
    run(forge, "F")
    old, new = forge.comments(number)
    assert old == green and "❌" in new and "out of date" in new


def test_a_push_leaves_a_history_that_turns_a_pull_request_red(forge):
    settings = {"max_regressions": 0, "min_pass_rate": 0}
    for number in range(3):
        forge.commit("main", {"prompt.md": f"version {number}"})
        forge.start("push", "main")
        ran = run(forge, "PP", history_file="history.json", **settings)
        forge.upload(ran.outputs["history-artifact"], forge.world.read("history.json"))
        (forge.world.workspace / "history.json").unlink()
    start_pull(forge)
    assert run(forge, "PF", **settings).outcome[:2] == (1, "fail")


def test_only_the_branchs_own_artifacts_are_trusted_newest_first(forge):
    for content in ("older", "newer"):
        forge.commit("main", {"prompt.md": content})
        forge.start("push", "main")
        forge.upload(NAME, content)
    forge.upload("coverage", "other")
    start_pull(forge)
    forge.upload(NAME, "of the pull request")
    forge.start("push", "change")
    forge.upload(NAME, "of another branch")
    for name in (NAME, None):
        listed = listed_artifacts(forge.world, name, "main")
        trusted = [each for each in listed if call(forge.world, artifacts.trust, each, "main") is not Trust.NONE]
        assert [call(forge.world, artifacts.download, each, None) for each in trusted] == [b"newer", b"older"]


def test_a_download_does_not_use_the_name_that_the_server_calls_itself(forge, monkeypatch):
    forge.commit("main", {"prompt.md": "one"})
    forge.start("push", "main")
    forge.upload(NAME, "history")
    hosts, send = set(), httpx.HTTPTransport.handle_request

    def record(transport, request):
        hosts.add(request.url.host)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", record)
    [artifact] = listed_artifacts(forge.world, NAME, "main")
    assert (call(forge.world, artifacts.download, artifact, None), hosts) == (b"history", {"127.0.0.1"})


def test_a_branch_is_a_base_while_pull_requests_go_into_it_and_none_out_of_it(forge):
    def standing():
        event = ask(forge.world, "locate")
        return event.on_base, event.in_change, event.base_branch

    forge.commit("develop", {"prompt.md": "Be kind."})
    forge.start("push", "develop")
    assert standing() == (False, False, "main")
    forge.commit("idea", {"notes.md": "An idea."})
    forge.open_pull("idea", base="develop")
    assert standing() == (True, False, "develop")
    forge.open_pull("develop")
    assert standing() == (False, True, "main")


def test_a_deployment_is_of_the_base_only_if_its_commit_is(forge):
    old = forge.commit("main", {"prompt.md": "old"})
    forge.commit("main", {"prompt.md": "new"})
    unmerged = forge.commit("change", {"prompt.md": "changed"})
    forge.start("push", "main")
    for sha, on_base in ((old, True), (unmerged, False), ("1" * 40, False)):
        # Gitea has no deployments, so only the look-ups are real there.
        forge.world.on("deployment_status", {"deployment": {"sha": sha}}, ref="", sha=sha)
        assert ask(forge.world, "locate").on_base is on_base


def test_changed_files_come_from_every_page_until_the_head_moves_on(forge):
    forge.commit("main", {"old.md": "Be brief."})
    files = {f"src/{number}.txt": str(number) for number in range(105)}
    start_pull(forge, files, {"old.md": "new.md"})
    assert sorted(ask(forge.world, "changed_files")) == sorted([*files, "old.md", "new.md"])
    forge.commit("change", {"more.txt": "more"})
    assert ask(forge.world, "changed_files") is None
    forge.start("pull_request", "change")
    assert "more.txt" in ask(forge.world, "changed_files")


def test_the_base_file_is_not_a_later_change_on_main(forge):
    odd = "agent/a b#1?é%.md"
    forge.commit("main", {odd: "base", "old.md": "Be brief.", "big.md": "x" * (2**20 + 9), "empty.md": ""})
    start_pull(forge, {odd: "changed", "added.md": "added"}, {"old.md": "new.md"})
    forge.commit("main", {odd: "later"})
    expected = {odd: b"base", "empty.md": b"", "added.md": None, "agent": None}
    assert {path: base_file(forge.world, path) for path in expected} == expected
    assert ask(forge.world, "former_name", "new.md") == "old.md"
    assert len(base_file(forge.world, "big.md")) == 2**20 + 1
    forge.start("push", "change")
    assert base_file(forge.world, odd) == b"base"


def test_the_base_of_a_push_is_the_commit_before_or_where_its_branch_began(forge):
    forge.commit("main", {"prompt.md": "before"})
    forge.commit("main", {"prompt.md": "after"})
    forge.start("push", "main")
    assert base_file(forge.world, "prompt.md") == b"before"
    forge.commit("change", {"prompt.md": "changed"})
    forge.commit("main", {"prompt.md": "later"})
    forge.start("push", "change")
    assert base_file(forge.world, "prompt.md") == b"after"
