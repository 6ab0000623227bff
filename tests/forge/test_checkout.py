"""The base commit, run beside the workspace. The repositories are real."""

import json
import shlex
import shutil
import sys
import threading

import pytest

from tests.support.git import ENVIRONMENT, Git, Origin, check_out
from tests.support.github import Submodule
from tests.support.world import pull_request

pytestmark = pytest.mark.slow

EVALS = """\
import json, os, pathlib, sys
answer = pathlib.Path("prompts/prompt.md").read_text()
with open(sys.argv[1], "a") as log:
    print(json.dumps({"folder": os.getcwd(), "answer": answer, "environment": dict(os.environ)}), file=log)
chosen = os.environ.get("EVAL_GATE_CASES")
with open(os.environ["EVAL_GATE_RESULTS"], "w") as results:
    for case in json.load(open(chosen)) if chosen else ["refunds", *"abcdefghi"]:
        print(json.dumps({"id": case, "passed": case != "refunds" or "30" in answer, "answer": answer}), file=results)
"""
PROMPT, GOOD, BAD = "prompts/prompt.md", "30 days", "14 days"
REGRESSION = (1, "fail", "regressions")


class Project:
    def __init__(self, world):
        self.world, self._log, self.temp = world, world.folder / "runs.jsonl", world.folder / "temp"
        self.temp.mkdir()
        self._log.touch()
        world.env["RUNNER_TEMP"] = str(self.temp)

    def settings(self, prefix=""):
        command = prefix + shlex.join([sys.executable, "-S", "evals.py", str(self._log)])
        return {"platform": "command", "command": command, "max_regressions": 0, "min_pass_rate": 0}

    def job(self, prefix="", **inputs):
        return self.world.native(**self.settings(prefix) | inputs)

    def terminal(self, env=(), **inputs):
        flags = [
            f"--{name.replace('_', '-')}={value}"
            for name, value in ({"base_ref": "main"} | self.settings() | inputs).items()
        ]
        variables = ENVIRONMENT | {"TMPDIR": str(self.temp)} | dict(env)
        return self.world.cli("run", *flags, env=variables, platform=None, agent_id=None, base_url=None)

    @property
    def runs(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    @property
    def answers(self):
        return {run["answer"] for run in self.runs}


@pytest.fixture
def project(real):
    return Project(real())


@pytest.fixture
def origin(project):
    origin = Origin(project.world)
    origin.commit({"evals.py": EVALS, PROMPT: GOOD})
    return origin


@pytest.fixture
def clone(project):
    git = Git.create(project.world.workspace)
    git.commit({"evals.py": EVALS, PROMPT: GOOD})
    return git


def snapshot(folder):
    """Git renews the time of an object that it finds it already has, so objects count by their content alone."""
    return {
        path: ("objects" in path.parts or path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_the_base_of_a_one_commit_checkout_is_fetched_and_nothing_is_left_or_touched(project, origin):
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"))
    before = snapshot(project.world.workspace)
    assert project.job().outcome == REGRESSION
    assert project.answers == {GOOD, BAD}
    assert (snapshot(project.world.workspace), snapshot(project.temp)) == (before, {})


def test_without_a_suspect_the_base_is_not_fetched(project, origin):
    origin.pull_request(origin.commit({"README": "Hello"}, branch="change"))
    shutil.rmtree(origin.top)
    assert (project.job().code, len(project.runs)) == (0, 1)


def test_a_base_that_cannot_be_fetched_excuses_nothing(project, origin):
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"))
    shutil.rmtree(origin.top)
    ran = project.job()
    assert (ran.code, snapshot(project.temp)) == (3, {}) and "could not be fetched" in ran.summary


def test_a_fetch_that_hangs_ends_with_the_step_and_leaves_nothing(project, origin):
    world, ended = project.world, threading.Event()
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"))
    world.github.prefix = "/api/v3"

    def hang(request, app):
        ended.wait(30)
        raise ConnectionResetError

    world.github_front.fault("/info/refs", hang)
    ran = project.job(timeout=6)
    ended.set()
    assert (ran.code, world.github_front.count("/info/refs"), snapshot(project.temp)) == (3, 1, {})


def test_a_partial_clone_lends_the_base_nothing(project, origin):
    clone = origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"))
    check_out(clone.top, origin.url, clone("rev-parse", "HEAD"), "--filter=blob:none", "--depth=2")
    assert project.job().outcome == REGRESSION


def test_a_checkout_in_a_folder_has_its_base_in_a_folder_of_that_name(project, origin):
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"), folder="code")
    assert (project.job("cd code && ").outcome, project.answers) == (REGRESSION, {GOOD, BAD})


def test_the_base_has_its_own_commit_of_a_submodule(project):
    origin, prompts = Origin(project.world), Git.create(project.world.folder / "server/acme/prompts")
    good, bad = (Submodule(prompts.commit({"prompt.md": text}), "../prompts") for text in (GOOD, BAD))
    origin.commit({"evals.py": EVALS, "prompts": good, "unused": Submodule(good.commit, "../gone")})
    clone = origin.pull_request(origin.commit({"prompts": bad}, branch="change"))
    clone("submodule", "update", "--init", "--depth=1", "prompts")
    assert (project.job().outcome, project.answers) == (REGRESSION, {GOOD, BAD})


def test_a_checkout_of_the_head_is_not_compared_with_what_main_has_fixed_since(project, origin):
    origin.commit({PROMPT: BAD})
    head = origin.commit({"README": "Hello"}, branch="change")
    origin.commit({PROMPT: GOOD}, branch="main")
    origin.pull_request(head, checkout=head)
    assert (project.job().code, project.answers) == (0, {BAD})


def test_a_merge_commit_that_lacks_the_latest_push_is_not_run(project, origin):
    stale = origin.merge("main", origin.commit({"README": "Hello"}, branch="change"))
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"), merge=stale)
    ran = project.job(status_context="evals", max_regressions="")
    assert (ran.outputs["reason"], project.runs) == ("change-unproven", [])
    assert [status["state"] for status in project.world.github.statuses] == ["error"]


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target"])
def test_a_checkout_of_main_does_not_certify_the_change(project, origin, event):
    head = origin.commit({PROMPT: BAD}, branch="change")
    origin.pull_request(head, event=event, checkout=origin("rev-parse", "main"))
    assert (project.job().outputs["reason"], project.runs) == ("change-unproven", [])
    origin.pull_request(head, event=event, checkout=head)
    assert project.job().outcome == REGRESSION


@pytest.mark.parametrize("fork", [{"full_name": "someone/shop"}, None], ids=["fork", "deleted fork"])
@pytest.mark.parametrize("event", ["pull_request_target", "workflow_run", "issue_comment"])
def test_a_forks_code_is_not_run_where_the_job_has_secrets(project, origin, event, fork):
    world, head = project.world, origin.commit({PROMPT: BAD}, branch="change")
    origin.pull_request(head, checkout=head)
    payload = pull_request(head)
    payload["pull_request"]["head"]["repo"] = world.github.pulls[0]["head"]["repo"] = fork
    payload["workflow_run"] = {"event": "pull_request", "head_sha": head, "head_branch": "x", "head_repository": fork}
    payload["issue"] = {"number": 7, "pull_request": {}}
    world.on(event, payload)
    ran = project.job(fail_on="fail")
    assert (ran.code, project.runs) == (2, []) and "a fork's" in ran.summary


def test_a_forks_pull_request_that_needs_no_secret_just_works(project, origin):
    origin.pull_request(origin.commit({PROMPT: BAD}, branch="change"), head_repository="someone/shop")
    assert project.job().outcome == REGRESSION


@pytest.mark.parametrize("event", ["push", "schedule"])
def test_a_commit_of_main_is_compared_with_the_one_before(project, origin, event):
    before, after = origin("rev-parse", "main"), origin.commit({PROMPT: BAD})
    check_out(project.world.workspace, origin.url, after)
    project.world.on(event, {"before": before} if event == "push" else {}, sha=after)
    assert project.job().outcome == REGRESSION


def test_the_terminal_judges_uncommitted_edits_and_touches_nothing(project, clone):
    clone.write({PROMPT: BAD})
    before = snapshot(clone.top)
    # As in a pre-push hook, where git names the user's repository in the environment.
    ran = project.terminal({"GIT_DIR": str(clone.top / ".git"), "GIT_INDEX_FILE": str(clone.top / ".git/index")})
    assert (ran.code, project.answers) == (1, {GOOD, BAD})
    assert (snapshot(clone.top), snapshot(project.temp)) == (before, {})


def test_the_terminal_compares_with_where_the_branch_began(project, clone):
    clone.commit({PROMPT: BAD})
    clone.commit({"README": "Hello"}, branch="change")
    clone.commit({PROMPT: GOOD}, branch="main")
    clone("checkout", "change")
    assert (project.terminal().code, project.answers) == (0, {BAD})


def test_a_commit_is_never_compared_with_itself(project, clone):
    clone.commit({PROMPT: BAD})
    assert project.terminal().code == 1


def test_a_ref_that_is_not_there_is_refused_before_a_run(project, clone):
    ran = project.terminal(base_ref="mian")
    assert (ran.code, project.runs) == (2, []) and "'mian' is not in this checkout" in ran.log
    shutil.rmtree(clone.top / ".git")
    assert "in no git repository" in project.terminal().log
