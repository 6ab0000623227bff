"""What is paid for next, and when a round need not be waited for."""

from dataclasses import replace
from decimal import Decimal
from random import Random

import pytest

from gate.history.model import Extent, SuiteHistory
from gate.model.reason import Reason, finding
from gate.model.run import Run, RunRequest
from gate.rules.case_test import MOST_ROUNDS
from gate.rules.evidence import Evidence, Rerun
from gate.rules.reruns import decided, runs_to_fill
from tests.rules.unit.making import (
    CHOSEN,
    ON_BASE,
    RULE,
    STEADY,
    again,
    case,
    entry,
    evidence,
    filler,
    orders,
    policy,
    repeats,
    run,
)

HISTORY, ONE_FAILS = [STEADY] * 10, "F" + "P" * 9
FAILED_RUN = finding(Reason.RUN_FAILED)
FILL = RunRequest(fills_history=True)


def test_a_suspect_is_repeated_as_the_platform_allows():
    assert orders(evidence(ONE_FAILS, HISTORY)) == [RunRequest(("a",))]
    assert orders(evidence(ONE_FAILS, ["PPP"] * 10, **CHOSEN)) == [RunRequest(("a",), 2)]
    assert orders(evidence(ONE_FAILS, ["PPP"] * 10, chooses_cases=True)) == [RunRequest(("a",))] * 2
    assert orders(evidence(ONE_FAILS, runs_base=True, **CHOSEN)) == [
        RunRequest(("a",), 2),
        RunRequest(("a",), 2, of_base=True),
    ]


def test_repeats_that_one_run_cannot_hold_are_split():
    known = evidence(ONE_FAILS, HISTORY, repeats(a="FF"), runs_base=True, chooses_cases=True, most_repeats=2)
    assert [order.repeats for order in orders(known) if order.of_base] == [2, 2, 1]


def test_an_order_carries_the_platforms_own_key():
    first = Run(2, (case(" a ", "F"), case("b")), finished=True)
    assert orders(evidence(first, [STEADY] * 2, **CHOSEN))[0].keys == (" a ",)


@pytest.mark.parametrize(
    "known",
    [
        Evidence(),
        evidence("P" * 10, HISTORY),
        evidence(ONE_FAILS),
        evidence(ONE_FAILS, HISTORY, may_start=False),
        evidence(run(ONE_FAILS, finished=False), HISTORY, **ON_BASE),
        evidence(run(ONE_FAILS, finding=FAILED_RUN), HISTORY, **ON_BASE),
        replace(evidence(ONE_FAILS, HISTORY, **ON_BASE), findings=(FAILED_RUN,)),
        evidence(ONE_FAILS, HISTORY, again(ONE_FAILS, finding=FAILED_RUN), **ON_BASE),
        evidence(ONE_FAILS, HISTORY, of_files=True, **ON_BASE),
    ],
)
def test_nothing_is_bought_without_a_sound_question(known):
    assert orders(known) == []


def test_nothing_is_bought_that_cannot_change_the_verdict_except_on_the_base_branch():
    for settled in ({"max_regressions": 1}, {"min_pass_rate": Decimal(100)}):
        assert orders(evidence(ONE_FAILS, HISTORY), **settled) == []
        assert orders(evidence(ONE_FAILS, HISTORY, **ON_BASE), **settled) == [RunRequest(("a",))]
    assert orders(evidence(ONE_FAILS, HISTORY, **ON_BASE), max_regressions=None) == []


def test_no_round_is_started_that_the_time_left_cannot_hold():
    assert [len(orders(evidence(ONE_FAILS, HISTORY), room)) for room in (9, 10)] == [0, 1]
    assert [orders(evidence(ONE_FAILS, HISTORY, **CHOSEN), room) for room in (0, 1)] == [[], [RunRequest(("a",))]]


def test_the_history_is_filled_five_runs_at_a_time():
    assert orders(evidence("PP", **ON_BASE), baseline_runs=10) == [FILL] * 5
    assert orders(evidence("PP", **ON_BASE), room=5, baseline_runs=10) == [FILL] * 2
    assert orders(evidence("P", **ON_BASE), room=3, baseline_runs=10) == [FILL] * 3
    assert orders(evidence("PP", ["PPP"] * 2, filler("PP"), **ON_BASE), baseline_runs=7) == [FILL] * 2
    assert orders(evidence("PP"), baseline_runs=10) == []


def test_no_history_is_bought_while_half_of_a_run_is_ungraded():
    wanted = policy(baseline_runs=3)
    found = [runs_to_fill(evidence(marks, **ON_BASE), wanted) for marks in ("PP?", "P?", "PP?-", "PPP?-")]
    assert found == [2, 0, 0, 2]
    assert runs_to_fill(evidence("PP", (), filler("P?"), **ON_BASE), wanted) == 0
    assert runs_to_fill(evidence("PP", (), again("P?"), **ON_BASE), wanted) == 2


def test_partial_runs_fill_only_a_partial_history():
    before = SuiteHistory((entry(0, extent=Extent.PART),), {"a": "P"})
    firsts = (run("PPP"), run("PPP", partial=True), run("PP-"))
    assert [runs_to_fill(evidence(first, before, **ON_BASE), policy(baseline_runs=3)) for first in firsts] == [2, 1, 1]


