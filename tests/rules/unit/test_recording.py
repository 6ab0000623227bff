"""What a check on the base branch adds to the history."""

from dataclasses import replace
from datetime import timedelta

import pytest

from gate.history.model import Extent, StoredRun, SuiteHistory
from gate.model.reason import Reason, finding
from gate.rules.evidence import Evidence, Rerun
from gate.rules.judge import judge
from gate.rules.recording import check_time, recorded
from tests.rules.unit.making import (
    CHOSEN,
    ON_BASE,
    STEADY,
    again,
    comparison,
    day,
    entry,
    evidence,
    filler,
    past,
    policy,
    repeats,
    run,
)

MOMENT = timedelta(microseconds=1)


def record(first, history=(), *extras, confirm_runs=2, **situation):
    known = evidence(first, history, *extras, **ON_BASE, **situation)
    return recorded(known, judge(known, policy(confirm_runs=confirm_runs)), day(40), ("scope",))


def test_each_repeat_is_a_column():
    extra = repeats(a="PFP", b="?P-")
    found = record(run("FP?", id="x"), (), Rerun(extra.request, replace(extra.run, id="y")), **CHOSEN)
    first = StoredRun("x", "new", day(40), Extent.WHOLE, ("scope",))
    later = [replace(first, id=name, extent=Extent.EXTRA) for name in ("y", "y#2", "y#3")]
    assert found == SuiteHistory((first, *later), {"a": "FPFP", "b": "P?P-", "c": "?---"})
    assert [each.id for each in record("P", (), repeats(a="PP"), **CHOSEN).runs] == [None] * 3


@pytest.mark.parametrize("first", [run("P", finished=False), run("P", finding=finding(Reason.RUN_FAILED)), run("??")])
def test_a_first_run_that_is_incomplete_or_ungraded_is_not_recorded(first):
    assert record(first) == SuiteHistory()


def test_no_run_leaves_no_record():
    assert recorded(Evidence(), judge(Evidence(), policy()), day(0), ()) == SuiteHistory()


def test_runs_of_the_base_unfinished_runs_and_ungraded_runs_are_left_out():
    extras = (again("F", of_base=True), again("F", finished=False), again("?"))
    assert record("P", (), *extras).cases == {"a": "P"}


def test_a_case_that_only_a_later_run_has_is_recorded():
    assert record("P", (), filler("PF")).cases == {"a": "PP", "b": "-F"}


@pytest.mark.parametrize(
    ("first", "extent"),
    [(run("PP?"), "whole"), (run("PP-"), "part"), (run("P", partial=True), "part"), (run("P?"), "extra")],
)
def test_a_run_is_whole_only_if_it_is_complete_and_mostly_graded(first, extent):
    assert record(first).runs[0].extent == extent


def test_a_further_run_is_whole_only_if_it_ran_the_whole_suite():
    assert [each.extent for each in record("PP", (), again("PP"), again("P")).runs] == ["whole", "whole", "extra"]
    chosen = record("PP", (), filler("PP"), repeats(a="P", b="P"), **CHOSEN)
    assert [each.extent for each in chosen.runs] == ["whole", "whole", "extra"]


@pytest.mark.parametrize(
    ("strip", "further", "confirm_runs", "marks"),
    [
        (STEADY, "FFFF", 2, "BBBBB"),
        (STEADY, "PPP", 2, "FPPP"),
        ("PP", "F", 2, "SS"),
        ("P" * 10, "FP", 0, "SSP"),
        ("P", "F", 0, "SS"),
        ("PPB", "P", 2, "KP"),
        ("FFF", "F", 2, "FF"),
    ],
)
def test_a_failure_is_marked_with_what_the_check_made_of_it(strip, further, confirm_runs, marks):
    found = record("F" + "P" * 9, [strip, *[STEADY] * 9], repeats(a=further), confirm_runs=confirm_runs, **CHOSEN)
    assert found.cases["a"] == marks


def test_confirmed_losses_are_recorded_on_every_run_of_their_check():
    found = record("FFFFPPPPPPPP", [STEADY] * 12, again("PPPPFFFFPPPP"), again("FFPPFPPPFFPP"))
    assert [each.losses for each in found.runs] == [True] * 3


def time_of(known, commit, now, job=None, tests_commit=True):
    return check_time(known, comparison(commit=commit, job=job), day(now), tests_commit=tests_commit)


def test_a_check_comes_after_all_that_it_has_read():
    assert time_of(SuiteHistory(), "c", 9) == day(9)
    assert time_of(past("PPP"), "new", 9) == day(9)
    assert time_of(past("PPP"), "new", 0) == day(2) + MOMENT


def test_an_old_job_that_tests_its_own_files_joins_its_commit():
    assert time_of(past("PPPP"), "c2", 9) == day(3) - MOMENT
    assert time_of(past("PPP"), "c0", 9, tests_commit=False) == day(9)
    assert time_of(past("PPP"), "c2", 9) == day(9)
    assert time_of(SuiteHistory((StoredRun("x", None, day(0)), StoredRun("y", "c", day(1)))), None, 9) == day(9)


def test_an_old_job_that_was_never_recorded_comes_before_the_newer_jobs_of_other_commits():
    known = SuiteHistory(tuple(entry(number, job=10 * number) for number in (1, 2, 3)))
    assert time_of(known, "lost", 9, job=15) == day(2) - MOMENT
    assert time_of(known, "lost", 9, job=20) == day(3) - MOMENT
    assert time_of(known, "c3", 9, job=25) == day(9)


def test_every_run_notes_the_job_that_made_it():
    assert [each.job for each in record("P", (), filler("P"), job=7).runs] == [7, 7]


@pytest.mark.parametrize(("strip", "mark"), [(STEADY, "S"), ("F" + STEADY, "F"), ("", "F")])
def test_a_quarantined_case_is_doubted_when_it_ends_a_clean_record(strip, mark):
    known = evidence("FP", [strip, STEADY], **ON_BASE)
    assert recorded(known, judge(known, policy(quarantine=("a",))), day(40), ()).cases["a"] == mark
