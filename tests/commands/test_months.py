"""A few random months of a repository's life, and proof that the model notices flaws. `make campaign` plays many."""

import pytest

from gate.commands import comparison
from gate.forge.github import repository
from gate.forge.github.branch import Branch
from gate.report import result
from gate.rules import recording
from gate.rules.difference import SuiteChanges
from tests.support.months import SETUPS, Setup, month

_commit = Branch.commit


@pytest.mark.slow
def test_a_month_does_no_harm():
    assert month(0)[0] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, len(SETUPS)))
def test_a_month_does_no_harm_in_the_other_setups(seed):
    assert month(seed)[0] == []


async def _the_changes_own_file(path, tested_path, *_):
    return tested_path and tested_path.read_bytes()


async def _taken_as_saved(*arguments):
    await _commit(*arguments)
    return True


FLAWS = {
    "forgets main's breaks": (
        "a harmless change is red",
        Setup("chatvia", "deployed", "artifacts"),
        ["break_main", "innocent_pull_request", "innocent_pull_request"],
        (recording, "_flagged", lambda strip, judged: strip.replace("F", "P")),
    ),
    "sees only the last entry of a queue": (
        "green with a break",
        Setup("elevenlabs", "file", None),
        ["merge_queue"] * 3,
        (repository, "_of_merge_group", lambda client: [{"filename": "README.md"}]),
    ),
    "takes a change for no change": (
        "green with a break",
        Setup("vapi", "file", None),
        ["move_prompt", "guilty_pull_request", "guilty_pull_request"],
        (comparison, "_at_base", _the_changes_own_file),
    ),
    "hides edits of the suite": (
        "green with an unseen edit of the suite",
        Setup("chatvia", "deployed", "artifacts"),
        ["break_hidden_by_a_suite_edit"] * 3,
        (result, "suite_changes", lambda *_: SuiteChanges()),
    ),
    "gives up a lost race": (
        "a run was lost",
        Setup("chatvia", "deployed", "branch"),
        ["overlap"],
        (Branch, "commit", _taken_as_saved),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", FLAWS)
def test_the_model_notices_a_flawed_gate(monkeypatch, flaw):
    harm, setup, days, patch = FLAWS[flaw]
    assert month(0, setup, days)[0] == []
    monkeypatch.setattr(*patch)
    assert any(each.endswith(harm) for each in month(0, setup, days)[0])
