"""Each sentence of a report claims only what was observed."""

import re
from dataclasses import replace

import pytest

from gate.report.markup import contrasted
from gate.simulator.agent import Exchange
from tests.commands.test_beside_the_base import BAD, FILE, REWORDED, prepared
from tests.report.test_reports import above_the_fold
from tests.support.histories import stored
from tests.support.project import Project
from tests.support.repository import Repository
from tests.support.world import cases


def test_an_unchanged_file_without_a_history_says_that_regressions_were_not_checked(virtual):
    world = virtual("", "elevenlabs")
    assert prepared(world).pull_request({"tools.py": "new"}).ran.code == 0
    assert "Regressions were not checked" in above_the_fold(world.comment) and "broke nothing" not in world.comment


def test_the_base_is_said_to_be_compared_only_if_it_ran(virtual):
    world = virtual("", "elevenlabs")
    repository = prepared(world)
    assert "the base's file" not in repository.pull_request({FILE: REWORDED}).ran.summary
    assert "with the base's file to compare" in repository.pull_request({FILE: BAD}).ran.summary


@pytest.mark.slow
def test_a_local_report_speaks_of_commits_and_of_no_platform(tmp_path):
    project = Project(tmp_path, "pytest")
    suite = "import pytest, agent\n@pytest.mark.parametrize('n', range(9))\ndef test(n):\n    assert n in agent.KNOWN"
    base = project.commit({"test_agent.py": suite, "agent.py": "KNOWN = range(9)"})
    project.write({"agent.py": "KNOWN = range(8)"})
    gated = project.compare()
    assert gated.outcome == ("fail", "regressions")
    assert f"Tested this checkout, with the base commit {base[:7]} to compare." in gated.log
    assert not re.search("platform|base's file|deployed|quarantine:", gated.log)


def test_a_case_that_was_not_run_again_is_neither_flaky_nor_excused(virtual):
    world = virtual("F" + "P" * 19)
    history = world.write("h.json", stored("PFFPFFFPFP", *["P" * 10] * 19))
    world.store_artifacts()
    assert (world.action(max_regressions=0, history_file=history).code, world.starts) == (0, 1)
    assert "not run again, so neither blamed nor excused: Case 1." in above_the_fold(world.comment)
    assert "flaky" not in world.comment and "Not caused" not in world.comment


def test_a_quarantined_case_is_not_said_to_be_innocent(virtual):
    summary = virtual("FFP").action(quarantine="Case 1").summary
    assert "#### Quarantined" in summary and "Not caused" not in summary


def test_a_deployed_agent_is_worse_than_the_record_and_not_broken_by_the_change(virtual):
    world = virtual("P" * 20)
    repository = Repository(world)
    repository.push(baseline_runs=10)
    world.agent.cases = cases("F" + "P" * 19)
    job = repository.pull_request()
    assert job.reason == "regressions" and "#### Worse than the base branch's record" in above_the_fold(world.comment)
    assert "by this change" not in world.comment + job.ran.log


def test_a_report_says_when_the_base_does_no_better(virtual):
    world = virtual("", "elevenlabs")
    repository = prepared(world, base=BAD, critical="Refund window")
    assert repository.pull_request({FILE: BAD + "Be kind."}).reason == "critical-failed"
    assert "The base does no better" in above_the_fold(world.comment)


def test_the_headline_of_a_pooled_threshold_has_the_figures_that_were_judged(virtual):
    world = virtual("FFF" + "P" * 17)
    world.agent.later = [cases("P" * 20)]
    assert Repository(world, min_pass_rate=90).push().ran.code == 0
    top = above_the_fold((world.folder / "summary").read_text())
    assert "57 of 60 passed in 3 runs (95.0%), needs 90%" in top and "The first run passed 17 of 20" in top


def test_the_base_branchs_job_names_slipping_cases(virtual):
    world = virtual("F" + "P" * 19)
    world.on("push")
    world.store_artifacts()
    history = world.write("h.json", stored("P" * 15 + "PFFPFFFPFFFPFF", *["P" * 29] * 19))
    assert "Slipping on this branch: Case 1 (passed " in above_the_fold(world.action(history_file=history).summary)


def test_a_skip_shows_the_globs_and_the_changed_files(virtual):
    repository = Repository(virtual(), history_file=None, max_regressions=None, paths="agent/**\n*.py")
    ran = repository.pull_request({"agents/prompt.md": "A"}).ran
    assert "- `paths`: `agent/**`, `*.py`\n- Changed files: `agents/prompt.md`" in above_the_fold(ran.summary)
    assert "Changed files: agents/prompt.md" in ran.log


def test_a_green_terminal_run_shows_the_answers_that_failed(virtual):
    ran = virtual([Exchange("Refunds", "fail", answer="Within 14 days."), *cases("P" * 19)]).cli()
    assert ran.code == 0 and "Answer: Within 14 days." in ran.log


def test_a_case_without_a_name_has_its_question_beside_its_id_where_details_are_shown(virtual):
    world = virtual([replace(case, question="Where is my order?") for case in cases("FP")], "responsecx")
    assert world.action().summary.count("(Where is my order?)") == 2
    assert "my order" not in world.action(details="none").summary


def test_the_words_that_differ_are_bold():
    pair = contrasted("You have 30 days, of course.", "you have 14 working days of course", 240)
    assert pair == ("You have **30** days, of course.", "you have **14 working** days of course")


def test_answers_with_little_in_common_are_not_marked():
    assert "**" not in "".join(contrasted("You have 30 days.", "Sorry, I cannot help you.", 240))


def test_the_excerpt_of_a_long_answer_shows_the_difference():
    opening, ending = "Thank you for asking. " * 50, " days." + " Goodbye now." * 50
    before, now = contrasted(f"{opening}You have 30{ending}", f"{opening}You have 14{ending}", 240)
    assert before.startswith("… ") and before == now.replace("**14**", "**30**") != now
