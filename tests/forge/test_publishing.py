"""The comment, the status and the events."""

import asyncio
import threading

import pytest

from gate.forge.interface import Post, PublishOptions
from gate.simulator.agent import error
from gate.simulator.server import Reply
from tests.forge.asking import forge_of
from tests.support.github import BOT, HEAD, MERGE, OLDER, REPOSITORY_ID, pull
from tests.support.world import ROOT, after_acting, cases, drop, html, pull_request

CREATE = "POST .*/comments"


def test_one_comment_follows_the_verdict(real):
    world = real("F")
    world.action(name="Support")
    assert "❌ Support: 0 of 1 passed (0.0%), needs 90%" in world.comment
    world.agent.cases = cases("P")
    assert not world.action(name="Support").warnings
    assert "✅ Support: 1 of 1 passed" in world.comment


def test_on_failure_only_updates_to_green_and_never_stays_away(virtual):
    world = virtual("P")
    world.action(comment_mode="on-failure")
    assert not world.github.comments
    world.agent.cases, world.agent.later = cases("F"), [cases("F"), cases("P")]
    asked = len(world.github_front.requests)
    world.action(comment_mode="never")
    assert len(world.github_front.requests) == asked
    world.action(comment_mode="on-failure")
    world.action(comment_mode="on-failure")
    assert "✅" in world.comment


@pytest.mark.parametrize("public_url", ["", "https://github.example"])
@pytest.mark.parametrize("login", [BOT, "gate-app[bot]", "robot"])
def test_only_our_comment_is_edited_on_any_page(virtual, login, public_url):
    world = virtual("F")
    world.github.login, world.github.public_url = login, public_url
    world.action()
    ours = world.github.comments.pop()
    others = [(ours["body"], "stranger"), (ours["body"], None), ("> " + ours["body"], login), *[("Hi", "dev")] * 250]
    for body, author in others:
        world.github.add_comment(body, author)
    world.github.comments.append(ours)
    world.agent.cases = cases("P")
    world.action()
    assert [(each["body"], each["login"]) for each in world.github.comments[:-1]] == others
    assert "✅" in ours["body"]


@pytest.mark.parametrize("own_comments_only", [False, True])
@pytest.mark.parametrize(
    "owners",
    [(BOT, "app[bot]"), (BOT, "ann"), ("ann", BOT), ("ann", "bob"), ("ann", "bob", "ann"), ("ann", BOT, "ann")],
    ids=" ".join,
)
def test_the_last_comment_is_current_whoever_owned_the_token_before(virtual, owners, own_comments_only):
    world = virtual("P")
    world.github.own_comments_only = own_comments_only
    for world.github.login in owners[:-1]:
        world.action()
    world.github.login, world.agent.cases = owners[-1], cases("F")
    people = [each for each in world.github.comments if each["login"] not in (BOT, owners[-1])]
    before = [each["body"] for each in people]
    assert not world.action().warnings
    count = len(world.github.comments)
    assert not world.action().warnings
    assert "❌" in world.github.comments[-1]["body"]
    assert (len(world.github.comments), [each["body"] for each in people]) == (count, before)


def test_another_users_red_comment_is_replaced_even_where_a_pass_starts_none(virtual):
    world = virtual("F")
    world.github.login = "ann"
    world.action(comment_mode="on-failure")
    world.github.login, world.agent.cases = BOT, cases("P")
    world.action(comment_mode="on-failure")
    _, ours = world.github.comments
    assert "✅" in ours["body"] and "out of date" in ours["body"]


def test_a_post_that_may_not_create_only_updates(virtual):
    world = virtual("F")

    async def post(body, create):
        forge = forge_of(world)
        forge.prepare_to_publish(PublishOptions("Support", "agent", "always", True, None))
        return await forge.post(Post(body, passed=True, state="success", description="", create=create))

    for body, create, expected in [("skipped", False, []), ("ran", True, ["ran"]), ("skipped", False, ["skipped"])]:
        assert asyncio.run(post(body, create)) is None
        assert [each["body"].splitlines()[-1] for each in world.github.comments] == expected


def test_a_redirected_write_is_not_taken_for_success(virtual):
    world = virtual()
    world.github_front.fault("POST", Reply(307, headers={"Location": world.github.url}, chunks=[]))
    [warning] = world.action(status_context="evals").warnings
    assert "comment was not written" in warning and "status was not set" in warning


@pytest.mark.parametrize("fault", [after_acting(html(502)), after_acting(drop), html(502)], ids=range(3))
def test_a_retried_post_makes_no_duplicate(virtual, fault):
    world = virtual()
    world.github_front.fault(CREATE, fault, times=1)
    assert not world.action().warnings
    assert "✅" in world.comment


def test_a_comment_deleted_meanwhile_is_made_anew(virtual):
    world = virtual()
    world.action()
    world.github_front.fault("PATCH", lambda request, app: app.comments.clear() or app(request), times=1)
    assert not world.action().warnings
    assert "✅" in world.comment


