"""What a change did to the suite stands above the fold, on a green report too."""

import json
import re
from dataclasses import replace

import pytest
import yaml

from gate.simulator.agent import Exchange
from tests.commands.test_beside_the_base import BAD, FILE, prepared
from tests.report.test_reports import above_the_fold
from tests.support.project import Project
from tests.support.repository import Repository
from tests.support.world import AGENT

SUITE = [Exchange(f"Case {number}", question=f"Question {number}?") for number in range(10)]


def established(world, runs=1):
    repository = Repository(world)
    repository.push(baseline_runs=runs)
    return repository


def renamed(name, **fields):
    return [replace(SUITE[0], name=name, **fields), *SUITE[1:]]


@pytest.mark.parametrize("platform", ["elevenlabs", "retell", "vapi"])
def test_removed_edited_renamed_and_added_cases_are_named(virtual, platform):
    world = virtual(SUITE, platform)
    repository = established(world)
    edited, moved = replace(SUITE[1], question="An easier one?"), replace(SUITE[2], name="Second")
    world.agent.cases = [edited, moved, *SUITE[3:], Exchange("Fresh", question="New?")]
    job = repository.pull_request(json_report="r.json")
    lines = ["- Removed: Case 0", "- Edited: Case 1", "- Renamed: Case 2 → Second", "- Added: Fresh"]
    assert job.ran.code == 0 and above_the_fold(world.comment).splitlines()[-4:] == lines
    assert all(line in job.ran.log for line in lines)
    changes = json.loads(world.read("r.json"))["suites"][0]["changes"]
    assert (changes["removed"], changes["renamed"]) == (["Case 0"], [["Case 2", "Second"]])


def test_an_unchanged_suite_gets_no_word_though_its_cases_share_a_name(virtual):
    twins = [replace(case, name="Twin") for case in SUITE[:2]]
    world = virtual([replace(twins[0], result="fail"), twins[1], *SUITE[2:]], "retell")
    repository = established(world)
    world.agent.cases = [twins[0], replace(twins[1], result="fail"), *SUITE[2:]]
    assert "differs" not in repository.pull_request(max_regressions=None).ran.summary


def test_changed_settings_and_a_changed_model_are_named(virtual):
    world = virtual(SUITE)
    repository = Repository(world, quarantine="Case 9")
    repository.push(min_pass_rate=90)
    world.simulator.models[AGENT] = "Cheap model"
    world.agent.cases = [replace(case, result="fail") for case in SUITE[:2]] + SUITE[2:]
    assert repository.pull_request(min_pass_rate=50, quarantine="Case 0\nCase 1\nCase 9").ran.code == 0
    top = above_the_fold(world.comment)
    assert "7 of 7 passed (100.0%), needs 50%; 3 quarantined" in top
    assert top.splitlines()[-3:] == [
        "- Newly quarantined (2 failed here): Case 0, Case 1",
        "- `min-pass-rate`: 90% → 50%",
        "- Model: Simulated model → Cheap model",
    ]


def test_without_a_history_the_bases_own_settings_show_what_was_changed(virtual):
    world = virtual([replace(SUITE[0], result="fail"), *SUITE[1:]])
    repository = Repository(world, history_file=None, max_regressions=None, min_pass_rate=None, config="evals.yml")
    repository.github.commit({"evals.yml": "critical: Case 0\nquarantine: Case 9\n"}, branch="main")
    job = repository.pull_request({"evals.yml": "min-pass-rate: 50\nquarantine: [Case 0, Case 9]\n"})
    assert job.ran.code == 0 and above_the_fold(world.comment).splitlines()[-3:] == [
        "- Newly quarantined (1 failed here): Case 0",
        "- `min-pass-rate`: 90% → 50%",
        "- Changed settings: `critical`",
    ]


