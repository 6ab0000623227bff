"""`eval-gate history`, and the history's branch outside Actions."""

import asyncio
import os
import subprocess

import pytest

from tests.support.repository import Repository
from tests.support.world import ROOT, cases

BRANCH = "eval-history"
PATH = {"PATH": os.environ["PATH"]}


def show(world, *arguments, env=()):
    return world.in_process(["history", *arguments], PATH | dict(env), asyncio.new_event_loop, terminal=True)


def played(virtual, **store):
    """The first case breaks, the second slips and the third is flaky."""
    repository = Repository(virtual("PPPP"), name="Support", max_regressions=None, **store)
    repository.push(baseline_runs=20)
    for marks in ["FFFP", "FFPP", "FFFP", "FPPP", "FFPP", "FFPP"]:
        repository.world.agent.cases = cases(marks)
        repository.last = repository.push()
    return repository


def fetch(github, world):
    """Makes the workspace a clone that has fetched the history's branch."""
    world.write("history.json", github.files[github.branches[BRANCH]]["history.json"])
    commit = "-c user.name=Dev -c user.email=dev@example.com commit -qm History"
    for command in ("init -q", "add history.json", commit, f"update-ref refs/remotes/origin/{BRANCH} HEAD"):
        subprocess.run(["git", *command.split()], cwd=world.workspace, env=PATH, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("store", ["file", "artifacts", "branch", "fetched branch"])
def test_it_shows_the_same_from_every_store(virtual, store):
    on_branch = {"history_file": None, "history_branch": BRANCH} if "branch" in store else {}
    repository = played(virtual, **on_branch)
    world = repository.world
    if store == "file":
        ran = show(world, "--history-file", world.write("saved.json", repository.last.history))
    elif store == "fetched branch":
        fetch(world.github, world)
        ran = show(world)
    else:
        ran = show(world, env=world.environment({}) | {"GITHUB_TOKEN": world.github.token})
    words = " ".join(ran.log.split())
    assert ran.code == 0 and words.startswith(f"Support: 50.0% passed at {repository.last.sha[:7]} on ")
    assert words.count("█" * 20 + " 100.0%") == 1 and "The history holds 26 runs." in words
    assert "Broken cases Failed in a row Since Case 6 times " in words and " Case 1 Slipping" in words
    assert "Slipping cases Passed before Passes now Case 20 of 20 1 of 6 Case 2" in words
    assert words.endswith("Flakiest cases Passed Case 24 of 26 Case 3")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_it_shows_every_stored_version(virtual, version):
    ran = show(virtual(), "--history-file", str(ROOT / f"tests/formats/history-{version}.json"))
    assert ran.code == 0 and ran.log.startswith("Support: ")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 3, "git fetch origin eval-history"),
        ([], 3, "no job has recorded a history yet"),
        (["--history-file", "gone.json"], 3, "gone.json: No such file"),
        (["--history-file", str(ROOT / "README.md")], 3, "it is not JSON"),
        (["--history-branch", "a b"], 2, "not a branch's name"),
        (["--history-branch", "a", "--history-file", "b"], 2, "shows one history"),
    ],
)
def test_it_says_why_it_has_nothing_to_show(virtual, arguments, code, said):
    ran = show(virtual(), *arguments)
    assert ran.code == code and said in ran.log


def test_outside_actions_a_change_is_judged_by_the_fetched_branch_and_the_base_is_refused(virtual, real):
    repository = Repository(virtual("PPPP"), history_file=None, history_branch=BRANCH)
    repository.push(baseline_runs=10)
    world = real("FPPP")
    fetch(repository.github, world)
    gated = {"history_branch": BRANCH, "max_regressions": 0, "min_pass_rate": 0}
    on_base = world.cli(env=PATH | {"EVAL_GATE_ON_BASE": "true"}, **gated)
    assert (on_base.code, world.starts) == (2, 0) and "only a job in Actions" in on_base.log
    assert world.cli(env=PATH | {"EVAL_GATE_ON_BASE": "false"}, **gated).code == 1
