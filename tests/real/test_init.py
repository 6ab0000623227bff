"""The workflow that `init` wrote, unedited, from its first push to a refused merge on a real Gitea."""

import asyncio
import json
import os

import pytest
import yaml

import gate
from gate.simulator import shop
from gate.simulator.agent import Agent
from gate.simulator.support_suite import PROMPT, support_suite
from tests.real import install
from tests.real.act import ACTION, CHECK_OUT, run_workflow
from tests.real.conftest import require
from tests.real.gitea_runner import Runner
from tests.real.gitea_world import point_at
from tests.support.engine import Container, require_engine
from tests.support.world import AGENT
from tools.examples import make_repository

CHECK = "Agent evals / evals (pull_request)"
STAGING = "b71e04c9d2a653"


@pytest.fixture
def init(monkeypatch, tmp_path):
    """As installed by pip from the action's repository. Returns the workflow."""
    name, _, ref = ACTION.partition("@")
    record = tmp_path / "agent_eval_gate-1.dist-info/direct_url.json"
    record.parent.mkdir()
    record.write_text(json.dumps({"url": f"https://github.com/{name}", "vcs_info": {"requested_revision": ref}}))
    monkeypatch.setattr(gate, "__file__", str(tmp_path / "gate/__init__.py"))

    def run(world, files, *flags):
        make_repository(world.workspace, files)
        ran = world.in_process(["init", *flags], {"PATH": os.environ["PATH"]}, asyncio.new_event_loop)
        assert ran.code == 0 and CHECK in ran.log, ran.log
        return world.read(".github/workflows/evals.yml")

    return run


def test_a_pytest_project(real, gitea, init, tmp_path):
    require_engine()
    require("pytest", install.runners_home())
    workflow = init(real(), shop.FILES)
    repository = gitea.create_repository()
    repository.commit("main", shop.FILES)
    runner = Runner(repository, workflow)
    repository.protect(CHECK)
    # GitHub's own two actions cannot be fetched here. With these packages in sight, pip needs no index.
    [packages] = install.runners_home().glob("lib/python*/site-packages")
    set_up_python = f'echo "PYTHONPATH={packages}" >> "$GITHUB_ENV"'
    stand_ins = {"actions/checkout@v7": CHECK_OUT, "actions/setup-python@v6": set_up_python}

    def propose(branch, edit):
        commit = repository.commit(branch, {"agent.py": shop.FILES["agent.py"].replace(*edit)})
        number = repository.open_pull_request(branch)
        (folder := tmp_path / branch).mkdir()
        job = runner.take("pull_request", commit)
        _, log = run_workflow(job, workflow, folder, stand_ins, {shop.COUNTS: folder})
        assert len(repository.comments(number)) == 1, log
        return repository.comments(number)[0]["body"], repository.try_merge(number).status_code

    comment, status = propose("break", shop.BREAKING_EDIT)
    assert status == 405 and "1 regression" in comment and "refund window" in comment, comment
    comment, status = propose("reword", shop.HARMLESS_EDIT)
    assert status == 200, comment


def answers(prompt):
    failing = [] if "30 days" in prompt else ["Refund window"]
    return support_suite(*failing, seconds=0)


def test_chatvia_with_a_staging_agent_and_the_history_on_its_branch(real, gitea, init):
    require_engine()
    world = real()
    world.agent.instructions = PROMPT
    world.simulator.agents[STAGING] = Agent([], workers=20, name="Support staging", behaviour=answers)
    # Minutes lie between two jobs, so the first one's starts do not count against the second.
    world.simulator.throttle = lambda bucket, limit: (limit, 0)
    files = {"agent/instructions.md": PROMPT}
    flags = ["--platform=chatvia", f"--base-url={world.url}", f"--agent-id={AGENT}", f"--staging-agent-id={STAGING}"]
    # The gate makes at most six starts a minute on Chatvia, and this test runs in real time.
    workflow = init(world, files, *flags, "--baseline-runs=6")
    inputs = yaml.safe_load(workflow)["jobs"]["evals"]["steps"][-1]["with"] | {"api-key": world.simulator.key}
    repository = gitea.create_repository()
    repository.commit("main", files)
    runner = Runner(repository, workflow)
    repository.protect(CHECK)

    def run_job(event, commit):
        job = runner.take(event, commit)
        point_at(world, job)
        ran = Container(world, **inputs).finish()
        job.finish(success=ran.code == 0)
        return ran

    (world.workspace / ".git").rename(world.folder / "unused")
    assert run_job("push", repository.head()).outcome == (0, "pass", "threshold-met")
    assert repository.head("eval-history")

    edited = PROMPT.replace("30 days", "14 days")
    commit = repository.commit("break", {world.write("agent/instructions.md", edited): edited})
    number = repository.open_pull_request("break")
    ran = run_job("pull_request", commit)
    assert ran.code != 0 and "Refund window" in repository.comments(number)[0]["body"], ran.log
    assert repository.try_merge(number).status_code == 405
