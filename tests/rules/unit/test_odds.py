"""The arithmetic of one case's trial."""

from math import exp, prod, sqrt

import pytest
from pytest import approx

from gate.history.model import Tally, tally_of, total
from gate.rules.case_test import (
    Parameters,
    Prior,
    Proof,
    Results,
    fit_prior,
    is_regression,
    log_chance,
    odds_broken,
    shortest_proof,
)
from gate.rules.classify import parameters_for
from gate.rules.suite_test import mantel_haenszel_z
from tests.rules.unit.making import STEADY, means, trials

SCALES = Parameters(Prior(1.8, 0.2), cases=20, bar=27.0, stale_chance=0.0, base_passes=0)
WITH_BASE = SCALES._replace(stale_chance=0.01, base_passes=5)


def results(history, change, base=""):
    return Results(tally_of(history), tally_of(base), tally_of(change))


def chance(marks, after="", prior=SCALES.prior):
    """Worked out one draw at a time, as from Polya's urn, and so without the code under test."""
    urn = {"P": prior.passes + after.count("P"), "F": prior.failures + after.count("F")}
    steps = []
    for mark in marks:
        steps.append(urn[mark] / sum(urn.values()))
        urn[mark] += 1
    return prod(steps)


def test_tallies_add_up():
    assert total([Tally(1, 2), Tally(3, 5)]) == Tally(4, 7)


def test_the_chance_of_results_is_the_urns():
    assert exp(log_chance(SCALES.prior, Tally(3, 2))) == approx(chance("PPPFF"))


def test_the_odds_are_of_a_break_against_no_change_shared_among_the_cases():
    expected = chance("P" * 8, "PPPF") * 0.07**2 * 0.93**3 / chance("PPFFF", "PPPF") / 20
    assert odds_broken(SCALES, results("PPPF", "PPFFF")) == approx(expected)


def test_where_the_base_runs_the_history_may_be_stale():
    def either(marks):
        return 0.99 * chance(marks, STEADY) + 0.01 * chance(marks)

    expected = either("PPF" + "P" * 8) * 0.93**3 / either("PPFFFF") / 20
    assert odds_broken(WITH_BASE, results(STEADY, "FFF", "PPF")) == approx(expected)


def test_overwhelming_odds_do_not_overflow():
    assert odds_broken(SCALES, results("P" * 2000, "F" * 2000)) == approx(exp(100) / 20)


@pytest.mark.parametrize(
    ("histories", "prior"),
    [
        ([], Prior(0.84 * 2, 0.16 * 2)),
        ([Tally()] * 5, Prior(0.84 * 2, 0.16 * 2)),
        ([Tally(30, 0)] * 500, Prior(0.98 * 0.5, 0.02 * 0.5)),
        ([Tally(0, 30)] * 500, Prior(0.05 * 0.5, 0.95 * 0.5)),
        ([Tally(24, 6)] * 93, Prior(0.8 * 8, 0.2 * 8)),
    ],
)
def test_the_prior_follows_the_suite_within_limits(histories, prior):
    assert fit_prior(histories) == approx(prior)


@pytest.mark.parametrize(
    ("scales", "history", "proof"),
    [
        (SCALES, STEADY, Proof(1, 0)),
        (SCALES, "P" * 10, Proof(2, 0)),
        (SCALES, "PPPF" * 2, Proof(12, 0)),
        (SCALES, "PF" * 2, None),
        (SCALES._replace(bar=1), "P" * 10, Proof(1, 0)),
        (WITH_BASE, STEADY, Proof(1, 5)),
        (WITH_BASE, "", Proof(3, 5)),
    ],
)
def test_the_shortest_proof_after_one_failure(scales, history, proof):
    assert shortest_proof(scales, results(history, "F"), 24) == proof


def test_a_proof_must_fit_the_runs():
    assert [shortest_proof(SCALES, results("P" * 10, "F"), runs) for runs in (1, 2)] == [None, Proof(2, 0)]