@pytest.mark.parametrize("name", [None, "Evals"])
def test_matrix_legs_keep_their_own_comments(virtual, name):
    world = virtual()
    world.simulator.agents["second"] = world.agent
    for run_id in ("500", "501"):
        world.env["GITHUB_RUN_ID"] = run_id
        world.action(name=name)
        world.action(name=name, agent_id="second")
    assert ["chatvia second" in each["body"] for each in world.github.comments] == [False, True]


@pytest.mark.parametrize("other", [{"agent_id": "second"}, {"instructions_file": "b.md"}], ids=str)
def test_steps_of_other_workflow_runs_do_not_share_a_comment(virtual, other):
    world = virtual("F", "elevenlabs")
    world.simulator.agents["second"] = world.agent
    settings = {"name": "Support", "instructions_file": world.write("a.md", "A")}
    world.write("b.md", "B")
    world.action(**settings)
    world.agent.cases, world.env["GITHUB_RUN_ID"] = cases("P"), "501"
    world.action(**settings | other)
    assert ["❌" in each["body"] for each in world.github.comments] == [True, False]


def test_a_name_keeps_its_comment_when_each_push_has_a_new_agent(virtual):
    world = virtual()
    world.on("pull_request", pull_request(sha=OLDER))
    world.action(name="Preview")
    world.on("pull_request", pull_request())
    world.simulator.agents["second"], world.env["GITHUB_RUN_ID"] = world.agent, "501"
    world.action(name="Preview", agent_id="second")
    assert "chatvia second" in world.comment


@pytest.mark.parametrize("old_run_id", ["499", "501"])
def test_an_older_commit_does_not_overwrite_a_newer_ones_comment(virtual, old_run_id):
    world = virtual("F")
    world.action()
    world.agent.cases, world.env["GITHUB_RUN_ID"] = cases("P"), old_run_id
    world.on("pull_request", pull_request(sha=OLDER))
    assert world.action().code == 0
    assert "❌" in world.comment


def test_a_newer_commit_that_reports_during_our_wait_is_not_overwritten(virtual):
    world = virtual(cases("P", seconds=20))
    world.action()
    newer = world.comment.replace(HEAD, "d4" * 20).replace("run=500", "run=501").replace("✅", "❌")

    def push(request, app):
        if world.now() >= app.runs[-1].end:
            world.github.pulls, world.github.comments[0]["body"] = [pull(sha="d4" * 20)], newer
        return app(request)

    world.front.fault("GET .*/runs/.", push)
    world.action()
    assert world.comment == newer


def test_a_newer_commit_overwrites_an_older_ones_comment(virtual):
    world = virtual("P")
    world.on("pull_request", pull_request(sha=OLDER))
    world.action()
    world.on("pull_request", pull_request())
    world.action()
    assert f"commit={HEAD}" in world.comment


@pytest.mark.parametrize(
    "later", [{"timeout": 2}, {"api_key": "revoked"}, {"api_key": ""}, {"min_pass_rate": "0.9"}, {"limit": 0}], ids=str
)
def test_a_green_comment_does_not_outlive_a_later_error(virtual, later):
    world = virtual(cases("P", seconds=9))
    world.action()
    world.action(comment_mode="on-failure", **later)
    assert "inconclusive" in world.comment and "✅ " not in world.comment


def test_a_broken_config_still_finds_its_comment(virtual):
    world = virtual()
    world.action(config=world.write("evals.yml", "name: Support"))
    world.action(config=world.write("evals.yml", "name: [Support"))
    assert "wrong settings" in world.comment


@pytest.mark.parametrize(
    ("state", "fault", "remedy"),
    [
        ({"denied": {"pull-requests: write", "statuses: write"}}, None, "`pull-requests: write`"),
        ({"locked": True}, None, "Unlock it"),
        ({"token": "another"}, None, "valid github-token"),
        ({}, html(503), "HTTP 503"),
        ({}, drop, "could not be reached"),
        ({}, Reply(403, {"message": "API rate limit exceeded"}, {"Retry-After": "900"}), "rate limit"),
        ({}, error(429, ""), "rate limit"),
        ({}, html(200), "not understood"),
    ],
    ids=range(8),
)
def test_trouble_with_github_is_one_warning(virtual, state, fault, remedy):
    world = virtual()
    token = world.github.token
    vars(world.github).update(state)
    if fault:
        world.github_front.fault(".", fault)
    ran = world.action(github_token=token, status_context="evals")
    [warning] = ran.warnings
    assert (ran.outcome, remedy in warning) == ((0, "pass", "threshold-met"), True)
    assert len(world.github_front.requests) <= 12


def test_a_read_only_token_costs_a_real_process_one_warning(real):
    world = real("F")
    world.github.denied = {"pull-requests: write"}
    ran = world.action()
    assert (ran.code, len(ran.warnings)) == (1, 1)