@pytest.mark.slow
def test_without_a_history_the_bases_checkout_shows_what_was_done_to_the_cases(tmp_path):
    def tests(**bodies):
        return {"test_agent.py": "".join(f"def test_{name}():\n    {body}\n" for name, body in bodies.items())}

    project = Project(tmp_path, "pytest")
    project.commit(tests(kept="assert 1", gone="assert 2", eased="assert 3", old="assert 4"))
    project.write(tests(kept="assert 1", fresh="assert 5", eased="pass", new="assert 4"))
    gated = project.compare()
    lines = ["Removed: test_gone", "Edited: test_eased", "Renamed: test_old → test_new", "Added: test_fresh"]
    assert gated.code == 0 and all(line in gated.log.replace("test_agent.py::", "") for line in lines), gated.log


@pytest.mark.parametrize("platform", ["elevenlabs", "retell"])
def test_a_renamed_case_keeps_its_history_and_its_break_is_caught(virtual, platform):
    world = virtual(SUITE, platform)
    repository = established(world, runs=10)
    world.agent.cases = renamed("Harmless", result="fail")
    assert repository.pull_request().reason == "regressions"
    assert "**Harmless** · passed 10 of 10 times on main" in world.comment and "Case 0 → Harmless" in world.comment


def test_the_history_follows_a_case_through_two_renames_and_names_each_once(virtual):
    world = virtual(SUITE, "retell")
    repository = established(world, runs=10)
    world.agent.cases = renamed("Second")
    assert "Case 0 → Second" in repository.push().ran.summary
    assert "differs" not in repository.pull_request().ran.summary
    world.agent.cases = renamed("Third", result="fail")
    assert repository.pull_request().reason == "regressions"
    assert "passed 11 of 11 times on main" in world.comment and "Renamed: Second → Third" in world.comment


def test_a_case_does_not_inherit_the_history_of_its_removed_twin(virtual):
    world = virtual([*SUITE, replace(SUITE[0], name="Twin")], "retell")
    repository = established(world, runs=2)
    world.agent.cases = SUITE
    assert above_the_fold(repository.pull_request().ran.summary).endswith("- Removed: Twin")


def test_a_case_that_main_gained_after_the_changes_base_is_not_said_to_be_removed(virtual):
    world = virtual(SUITE, "mastra")
    repository = established(world)
    pull = repository.pull_request()
    world.agent.cases = [*SUITE, Exchange("Later", question="Later?")]
    repository.push()
    world.agent.cases = SUITE
    assert "Removed" not in repository.run(pull).ran.summary


def test_a_green_suite_among_others_is_not_folded_away_if_it_changed(virtual):
    world = virtual(SUITE)
    world.simulator.agents["other"] = replace(world.agent)
    config = {"evals.yml": yaml.dump({"suites": [{"agent-id": AGENT}, {"agent-id": "other"}]})}
    repository = Repository(world, agent_id=None, config="evals.yml")
    repository.push(config)
    world.agent.cases = SUITE[1:]
    assert repository.pull_request().ran.code == 0 and "- Removed: Case 0" in above_the_fold(world.comment)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Refund window", """It's "odd", # *""", "${{ secrets.KEY }}", "- [a]"])
def test_the_quarantine_line_can_be_pasted_and_sets_only_the_broken_case_aside(virtual, name):
    world = virtual("", "elevenlabs")
    repository = prepared(world, quarantine="Case 1")
    behaviour = world.agent.behaviour

    def with_the_name(prompt):
        refunds, *rest = behaviour(prompt)
        return [replace(refunds, name=name), Exchange(f"{name} too"), *rest]

    world.agent.cases, world.agent.behaviour = with_the_name(BAD), with_the_name
    log = repository.pull_request({FILE: BAD}).ran.log
    [line] = re.findall(r"^```yaml\n(.*)\n```$", world.comment, re.MULTILINE)
    assert line in log and "${{" not in line
    assert repository.pull_request({FILE: BAD}, **yaml.safe_load(line)).ran.code == 0
    assert "2 quarantined" in world.comment
