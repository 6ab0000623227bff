"""`base-ref` in a terminal and on GitLab, where plain git answers. The repositories are real."""

import asyncio
import shlex

import pytest
import yaml

from tests.forge.layouts import BAD, GOOD, LAYOUTS, deploy, prompts_run
from tests.support.git import ENVIRONMENT, Git
from tests.support.github import Submodule
from tests.support.world import ROOT

pytestmark = pytest.mark.slow

FILE = "agent/prompt.md"
GITLAB = {"GITLAB_CI": "true", "CI_DEFAULT_BRANCH": "main", "CI_MERGE_REQUEST_IID": "7"}


@pytest.fixture
def world(real):
    world = real("", "elevenlabs")
    deploy(world)
    return world


@pytest.fixture
def clone(world):
    return Git.create(world.workspace)


def run(world, env=(), **inputs):
    argv, variables = world.flags("run", {"base_ref": "main", "max_regressions": 0, "min_pass_rate": 0} | inputs)
    return world.in_process(argv, variables | ENVIRONMENT | dict(env), asyncio.new_event_loop, terminal=not env)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_swapped_prompt_is_run_and_compared_with_the_one_that_main_ran(world, clone, name):
    layout = LAYOUTS[name]
    inner = Git.create(clone.top / "agent") if layout.has_submodule else None
    layout = layout.committed(lambda files: Submodule(inner.commit(files)))
    for files, branch in ((layout.main, None), (layout.change, "change")):
        if inner:
            inner("checkout", "--quiet", files["agent"].commit)
        clone.commit(files, branch=branch)
    ran = run(world, paths="agent/*.md", **layout.inputs)
    assert (ran.code, prompts_run(world)) == (1, {GOOD, BAD})


def test_an_uncommitted_edit_is_compared_with_the_bases_file(world, clone):
    clone.commit({FILE: GOOD})
    clone.write({FILE: BAD})
    assert (run(world, instructions_file=FILE).code, prompts_run(world)) == (1, {GOOD, BAD})


def test_a_renamed_file_is_compared_with_its_former_self(world, clone):
    rules = "Be brief.\n" * 20
    clone.commit({"old.md": rules + GOOD})
    clone.commit({"old.md": None, FILE: rules + BAD}, branch="change")
    assert run(world, instructions_file=FILE).code == 1


def test_in_a_ci_a_file_that_differs_from_its_commit_was_built(world, clone):
    clone.commit({FILE: "Returns take {{ days }}."})
    clone.commit({"values.yml": "days: 14"}, branch="change")
    clone.write({FILE: BAD})
    assert (run(world, GITLAB, instructions_file=FILE).code, prompts_run(world)) == (3, {BAD})


@pytest.mark.parametrize(
    ("committed", "edited", "starts"),
    [
        ({"docs/a.md": "B"}, {"notes.txt": "Untracked"}, 0),
        ({"agent/tool.py": "B"}, {}, 1),
        ({"docs/a.md": "B"}, {"agent/tool.py": "Uncommitted"}, 1),
        ({"docs/a.md": "B"}, {"agent/new é/tool.py": "Untracked"}, 1),
        ({"docs/a.md": "B"}, {"agent/tool.py": None}, 1),
    ],
)
def test_paths_counts_every_kind_of_edit(world, clone, committed, edited, starts):
    clone.commit({"agent/tool.py": "A"})
    clone.commit(committed, branch="change")
    clone.commit({"agent/later.py": "On main"}, branch="main")
    clone("checkout", "--quiet", "change")
    clone.write(edited)
    assert (run(world, paths="agent/**", max_regressions=None).code, world.starts) == (0, starts)


def test_paths_may_count_from_the_folder_in_which_the_gate_runs(world, clone):
    clone.commit({"app/agent/tool.py": "A"})
    clone.write({"app/agent/tool.py": "B"})
    world.workspace = clone.top / "app"
    assert (run(world, paths="agent/**", max_regressions=None).code, world.starts) == (0, 1)


def test_the_base_branch_itself_is_never_skipped(world, clone):
    clone.commit({"docs/a.md": "A"})
    assert (run(world, paths="agent/**", max_regressions=None).code, world.starts) == (0, 1)


def test_a_terminal_records_only_the_default_branch_without_edits(world, clone):
    def runs_recorded():
        run(world, base_ref=None, history_file="history.json")
        return world.read("history.json").count('"at"')

    clone.commit({"agent/tool.py": "A"})
    assert runs_recorded() == 1
    clone.commit()
    assert [runs_recorded(), runs_recorded()] == [2, 3]
    clone.write({"agent/tool.py": "B"})
    assert runs_recorded() == 3
    clone.commit(branch="feature")
    assert runs_recorded() == 3


def test_the_gitlab_example_guards_a_merge_request(world):
    """Its job runs on a clone as GitLab makes it: detached, with the merge request's ref alone."""
    example = yaml.safe_load((ROOT / "examples/gitlab/gitlab-ci.yml").read_text())["agent-evals"]
    assert {"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'} in example["rules"]
    origin = Git.create(world.folder / "origin")
    origin.commit({FILE: GOOD})
    clone = Git.create(world.workspace)
    clone("remote", "add", "origin", origin.top.as_uri())
    _, fetch, gate = (line.replace("$CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main") for line in example["script"])
    arguments, variables = world.flags("run", {})

    def pipeline(files, branch):
        clone("fetch", "--quiet", "origin", commit := origin.commit(files, branch=branch))
        clone("checkout", "--quiet", "--detach", commit)
        clone(*shlex.split(fetch)[1:])
        argv = [*shlex.split(gate)[1:], *arguments[1:]]
        return world.in_process(argv, variables | ENVIRONMENT | GITLAB, asyncio.new_event_loop)

    assert (pipeline({"README": "Hello"}, "docs").code, world.starts) == (0, 0)
    assert (pipeline({".gitlab-ci.yml": "edited: true"}, "ci").code, world.starts) == (0, 1)
    assert pipeline({FILE: BAD}, "change").code == 1 and "<failure" in world.read("evals.xml")