def test_a_github_that_hangs_does_not_stall_the_step(real, monkeypatch):
    monkeypatch.setattr("gate.forge.github.PUBLISHING_SECONDS", 0.3)
    world, released = real(), threading.Event()
    world.github_front.fault(".", lambda request, app: released.wait(30) and error(404, ""))
    ran = world.in_process(None, world.environment({}), asyncio.new_event_loop)
    released.set()
    assert ran.code == 0 and "did not answer in time" in ran.warnings[0]


def test_a_run_that_ends_while_pygithub_is_loading_is_still_posted(real):
    world = real(cases("P", seconds=0.3), "responsecx")
    stalled = ROOT / "tests/support/stalled_import.py"
    ran = world.finish(world.spawn(stalled, status_context="evals"))
    assert (ran.code, ran.warnings) == (0, [])
    assert "1 of 1 passed" in world.comment
    assert [status["state"] for status in world.github.statuses] == ["success"]


def workflow_run(**fields):
    run = {"head_sha": HEAD, "head_branch": "feature", "event": "pull_request", "pull_requests": []}
    return {"workflow_run": run | {"head_repository": {"full_name": "acme/shop"}} | fields}


LISTED = [{"number": n, "base": {"ref": "main", "repo": {"id": REPOSITORY_ID + 7 - n}}} for n in (3, 7)]
QUEUED = {
    "head_sha": OLDER,
    "head_ref": f"refs/heads/gh-readonly-queue/main/pr-7-{MERGE}",
    "base_ref": "refs/heads/main",
}


@pytest.mark.parametrize(
    ("event", "payload", "ref", "sha", "tested", "commented"),
    [
        ("pull_request", pull_request(), "refs/pull/7/merge", MERGE, HEAD, True),
        ("pull_request_target", pull_request(), "refs/heads/main", MERGE, HEAD, True),
        ("pull_request_review", pull_request(), "refs/pull/7/merge", MERGE, HEAD, True),
        ("pull_request_review_comment", pull_request(), "refs/pull/7/merge", MERGE, HEAD, True),
        ("push", {}, "refs/heads/feature", HEAD, HEAD, True),
        ("push", {}, "refs/heads/main", MERGE, MERGE, False),
        ("workflow_dispatch", {}, "refs/heads/feature", HEAD, HEAD, True),
        ("issue_comment", {"issue": {"number": 7, "pull_request": {}}}, "refs/heads/main", MERGE, HEAD, True),
        ("issue_comment", {"issue": {"number": 7}}, "refs/heads/main", MERGE, MERGE, False),
        ("workflow_run", workflow_run(pull_requests=LISTED), "refs/heads/main", MERGE, HEAD, True),
        ("workflow_run", workflow_run(), "refs/heads/main", MERGE, HEAD, True),
        ("workflow_run", workflow_run(head_branch="main", event="push"), "refs/heads/main", MERGE, HEAD, False),
        ("merge_group", {"merge_group": QUEUED}, "refs/heads/gh-readonly-queue/main/x", OLDER, OLDER, True),
        ("deployment_status", {"deployment": {"sha": HEAD}}, "", MERGE, HEAD, True),
        ("release", {"release": {"tag_name": "v1"}}, "refs/tags/v1", MERGE, MERGE, False),
        ("schedule", {"repository": None}, "refs/heads/main", MERGE, MERGE, False),
    ],
    ids=lambda value: value if isinstance(value, str) and "/" not in value and len(value) < 40 else "",
)
def test_every_event_finds_its_commit_and_pull_request(virtual, event, payload, ref, sha, tested, commented):
    world = virtual("F")
    world.github.pulls.insert(0, pull(5, MERGE, "closed"))
    world.on(event, payload, ref=ref, sha=sha)
    ran = world.action(status_context="evals")
    assert (ran.code, ran.warnings) == (1, [])
    assert [(status["sha"], status["state"]) for status in world.github.statuses] == [(tested, "failure")]
    assert [comment["number"] for comment in world.github.comments] == [7] * commented


def test_enterprise_addresses_are_obeyed(real):
    world = real()
    world.github.prefix, world.github.login = "/api/v3", "gate-app[bot]"
    world.action()
    assert not world.action(status_context="evals 🚦", name="🚦" * 150).warnings
    assert world.github.statuses[0]["target_url"] == "https://github.example/acme/shop/actions/runs/500"
    assert not world.action().warnings and len(world.github.comments) == 2


@pytest.mark.parametrize("origin", [{"head_repository": "stranger/shop"}, {"author": "dependabot[bot]"}], ids=str)
def test_a_pull_request_without_secrets_gets_an_explanation(real, origin):
    world = real()
    world.on("pull_request", pull_request(**origin))
    ran = world.action(api_key="", agent_id="")
    assert (ran.outcome, world.front.requests) == ((3, "inconclusive", "no-secrets"), [])
    assert "Dependabot secret" in ran.summary


def test_the_status_mirrors_the_step_and_names_a_verdict_that_was_let_through(virtual):
    world = virtual("F")
    world.action(status_context="evals", fail_on="never")
    [status] = world.github.statuses
    assert (status["state"], status["description"][:28]) == ("success", "fail, let through by fail-on")
