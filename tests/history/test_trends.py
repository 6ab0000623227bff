"""What a history shows over time."""

import random
from dataclasses import replace

import pytest

from gate.history.model import Extent, SuiteHistory
from gate.history.trends import broken, flaky, points, slipping
from tests.history.test_stored import run_on, suite_of


def drawn(rates, cases):
    draw = random.Random(1).random
    outcomes = {str(case): "".join("P" if draw() < rate else "F" for rate in rates) for case in range(cases)}
    return SuiteHistory(tuple(map(run_on, range(len(rates)))), outcomes)


def test_a_case_that_halves_its_pass_rate_three_times_is_named():
    assert len(slipping(drawn([0.98] * 10 + [0.5] * 5 + [0.25] * 5 + [0.12] * 10, 1000))) >= 950


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.7, 0.9])
def test_a_steady_case_is_seldom_named(rate):
    assert len(slipping(drawn([rate] * 30, 2000))) <= 16


def test_a_case_that_recovered_or_left_the_suite_is_not_slipping():
    start = "P" * 15 + "F" * 8
    assert slipping(suite_of(start + "PPP", start + "FF-", start + "PFF")) == [("c", (15, 0), (1, 10))]


def test_repeats_in_one_bad_minute_are_no_slip():
    history = suite_of("P" * 20 + "FFFF")
    runs = (*history.runs[:21], *(replace(run, extent=Extent.RERUN) for run in history.runs[21:]))
    assert slipping(replace(history, runs=runs)) == []


def test_a_broken_case_has_the_commit_at_which_it_began_to_fail():
    assert broken(suite_of("FFFFFFFF", "PP?FFFFF", "PPPPPPFF")) == [("b", 5, "c3"), ("a", 8, None)]


def test_a_confirmed_break_needs_no_long_run_of_failures():
    assert broken(suite_of("PPPPPPBB")) == [("a", 2, "c6")]


def test_a_case_that_failed_for_one_stretch_is_not_flaky():
    assert flaky(suite_of("FPFPPP", "PFPFPF", "PPFFFP")) == [("b", (3, 3)), ("a", (4, 2))]


def test_the_whole_runs_of_one_job_make_one_point():
    runs = (run_on(0, tokens=10), run_on(0, id="x", tokens=30), run_on(0, id="y", extent=Extent.RERUN), run_on(1))
    found = points(SuiteHistory(runs, {"a": "PFFP", "b": "PP-?"}))
    assert [(point.commit, point.tally, point.tokens) for point in found] == [("c0", (3, 1), 20), ("c1", (1, 1), None)]
