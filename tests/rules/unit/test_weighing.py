"""Where cases stand, whether the suite has lost, and the round that follows."""

import pytest

from gate.history.model import Tally
from gate.rules.case_test import Parameters, Prior, Proof, Results, odds_broken
from gate.rules.classify import Classification, parameters_for, runs_wanted, weigh
from gate.rules.reruns import Round, next_round
from gate.rules.suite_test import Loss, Losses
from tests.rules.unit.making import STEADY, means, trials

BOTH = means(runs_base=True)
WHOLE = means(chooses_cases=False)
WHOLE_BOTH = means(chooses_cases=False, runs_base=True)
NOTHING = means(budget=0)
A, AB = ("a",), ("a", "b")


def among_steady(*groups):
    return trials(*groups, (20 - sum(group[0] for group in groups), STEADY, "P"))


def planned(suite, left):
    return next_round(suite, weigh(suite, left), left)


@pytest.mark.parametrize(
    ("marks", "left", "standing"),
    [
        ((STEADY, "FFFF"), means(), Classification.REGRESSED),
        ((STEADY, "F"), means(), Classification.UNCONFIRMED),
        ((STEADY, "FP"), means(), Classification.UNCONFIRMED),
        ((STEADY, "FPPPP"), means(), Classification.FLAKY),
        (("PF" * 15, "F"), means(), Classification.FLAKY),
        ((STEADY, "F"), NOTHING, Classification.UNPROVEN),
        ((STEADY, "F"), means(budget=-5), Classification.UNPROVEN),
        ((STEADY, "F"), means(rounds_done=4), Classification.UNCONFIRMED),
        ((STEADY, "F"), means(rounds_done=5), Classification.UNPROVEN),
        (("P" * 10, "FFP"), NOTHING, Classification.SUSPECT),
        (("F" + STEADY, "F"), NOTHING, Classification.SUSPECT),
        (("", "F" * 9), means(budget=1), Classification.UNCONFIRMED),
        (("", "F" * 10), means(budget=1), Classification.UNPROVEN),
        (("", "F", "PFF"), BOTH, Classification.FAILS_ON_BASE),
        (("", "FP", "PF"), BOTH, Classification.FLAKY),
    ],
)
def test_where_a_failing_case_stands(marks, left, standing):
    assert weigh(among_steady((1, *marks)), left).classifications == {"a": standing}


def test_a_fix_needs_as_much_proof_as_a_break():
    suite = trials((1, "F" * 30, "PPPP"), (1, "F" * 30, "PP"), (18, "PF" * 15, "P"))
    assert weigh(suite, means()).fixed == A
    assert weigh(trials((1, "F" * 300, "PP")), means()).fixed == A


@pytest.mark.parametrize(
    ("groups", "left", "expected"),
    [
        ([], means(), None),
        ([(2, "PPP", "F")], means(), Round(AB, 2, (), 0)),
        ([(2, "PPP", "F")], means(budget=4), Round(AB, 2, (), 0)),
        ([(2, "PPP", "F")], means(budget=3), Round(AB, 1, (), 0)),
        ([(1, "P" * 9, "F"), (1, STEADY, "F")], means(budget=1), Round(("b",), 1, (), 0)),
        ([(1, "", "F")], means(rounds_done=1), Round(A, 6, (), 0)),
        ([(1, "", "F")], means(rounds_done=4), Round(A, 9, (), 0)),
        ([(2, STEADY, "F")], WHOLE, Round(AB, 1, (), 0)),
        ([(1, "", "F")], means(20, 100, False, rounds_done=1), Round(A, 2, (), 0)),
        ([(1, "", "F")], means(20, 100, False, rounds_done=2), Round(A, 5, (), 0)),
        ([(2, "", "F")], BOTH, Round(AB, 2, AB, 2)),
        ([(2, "", "F")], means(budget=3, runs_base=True), Round(A, 1, A, 1)),
        ([(2, "", "F")], means(budget=2, runs_base=True), Round(A, 1, A, 1)),
        ([(2, "", "F")], means(budget=1, runs_base=True), Round((), 0, A, 1)),
        ([(1, "", "F")], means(20, 20, False, True), Round((), 0, A, 1)),
        ([(1, "", "F")], WHOLE_BOTH, Round(A, 1, A, 1)),
        ([(1, STEADY, "F" * 8)], BOTH, Round((), 0, A, 2)),
        ([(1, STEADY, "F", "P" * 8), (1, "", "F")], BOTH, Round(AB, 1, (), 0)),
    ],
)
def test_the_likeliest_break_shapes_the_round_within_the_budget(groups, left, expected):
    assert planned(among_steady(*groups), left) == expected


SHAKY = "PPPF" * 7