def test_filling_costs_neither_budget_nor_a_round():
    filled = evidence("PPP").after([filler("PPP")])
    assert (filled.spent, filled.rounds) == (0, 0)
    confirmed = filled.after([filler("PPP"), again("PPP")]).after([again("PPP")])
    assert (confirmed.spent, confirmed.rounds, len(confirmed.reruns)) == (6, 2, 4)


def test_an_order_costs_the_cases_that_really_run():
    assert evidence("PPP", **CHOSEN).cost(RunRequest(("a", "b"), 4)) == 8
    assert evidence("PPP", **CHOSEN).cost(RunRequest(repeats=2)) == 6
    assert evidence("PPP").cost(RunRequest(("a",), 2)) == 6
    assert Evidence().size == 0


def test_cases_of_one_name_count_only_once_all_are_in():
    twins = (case("a"), case("a", "F"), case("b"))
    known = evidence(Run(3, twins, finished=True))
    assert list(known.results(Rerun(RunRequest(), Run(3, twins[1:])))) == ["b"]
    assert list(known.results(Rerun(RunRequest(), Run(3, twins[1:], finished=True)))) == ["a", "b"]
    assert list(known.results(Rerun(RunRequest(), Run(3, twins)))) == ["a", "a\t2", "b"]


def test_the_base_branch_confirms_a_mend():
    broken = ["PPB", "PPB", "PPP"]
    assert orders(evidence("PFP", broken, **ON_BASE, **CHOSEN)) == [RunRequest(("a",), 2)]
    assert orders(evidence("P?P", broken, **ON_BASE)) == [RunRequest(("a",))] * 2
    assert orders(evidence("P?P", broken, **ON_BASE), confirm_runs=1) == [RunRequest(("a",))]
    assert orders(evidence("PPP", broken, **ON_BASE), confirm_runs=1) == [RunRequest(("a", "b"))]
    assert orders(evidence("PPP", broken, **ON_BASE, **CHOSEN), room=3) == [RunRequest(("a", "b"))]
    assert orders(evidence("PPP", broken, repeats(a="PP", b="P"), **ON_BASE, **CHOSEN)) == [RunRequest(("b",))]


def test_no_mend_is_confirmed_without_hope_need_or_means():
    broken = ["PPB", "PPB", "PPP"]
    assert orders(evidence("PFP", broken, repeats(a="F"), **ON_BASE, **CHOSEN)) == []
    assert orders(evidence("PFP", broken, **ON_BASE), quarantine=("a",)) == []
    assert orders(evidence("PPP", broken, **ON_BASE, **CHOSEN), room=1) == []
    assert orders(replace(evidence("PPP", broken, **ON_BASE), rounds=MOST_ROUNDS)) == []
    assert orders(evidence("PP?", broken)) == []


@pytest.mark.parametrize(
    ("pending", "allowed", "expected"),
    [
        (repeats(a="FFFF", b="F---"), 0, True),
        (repeats(a="FFFF", b="F---"), 1, False),
        (repeats(a="FFFF", b="FFFF"), 1, True),
        (repeats(a="FFFF-", b="PPPPP"), 0, False),
        (repeats(a="PPP", b="PPP"), 0, True),
        (repeats(a="PPP-", b="PPPP"), 0, False),
        (repeats(a="PPP"), 0, False),
    ],
)
def test_a_round_is_decided_only_by_cases_whose_results_are_all_in(pending, allowed, expected):
    known = evidence("FF" + "P" * 8, HISTORY, **CHOSEN)
    assert decided(known, policy(max_regressions=allowed), [pending]) is expected


def test_every_run_of_a_round_is_awaited():
    pending = [repeats(a="PPPP-"), repeats(b="PPPPP")]
    assert not decided(evidence("FF" + "P" * 8, HISTORY, **CHOSEN), RULE, pending)


def test_the_base_branch_waits_for_every_result():
    assert not decided(evidence(ONE_FAILS, HISTORY, **CHOSEN, **ON_BASE), RULE, [repeats(a="FFFF")])


@pytest.mark.parametrize("seed", range(40))
def test_no_check_exceeds_its_budget_its_room_or_its_rounds(seed):
    random = Random(seed)
    size, confirm_runs, length = random.randint(1, 8), random.randint(0, 10), random.choice([0, 1, 5, 30])

    def marks(count, weights=(6, 5, 1)):
        return "".join(random.choices("PF?", weights, k=count))

    situation = random.choice([{}, CHOSEN]) | random.choice([{}, {"runs_base": True}, ON_BASE])
    known = evidence(marks(size), [marks(length, (20, 1, 1)) for _ in range(size)], **situation)
    room = random.choice([size, 3 * size, 10**6])
    while ordered := orders(known, room, confirm_runs=confirm_runs):
        assert 0 < sum(map(known.cost, ordered)) <= room
        assert known.comparison.runs_base or not any(order.of_base for order in ordered)
        results = []
        for order in ordered:
            chosen = repeats(**{key: marks(order.repeats) for key in order.keys}).run
            results.append(Rerun(order, chosen if known.capabilities.chooses_cases else run(marks(size))))
        known = known.after(results)
        assert known.rounds <= MOST_ROUNDS
    assert known.spent <= confirm_runs * size
