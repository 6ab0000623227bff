"""The base is what the base branch really ran, and the checkout is what the verdict is for."""

import hashlib

import pytest

from gate.simulator.agent import Agent
from tests.forge.layouts import BAD, GOOD, LAYOUTS, deploy, prompts_run, suite_under
from tests.support.github import Submodule, pull
from tests.support.repository import HISTORY, Repository
from tests.support.world import AGENT, cases, pull_request

FILE, WORKFLOW = "agent/prompt.md", ".github/workflows/evals.yml"


@pytest.fixture
def repository(virtual):
    world = virtual("", "elevenlabs")
    deploy(world)
    return Repository(world, history_file=None)


def on_main(repository, files):
    return repository.github.commit(files, branch="main")


def job_for(repository, head, sha, workspace, **inputs):
    """A pull request's job with any commit as its merge commit, and any prompt in its workspace."""
    world = repository.world
    repository.github.pulls = [pull(sha=head)]
    world.on("pull_request", pull_request(head), ref="refs/pull/7/merge", sha=sha)
    (world.workspace / "agent").mkdir(exist_ok=True)
    return world.action(**repository.inputs | {"instructions_file": world.write(FILE, workspace)} | inputs)


def merged(repository, head, prompt, **inputs):
    """The job of a pull request whose checkout a step may have changed."""
    github = repository.github
    merge = github.commit(head, parents=[github.branches["main"], commit := github.commit(head)])
    return job_for(repository, commit, merge, prompt, **inputs)


@pytest.mark.parametrize("paths", [None, "agent/*.md"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_swapped_prompt_is_compared_with_the_one_that_main_ran(repository, name, paths):
    layout = LAYOUTS[name].committed(lambda files: Submodule(repository.github.commit(files, parents=[])))
    on_main(repository, layout.main)
    job = repository.pull_request(layout.change, paths=paths, **layout.inputs)
    assert (job.reason, prompts_run(repository.world)) == ("regressions", {GOOD, BAD})


def test_a_submodule_that_cannot_be_read_is_no_comparison_unless_it_stays_as_it_is(repository):
    good, bad = (Submodule(repository.github.commit({"prompt.md": text}, parents=[]), "../x") for text in (GOOD, BAD))
    on_main(repository, {"agent": good})
    job = repository.pull_request({"agent": bad}, instructions_file=FILE)
    assert job.reason == "base-untrusted" and "in a submodule" in job.ran.summary
    job = repository.pull_request({"README": "Hello"}, instructions_file=FILE)
    assert (job.ran.code, len(job.runs)) == (0, 1) and "in a submodule" not in job.ran.summary


def pointer(text):
    oid = hashlib.sha256(text.encode()).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text)}\n"


STORED = {"LFS": (pointer(GOOD), pointer(BAD)), "template": ("Returns take {{ days }}.", "Returns take {{ short }}.")}


@pytest.mark.parametrize("kind", STORED)
@pytest.mark.parametrize(("live", "reason"), [(GOOD, "regressions"), (BAD, "base-untrusted")], ids=["good", "bad"])
def test_a_base_that_is_not_the_finished_prompt_is_never_run(repository, kind, live, reason):
    before, after = STORED[kind]
    deploy(repository.world, live)
    on_main(repository, {FILE: before})
    assert merged(repository, {FILE: after}, BAD).outputs["reason"] == reason
    assert prompts_run(repository.world) <= {GOOD, BAD}


@pytest.mark.parametrize("kind", STORED)
def test_such_a_base_does_not_stand_in_the_way_of_a_harmless_change(repository, kind):
    on_main(repository, {FILE: STORED[kind][0]})
    assert (merged(repository, {"README": "Hello"}, GOOD).code, repository.world.starts) == (0, 1)


def test_a_template_that_the_change_leaves_alone_is_judged_by_the_history(repository):
    repository.push({FILE: GOOD}, instructions_file=FILE, history_file=HISTORY, baseline_runs=10)
    on_main(repository, {FILE: "Returns take {{ days }}."})
    ran = merged(repository, {"values.yml": "days: 14"}, BAD)
    assert ran.outputs["reason"] == "regressions" and "The history alone judges" in ran.summary


@pytest.mark.parametrize("paths", [None, "agent/**"])
def test_a_queue_entry_answers_for_the_entries_ahead_of_it(repository, paths):
    on_main(repository, {FILE: GOOD})
    repository.inputs |= {"instructions_file": FILE, "paths": paths}
    assert repository.merge_queue({FILE: BAD}, {"README": "Hello"}).reason == "regressions"


@pytest.mark.parametrize("max_regressions", [0, None])
def test_a_merge_commit_of_an_older_push_sets_no_success_on_the_new_one(repository, max_regressions):
    github, main = repository.github, on_main(repository, {FILE: GOOD})
    older = github.commit({"README": "Hello"})
    head = github.commit({FILE: BAD}, parents=[older])
    stale = github.commit({"README": "Hello"}, parents=[main, older])
    ran = job_for(repository, head, stale, GOOD, status_context="evals", max_regressions=max_regressions)
    assert (ran.outputs["reason"], repository.world.starts) == ("change-unproven", 0)
    assert [(status["sha"], status["state"]) for status in github.statuses] == [(head, "error")]
    assert job_for(repository, head, stale, BAD).outputs["reason"] == "regressions"