@pytest.mark.parametrize(
    ("groups", "left", "loss"),
    [
        ([(2, STEADY, "FPFPFP"), (2, STEADY, "P")], NOTHING, Loss.NO),
        ([(6, STEADY, "FPP"), (6, STEADY, "P")], NOTHING, Loss.CONVICTED),
        ([(6, STEADY, "FPP"), (1, "", "P"), (1, "P", "")], NOTHING, Loss.CONVICTED),
        ([(6, STEADY, "F"), (6, STEADY, "P")], means(), Loss.OPEN),
        ([(6, STEADY, "FFFFF"), (6, STEADY, "P")], NOTHING, Loss.NO),
        ([(10, SHAKY, "F"), (10, SHAKY, "P")], means(budget=20), Loss.OPEN),
        ([(10, SHAKY, "F"), (10, SHAKY, "P")], means(budget=19), Loss.NO),
        ([(10, SHAKY, "F"), (10, SHAKY, "P")], means(rounds_done=5), Loss.NO),
        ([(5, SHAKY, "F"), (15, SHAKY, "P")], means(), Loss.NO),
        ([(2, "PPP", "F")], means(), Loss.NO),
        ([(9, "", "FP", "PP"), (1, "", "P", "P")], means(20, 0, False, True), Loss.CONVICTED),
        ([(8, "", "FP", "PP"), (1, "", "P", "P")], means(20, 0, False, True), Loss.NO),
        ([(3, "", "FP", "PP")], WHOLE_BOTH, Loss.OPEN),
        ([(5, STEADY, "FP", "PP")], means(20, 0, False, True), Loss.CONVICTED),
        ([(9, STEADY, "FP", "FP")], WHOLE_BOTH, Loss.NO),
        ([(9, STEADY, "FP", "FP"), (1, STEADY, "P")], BOTH, Loss.OPEN),
        ([(9, "", "FP", "PP"), (1, "", "P")], BOTH, Loss.NO),
        ([(3, "", "FFP", "PP"), (1, "", "P")], BOTH, Loss.OPEN),
    ],
)
def test_many_small_losses(groups, left, loss):
    assert weigh(trials(*groups), left).losses.finding is loss


def test_losses_are_shown_without_the_lean_of_chosen_repeats():
    suite = trials((1, "PP", "FPP"), (1, "PF", "PFF"), (1, "P", "P"), (1, "", "F"), (1, "P", ""))
    assert weigh(suite, NOTHING).losses == Losses(Loss.NO, 3, Tally(4, 1), Tally(2, 1))
    assert weigh(suite, means(20, 0, False)).losses == Losses(Loss.NO, 3, Tally(4, 1), Tally(4, 3))
    suite = trials((1, "", "FFP", "PP"), (1, "", "PF", "F"), (1, "", "F", "P"), (1, "", "P"))
    assert weigh(suite, means(20, 0, True, True)).losses == Losses(Loss.NO, 2, Tally(2, 1), Tally(2, 2))
    assert weigh(suite, means(20, 0, False, True)).losses == Losses(Loss.NO, 3, Tally(3, 1), Tally(2, 4))
    assert weigh(suite[:3], means(20, 0, True, True)).losses.cases == 3


@pytest.mark.parametrize(
    ("marks", "left", "sides"),
    [
        ((SHAKY, "FP"), means(), (1, 0)),
        ((SHAKY, "FP"), BOTH, (1, 1)),
        ((SHAKY, "FP"), means(budget=39, runs_base=True), (0, 1)),
        (("PF" * 15, "FP", "PP"), means(20, 39, False, True), (1, 0)),
    ],
)
def test_open_losses_buy_the_whole_suite_on_the_side_that_is_behind(marks, left, sides):
    suite = trials((8, *marks))
    keys = tuple(trial.key for trial in suite)
    change, on_base = sides
    assert planned(suite, left) == Round(keys if change else (), change, keys if on_base else (), on_base)


def test_cases_that_need_only_one_side_leave_room_for_each_other():
    suite = among_steady((1, STEADY, "F"), (1, "", "F", "P" * 6))
    assert planned(suite, means(budget=3, runs_base=True)) == Round(AB, 1, A, 1)


@pytest.mark.parametrize(("base", "wanted"), [(7, Proof(0, 3)), (10, None)])
def test_a_case_beyond_proof_gets_ten_runs_a_side_to_show_a_flake(base, wanted):
    hopeless = weigh([], BOTH).parameters._replace(cases=10**30)
    assert runs_wanted(hopeless, Results(Tally(), Tally(passed=base), Tally(failed=10)), BOTH) == wanted


def test_a_faint_suspicion_is_worth_single_runs_but_not_a_whole_one():
    scales = Parameters(Prior(1.8, 0.2), cases=100, bar=8.8, stale_chance=0.0, base_passes=0)
    faint = Results(Tally(9, 1), Tally(), Tally(1, 2))
    assert 0.0025 < odds_broken(scales, faint) < 0.03
    assert runs_wanted(scales, faint, means(100, 2000))
    assert runs_wanted(scales, faint, means(100, 2000, chooses_cases=False)) is None


def test_a_whole_run_of_one_case_costs_one():
    assert means(size=1, budget=3, chooses_cases=False).affordable == 3


@pytest.mark.parametrize(("left", "learns"), [(WHOLE_BOTH, True), (BOTH, False)])
def test_only_whole_runs_of_the_base_show_how_flaky_the_suite_is(left, learns):
    steady, flaky = (parameters_for(trials((20, "", "P", base)), left).prior for base in ("PPPP", "PFPF"))
    assert (steady != flaky) is learns
