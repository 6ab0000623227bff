"""What holds for any results, as seeded property tests."""

from dataclasses import replace
from itertools import product
from random import Random

import pytest

from gate.history.model import Tally
from gate.rules.case_test import CaseTest, Results, State
from gate.rules.classify import OF_THE_BASE, Classification
from gate.rules.suite_test import drop_of
from tests.rules.scripted import BESIDE_BASE, CHOSEN, LOCAL, STAGING, WHOLE, checked

SETUPS = [CHOSEN, WHOLE, BESIDE_BASE, STAGING, LOCAL]
TRIALS = 80
each_setup = pytest.mark.parametrize("setup", SETUPS, ids=["chosen", "whole", "base", "staging", "local"])


def outcomes(random, chance, length=40):
    return "".join("P" if random.random() < chance else "F" for _ in range(length))


def flaky_suite(random, size, runs):
    """The change, the history and the base of an agent that has not changed."""
    chances = [random.choice([1, 1, 0.9, 0.7, 0.4, 0]) for _ in range(size)]
    return [[outcomes(random, chance, length) for chance in chances] for length in (40, runs, 40)]


@each_setup
def test_a_steady_case_that_fails_every_run_is_never_green_at_any_budget(setup):
    random = Random(1)
    for _ in range(TRIALS):
        size, runs = random.choice([1, 3, 12, 40]), random.randint(1, 30)
        change, history, base = flaky_suite(random, size, runs)
        failures = random.randint(0, runs // 5)
        record = sorted("F" * failures + "P" * (runs - failures), key=lambda _: random.random())
        change[0], history[0], base[0] = "F", "".join(random.choice([record, sorted(record, reverse=True)])), "P"
        done = checked(setup, change, history, base, size=size, confirm_runs=random.randint(0, 10))
        assert not done.green, history[0]


@each_setup
def test_every_excuse_has_its_evidence_and_the_budget_is_a_ceiling(setup):
    random = Random(2)
    for _ in range(TRIALS):
        size, budget = random.choice([3, 12]), random.randint(0, 10)
        done = checked(setup, *flaky_suite(random, size, random.choice([0, 3, 10])), size=size, confirm_runs=budget)
        assert done.cost <= 1 + budget
        for case in done.judgement.cases:
            if case.classification is Classification.FLAKY:
                assert case.tally.passed and case.tally.failed
            if case.classification in OF_THE_BASE:
                assert case.base_tally.failed > case.base_tally.passed or case.record.outcomes.count("F") > 2
            if case.classification is Classification.NOT_RERUN:
                assert not case.repeats


@pytest.mark.parametrize("setup", [CHOSEN, BESIDE_BASE, LOCAL], ids=["chosen", "base", "local"])
def test_three_failures_do_not_convict_while_more_runs_are_cheap(setup):
    for size, runs, failures in product([1, 2, 20, 200], [1, 10, 30], [2, 3]):
        assert checked(setup, ["F" * failures + "P"], ["P" * runs], size=size).reason != "regressions"


@pytest.mark.parametrize(("chooses", "runs_base", "cases"), list(product([True, False], [True, False], [3, 100])))
def test_more_failures_or_a_better_base_never_lower_the_suspicion_of_a_case(chooses, runs_base, cases):
    random, test, worst_first = Random(3), CaseTest(cases, chooses, runs_base, affordable=8), list(State)

    def tally(most):
        runs = random.randint(0, most)
        passed = random.choice([0, runs, random.randint(0, runs)])
        return Tally(passed, runs - passed)

    for _ in range(150):
        results = Results(tally(30), tally(8) if runs_base else Tally(), tally(9))
        history, base, change = results
        worse = [results._replace(change=change.plus(Tally(failed=1)))]
        worse += [results._replace(change=change.plus(Tally(-1, 1)))] if change.passed else []
        worse += [results._replace(history=history.plus(Tally(1, -1)))] if history.failed else []
        worse += [results._replace(base=base.plus(Tally(1, -1)))] if base.failed else []
        if (state := test.state(results)) in (State.BROKEN, State.LIKELY):
            assert all(worst_first.index(test.state(each)) <= worst_first.index(state) for each in worse), results


def test_more_failures_or_a_better_base_never_lower_the_suspicion_of_the_suite():
    random = Random(4)
    for _ in range(200):
        before = {str(key): Tally(random.randint(0, 5), random.randint(1, 5)) for key in range(8)}
        run = {key: Tally(random.randint(1, 3), random.randint(0, 3)) for key in before}
        assert drop_of(before, [run | {"0": run["0"].plus(Tally(-1, 1))}]).z > drop_of(before, [run]).z
        assert drop_of(before | {"0": before["0"].plus(Tally(1, -1))}, [run]).z > drop_of(before, [run]).z


def is_green(setup, results, record):
    """A local case that passes only in the suite is let through on purpose, so here it passes only in its repeats."""
    repeats = iter(results[1:])
    script = (lambda request: next(repeats) if request.keys else "F") if setup.local else results
    return checked(setup, [script], [record], size=8).green


@each_setup
def test_a_red_check_stays_red_if_a_failing_case_does_worse_or_its_record_is_better(setup):
    """The whole loop, in which a different result also leads to different runs."""
    random, red = Random(5), 0
    for _ in range(TRIALS):
        runs, budget = random.choice([5, 10, 30]), replace(setup, confirm_runs=random.choice([2, 8]))
        record, results = outcomes(random, 0.8, runs), "F" + outcomes(random, 0.1)
        if is_green(budget, results, record):
            continue
        red += 1
        assert not is_green(budget, results.replace("P", "F", 1), record), (record, results)
        assert not is_green(budget, results, record.replace("F", "P", 1)), (record, results)
    assert red > TRIALS / 4