def test_a_proof_counts_only_the_runs_still_to_come():
    assert shortest_proof(WITH_BASE, results("", "FFF", "PP"), 24) == Proof(1, 3)


def test_one_failure_never_convicts():
    alone = SCALES._replace(cases=1)
    assert [is_regression(alone, results("P" * 1000, change)) for change in ("F", "FF")] == [False, True]


def test_a_tiny_suite_does_not_lower_the_proof_below_a_hundred_to_one():
    for cases in (1, 2):
        tiny = SCALES._replace(cases=cases, bar=1.0)
        assert [is_regression(tiny, results("P" * runs, "FF")) for runs in (3, 5)] == [False, True]


@pytest.mark.parametrize(
    ("base", "expected"), [("PPPP", False), ("PPPPP", True), ("P" * 6 + "FFF", False), ("P" * 7 + "FFF", True)]
)
def test_a_conviction_needs_the_base_to_pass_now(base, expected):
    assert is_regression(WITH_BASE, results(STEADY, "F" * 30, base)) is expected


@pytest.mark.parametrize(("budget", "bar"), [(0, 8.8), (40, 8.8), (100, 12), (200, 22)])
def test_the_bar_rises_with_the_whole_runs_in_reach(budget, bar):
    assert parameters_for(trials((20, STEADY, "P")), means(budget=budget, chooses_cases=False)).bar == bar


def test_the_bar_does_not_fall_as_the_budget_is_spent():
    assert parameters_for(trials((20, STEADY, "PPP", "PP")), means(budget=20, chooses_cases=False)).bar == 12


@pytest.mark.parametrize(("runs", "bar"), [(60, 4), (30, 4), (15, 4 * sqrt(2)), (1, 4 * sqrt(30)), (0, 4 * sqrt(30))])
def test_a_short_history_raises_the_bar(runs, bar):
    assert SCALES._replace(bar=4).bar_for(Tally(runs)) == approx(bar)
    assert SCALES.bar_for(Tally(runs)) == 27


def test_the_scales_follow_the_means():
    steady = trials((20, STEADY, "P"))
    assert parameters_for(steady, means())[1:] == (20, 27, 0, 0)
    assert parameters_for(steady, means(runs_base=True))[1:] == (20, 27, 0.01, 5)
    assert parameters_for([], means(budget=100, chooses_cases=False, runs_base=True))[1:] == (1, 10, 0.01, 1)
    assert [parameters_for(steady, means(size, runs_base=True)).base_passes for size in (1, 5, 9)] == [1, 2, 4]


def test_the_history_is_distrusted_once_many_cases_stray():
    suites = [trials((failing, STEADY, "F"), (10, STEADY, "P")) for failing in (2, 3)]
    suites.append(trials((3, "PF" * 15, "F"), (10, STEADY, "P")))
    assert [parameters_for(suite, means(runs_base=True)).stale_chance for suite in suites] == [0.01, 0.99, 0.01]


def test_the_gap_is_the_mantel_haenszel_statistic():
    worse, same, better = (Tally(3, 1), Tally(1, 2)), (Tally(1, 1), Tally(1, 1)), (Tally(0, 1), Tally(1, 0))
    assert mantel_haenszel_z([worse] * 3 + [same, better]) == approx(
        (3 * 5 / 7 - 1 / 2) / sqrt(3 * 24 / 49 + 1 / 3 + 1 / 4)
    )
    assert mantel_haenszel_z([worse] * 2 + [same]) == 0


def test_after_two_failures_a_pass_on_the_base_can_be_the_more_telling_run():
    scales = WITH_BASE._replace(cases=2, bar=1.0, base_passes=1)
    assert shortest_proof(scales, results("F", "FF", "P"), 24) == Proof(3, 4)
    all_or_nothing = scales._replace(prior=Prior(0.45, 0.05), bar=8.8)
    assert shortest_proof(all_or_nothing, results("", "FF", "P"), 24) == Proof(0, 1)
