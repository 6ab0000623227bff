"""The history's branch on a real Gitea."""

import pytest

from gate.history.format import parse_history
from tests.real.gitea_world import OnGitea
from tests.support.world import cases

pytestmark = pytest.mark.slow

BRANCH = "eval-history"
GATED = {"history_branch": BRANCH, "max_regressions": 0, "min_pass_rate": 0}


def stored(forge):
    return parse_history(forge.repository.request("GET", "/raw/history.json", params={"ref": BRANCH}).content)[0]


def test_from_a_first_push_to_a_red_pull_request(gitea, virtual):
    forge = OnGitea(virtual("P" * 5), gitea)
    forge.start("push", "main")
    for runs in (10, 11):
        ran = forge.world.action(**GATED, baseline_runs=10)
        assert (ran.code, ran.warnings, len(stored(forge)[0].runs)) == (0, [], runs)
    commits = forge.repository.call("GET", "/commits", params={"sha": BRANCH})
    assert commits[-1]["parents"] == []
    assert {file["filename"].rpartition(".")[2] for each in commits for file in each["files"]} == {"json", "md", "svg"}

    forge.commit("change", {"prompt.md": "worse"})
    forge.open_pull("change")
    forge.start("pull_request", "change")
    forge.world.agent.cases = cases("FPPPP")
    assert forge.world.action(**GATED).outcome == (1, "fail", "regressions")
    assert forge.repository.head(BRANCH) == commits[0]["sha"]


def test_four_jobs_that_write_at_once_lose_no_run(gitea, real):
    forge = OnGitea(real("PP"), gitea)
    world = forge.world
    forge.start("push", "main")
    # Two are legs of their own, and two test the same agent. The first round races to create the branch too.
    world.simulator.agents |= {"sales": world.agent, "billing": world.agent}
    legs = [{}, {}, {"agent_id": "sales"}, {"agent_id": "billing"}]
    for _ in range(2):
        jobs = [world.spawn(**GATED, name="Agents", **leg) for leg in legs]
        assert [(ran.code, ran.warnings) for ran in map(world.finish, jobs)] == [(0, [])] * 4
    history = stored(forge)
    assert sorted(len(suite.runs) for suite in history) == [2, 2, 4]
    assert {run.id for suite in history for run in suite.runs} == {run.id for run in world.simulator.runs}


@pytest.mark.parametrize("obstacle", ["token", "token later", "rule", "user's branch"])
def test_what_keeps_the_gate_from_writing_is_found_before_a_run(gitea, virtual, obstacle):
    forge = OnGitea(virtual("PP"), gitea)
    forge.start("push", "main")
    if obstacle == "token later":
        forge.world.action(**GATED)
    if obstacle == "rule":
        forge.repository.call("POST", "/branch_protections", json={"rule_name": "eval-*", "enable_push": False})
    elif obstacle == "user's branch":
        forge.commit(BRANCH, {"notes.txt": "Mine"})
    else:
        forge.world.env["INPUT_GITHUB-TOKEN"] = gitea.create_token(gitea.owner, "read:repository")
    tip, starts = forge.repository.head(BRANCH), forge.world.starts
    ran = forge.world.action(**GATED)
    assert (ran.code, forge.world.starts, forge.repository.head(BRANCH)) == (2, starts, tip)
    assert {"rule": "branch rules", "user's branch": "not the gate"}.get(obstacle, "contents: write") in ran.log


def test_the_first_job_takes_over_the_artifacts(gitea, virtual):
    forge = OnGitea(virtual("PP"), gitea)
    world = forge.world
    forge.start("push", "main")
    ran = world.action(history_file="history.json", baseline_runs=5)
    forge.upload(ran.outputs["history-artifact"], world.read("history.json"))
    (world.workspace / "history.json").unlink()
    forge.commit("main", {"a": "b"})
    forge.start("push", "main")
    world.action(**GATED, baseline_runs=5)
    assert (world.starts, len(stored(forge)[0].runs)) == (6, 6)