def test_an_agent_that_a_step_deployed_from_such_a_merge_commit_is_not_certified(repository):
    world, github = repository.world, repository.github
    stale = github.commit(parents=[github.branches["main"], older := github.commit()])
    (world.workspace / ".git").mkdir()
    world.write(".git/HEAD", f"{stale}\n")
    ran = job_for(repository, github.commit(parents=[older]), stale, "", instructions_file=None, max_regressions=None)
    assert (ran.outputs["reason"], world.starts) == ("change-unproven", 0)


def test_a_checkout_of_main_on_pull_request_does_not_certify_the_change(repository):
    on_main(repository, {FILE: GOOD})
    assert merged(repository, {FILE: BAD}, GOOD, max_regressions=None).outputs["reason"] == "change-unproven"


@pytest.mark.parametrize("history", [False, True])
def test_a_checkout_of_the_head_is_not_blamed_for_what_main_has_fixed_since(repository, history):
    github, keeping = repository.github, {"instructions_file": FILE, "history_file": HISTORY, "baseline_runs": 10}
    on_main(repository, {FILE: BAD})
    head = github.commit({"README": "Hello"})
    tip = repository.push({FILE: GOOD}, **keeping).sha if history else on_main(repository, {FILE: GOOD})
    ran = job_for(repository, head, github.commit({"README": "Hello"}, parents=[tip, head]), BAD)
    assert ran.code == 0 and ("Update the branch" in ran.summary) == history


def test_a_push_to_a_branch_is_not_blamed_for_what_main_has_fixed_since(repository):
    on_main(repository, {FILE: BAD})
    repository.github.commit(branch="idea")
    on_main(repository, {FILE: GOOD})
    assert repository.push({"README": "Hello"}, branch="idea", instructions_file=FILE).ran.code == 0


def workflow(file, matrix="{}", more=""):
    return f"""\
jobs:
  evals:
    strategy: {{matrix: {matrix}}}
    steps:
      - uses: OWNER/agent-eval-gate@main
        with:
          platform: elevenlabs
          agent-id: {AGENT}
          instructions-file: {file}
          {more}
"""


def script(file):
    return f"""\
jobs:
  evals:
    steps:
      - run: |
          eval-gate run \\
            --instructions-file {file}
"""


SWITCHES = {
    "input": (workflow("old-prompt.md"), workflow("prompt.md")),
    "flag": (script("old-prompt.md"), script("prompt.md")),
    "comment": (workflow("old-prompt.md", more="# Soon prompt.md"), workflow("prompt.md")),
    "matrix": tuple(workflow("${{ matrix.p }}.md", f"{{p: [other, {name}]}}") for name in ("old-prompt", "prompt")),
}


@pytest.mark.parametrize("name", SWITCHES)
def test_a_workflow_that_switches_files_is_compared_with_the_file_that_it_named(repository, name):
    before, after = SWITCHES[name]
    on_main(repository, {"old-prompt.md": GOOD, "prompt.md": BAD, WORKFLOW: before})
    job = repository.pull_request({WORKFLOW: after}, instructions_file="prompt.md")
    assert (job.reason, prompts_run(repository.world)) == ("regressions", {GOOD, BAD})


def test_a_switch_that_cannot_be_followed_excuses_nothing(repository):
    text = workflow("${{ steps.pick.outputs.file }}")
    on_main(repository, {"old-prompt.md": GOOD, "prompt.md": BAD, WORKFLOW: text})
    job = repository.pull_request({WORKFLOW: text + "# Picks another."}, instructions_file="prompt.md")
    assert job.reason == "base-untrusted"


def test_an_edit_of_the_workflow_that_switches_nothing_keeps_the_base(repository):
    deploy(repository.world, GOOD)
    on_main(repository, {"prompt.md": BAD, WORKFLOW: workflow("prompt.md")})
    job = repository.pull_request({WORKFLOW: workflow("prompt.md", more="timeout: 9m")}, instructions_file="prompt.md")
    assert (job.ran.code, len(job.runs)) == (0, 1)


def test_another_workflows_step_does_not_hide_a_switch_in_the_config(repository):
    layout = LAYOUTS["config"]
    on_main(repository, layout.main)
    job = repository.pull_request(layout.change | {WORKFLOW: workflow("sales.md")}, **layout.inputs)
    assert (job.reason, prompts_run(repository.world)) == ("regressions", {GOOD, BAD})


def test_two_suites_that_swap_their_files_are_each_compared_with_their_own(repository):
    repository.world.simulator.agents["sales"] = Agent(cases("P"))
    config = "suites:\n- {agent-id: " + AGENT + ", instructions-file: %s}\n- {agent-id: sales, instructions-file: %s}"
    on_main(repository, {"a.md": GOOD, "b.md": BAD, "evals.yml": config % ("a.md", "b.md")})
    job = repository.pull_request({"evals.yml": config % ("b.md", "a.md")}, config="evals.yml", agent_id=None)
    assert job.reason == "regressions"


def test_an_unchanged_prompt_does_not_excuse_what_else_the_change_broke(repository):
    repository.push({FILE: GOOD}, instructions_file=FILE, history_file=HISTORY, baseline_runs=10)
    repository.world.agent.behaviour = lambda prompt: suite_under(BAD)
    repository.inputs |= {"instructions_file": FILE, "paths": "agent/**"}
    assert repository.pull_request({"agent/tools.py": "Broken"}).reason == "regressions"
    reworded = {FILE: GOOD + "Be kind."}
    assert repository.pull_request({**reworded, "agent/tools.py": "Broken"}).ran.code == 3
    assert repository.pull_request({**reworded, "README": "Hello"}).ran.code == 0
