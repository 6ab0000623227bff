"""How cases are classified, and what `max-regressions` makes of them."""

from dataclasses import replace
from decimal import Decimal

import pytest

from gate.history.model import Extent, SuiteHistory, Tally
from gate.rules.judge import judge
from tests.rules.unit.making import (
    CHOSEN,
    ON_BASE,
    RULE,
    STEADY,
    again,
    causes,
    classes,
    entry,
    evidence,
    past,
    policy,
    reasons,
    repeats,
    run,
)

OTHERS = "P" * 9
BREAK = repeats(a="FFFFFF")
BOTH = {**CHOSEN, "runs_base": True}


def one(mark, strip, *extras, **situation):
    """One case among nine steady ones."""
    return evidence(mark + OTHERS, [strip, *[STEADY] * 9], *extras, **situation)


@pytest.mark.parametrize(
    ("known", "classification", "expected"),
    [
        (one("P", STEADY), None, []),
        (one("F", STEADY), "unconfirmed", ["regressions-unknown"]),
        (one("F", STEADY, BREAK, **CHOSEN), "regressed", ["regressions"]),
        (one("F", STEADY, repeats(a="PPP"), **CHOSEN), "flaky", []),
        (one("F", "P", again("F" + OTHERS), again("F" + OTHERS)), "unproven", ["too-little-evidence"]),
        (one("F", "P" * 10, again("F" + OTHERS), again("P" + OTHERS)), "suspect", []),
        (one("F", ""), "new", []),
        (one("P", ""), "new", []),
        (one("F", "?"), "no-baseline", ["no-baseline"]),
        (one("F", "F"), "broken-on-base", []),
        (one("F", "PPPFFF"), "broken-on-base", []),
        (one("?", "PPPB"), "broken-on-base", []),
        (one("P", "PPPB", repeats(a="F"), **CHOSEN), "broken-on-base", []),
        (one("P", "PPPB", repeats(a="P"), **CHOSEN), "passes-now", []),
        (one("P", "PPPB", repeats(a="PP"), **CHOSEN), "fixed", []),
        (one("F", STEADY, same_as_base=True), "fails-on-base", []),
        (one("F", "", repeats(a="FF"), repeats(True, a="FFF"), **BOTH), "fails-on-base", []),
        (one("F", "", BREAK, repeats(True, a="P" * 8), **BOTH), "regressed", ["regressions"]),
        (one("P", "", repeats(a="P" * 9), repeats(True, a="F" * 9), **BOTH), "fixed", []),
        (one("F", STEADY + "S", BREAK, **CHOSEN), "doubted", ["base-unsettled"]),
        (one("F", STEADY + "S", BREAK, on_base=True, **CHOSEN), "regressed", ["regressions"]),
        (one("F", STEADY + "S", BREAK, repeats(True, a="P" * 8), **BOTH), "regressed", ["regressions"]),
        (one("F", STEADY + "S", repeats(a="PPP"), **CHOSEN), "flaky", []),
        (one("F", "PPPB", **BOTH), "broken-on-base", []),
        (one("F", "PPPB", borrows_history=True, **CHOSEN), "broken-on-base", []),
        (one("F", "PPPB", borrows_history=True, **BOTH), "unconfirmed", ["regressions-unknown"]),
    ],
)
def test_a_case_is_classified_by_its_record_and_results(known, classification, expected):
    assert (classes(known), reasons(known)) == ([classification, *[None] * 9], expected)


def test_a_quarantined_case_is_never_blamed():
    assert classes(one("F", STEADY, BREAK, **CHOSEN), quarantine=("a",))[0] is None
    assert reasons(one("P", "PPB", commit="c29"), quarantine=("a",)) == []


def test_a_case_keeps_its_results_on_each_side():
    known = one("F", "PFP", repeats(a="P?"), repeats(a="F"), repeats(True, a="PP"), repeats(True, a="F"), **BOTH)
    judged = judge(known, policy(critical=("a",))).cases[0]
    assert (judged.tally, judged.base_tally, judged.record.tally) == (Tally(1, 2), Tally(2, 1), Tally(2, 1))
    assert judged.critical


def test_regressions_are_counted_against_the_allowance():
    known = evidence("FFF" + OTHERS, [STEADY] * 12, repeats(a="FFFF", b="FFFF"), **CHOSEN)
    assert judge(known, RULE).regressions == 3
    assert causes(known, max_regressions=1) == ["2 cases broke, and `max-regressions` is 1."]
    assert causes(known, max_regressions=2) == ["1 case failed and could not be confirmed."]
    assert reasons(known, max_regressions=3) == []
    assert (reasons(known, max_regressions=None), classes(known, max_regressions=None)[0]) == ([], "regressed")


def test_only_a_proven_regression_is_added_to_another_finding():
    strict = {"min_pass_rate": Decimal(100)}
    assert reasons(one("F", STEADY), **strict) == ["below-threshold"]
    assert reasons(one("F", STEADY, BREAK, **CHOSEN), **strict) == ["below-threshold", "regressions"]


def test_a_commit_stays_red_for_what_it_broke():
    known = one("P", "PPB", commit="c29")
    assert (classes(known)[0], reasons(known)) == ("passes-now", ["regressions"])
    assert classes(one("F", "PPB", commit="c29"))[0] == "regressed"
    assert causes(known) == ["An earlier job confirmed that this commit broke 1 case, so it stays red."]
    assert judge(known, RULE).findings[0].remedy.startswith("Push a commit")
    assert reasons(known, max_regressions=1) == []


def test_a_commit_stays_red_for_its_losses():
    known = evidence("P", replace(past("P"), runs=(entry(0, losses=True),)), commit="c0")
    assert reasons(known) == ["many-losses"]
    assert causes(known) == ["An earlier job confirmed that this commit made many cases worse, so it stays red."]
    assert judge(known, RULE).findings[0].remedy.startswith("Push a commit")


def test_a_job_that_is_run_again_tries_what_its_commit_may_have_broken():
    before = replace(past(STEADY + "SSS"), runs=(*map(entry, range(30)), *[entry(30)] * 3))
    assert classes(evidence("F", before, on_base=True, commit="c30")) == ["unconfirmed"]
    assert classes(evidence("F", before, on_base=True, commit="later")) == ["broken-on-base"]
    assert classes(evidence("F", before, commit="c30")) == ["broken-on-base"]


def test_a_failure_with_nothing_to_compare_is_inconclusive_unless_it_starts_the_history():
    assert reasons(evidence("FP")) == ["no-baseline"]
    assert reasons(evidence("?P")) == ["no-baseline"]
    assert reasons(evidence("?-"), max_regressions=1) == ["no-baseline"]
    assert reasons(evidence("?-"), max_regressions=2) == []
    assert reasons(evidence("PP")) == []
    assert reasons(evidence("F?", **ON_BASE)) == []
    assert judge(evidence("F?", same_as_base=True), RULE).regressions == 0


@pytest.mark.parametrize(
    ("known", "count"),
    [
        (one("?", STEADY), 1),
        (one("-", STEADY), 1),
        (one("?", STEADY, **ON_BASE), 1),
        (one("?", "PF"), 0),
        (one("-", "PF"), 0),
        (one("?", ""), 0),
        (one("?", "", runs_base=True), 1),
        (one("?", STEADY, same_as_base=True), 0),
        (one("?", STEADY, again("P" + OTHERS)), 0),
        (evidence("?", runs_base=True), 1),
        (evidence("PPP-", [STEADY] * 5), 1),
    ],
)
def test_an_ungraded_case_counts_if_a_break_in_it_would(known, count):
    assert causes(known) == ["1 case that may have broken had no grade."] * count
    assert reasons(known, max_regressions=1) == []


def test_what_is_unknown_adds_up():
    known = evidence("F?-" + OTHERS, [STEADY] * 12)
    said = "1 case failed and could not be confirmed. 2 cases that may have broken had no grade."
    assert causes(known, max_regressions=2) == [said]
    assert reasons(known, max_regressions=1, quarantine=("a", "b")) == []


def test_the_remedy_names_run_id_only_where_it_stood_in_the_way():
    remedies = [judge(one("F", STEADY, may_start=may), RULE).findings[0].remedy for may in (False, True)]
    assert remedies[0] == "Re-run this job without `run-id`, so that it can start confirming runs."
    assert "without `run-id`" not in remedies[1]


def test_an_outage_that_ate_the_budget_clears_nobody():
    flaky = "F" + "P" * 29
    assert classes(one("F", flaky, again("?" + OTHERS), again("?" + OTHERS)))[0] == "unconfirmed"
    assert classes(one("F", flaky, repeats(a="?" * 20), **CHOSEN))[0] == "unconfirmed"
    assert classes(one("F", flaky, repeats(True, a="?" * 20), **BOTH))[0] == "unconfirmed"
    assert classes(one("F", flaky, *[repeats(a="?")] * 5, **CHOSEN))[0] == "unconfirmed"
    assert classes(one("F", flaky, repeats(b="?" * 20), **CHOSEN))[0] == "suspect"
    assert classes(one("F", flaky, again("?" + OTHERS), again("P" + OTHERS)))[0] == "suspect"


def test_many_small_losses_fail_with_their_rates():
    known = evidence("FFFFPPPPPPPP", [STEADY] * 12, again("PPPPFFFFPPPP"), again("PPPPPPPPFFPP"))
    assert reasons(known, max_regressions=9) == ["many-losses"]
    assert causes(known) == ["12 cases passed 100% of their runs on the base and 72% here, too few for chance."]
    assert reasons(known, max_regressions=10) == []


def test_losses_that_could_not_be_confirmed_are_inconclusive():
    known = evidence("F" * 7 + "P" * 3, ["PPPF" * 2] * 10)
    assert causes(known) == ["More cases failed than usual, and that could not be confirmed."]
    assert reasons(known, max_regressions=7) == []


def test_a_trial_knows_whether_its_first_result_was_a_failure():
    known = evidence("FP?", [STEADY] * 3, again("PFF"))
    assert [trial.failed_first for trial in judge(known, RULE).inquiry.trials] == [True, False, False]


def test_an_outage_of_one_repeat_is_not_taken_for_a_whole_run():
    known = one("F", "FPPPPPPPPP", repeats(a="?"), repeats(b="P" * 19), **CHOSEN)
    assert classes(known)[0] == "suspect"


@pytest.mark.parametrize(
    ("extent", "partial", "classification"),
    [(Extent.WHOLE, False, "new"), (Extent.PART, True, "new"), (Extent.PART, False, "no-baseline")],
)
def test_a_case_is_new_only_to_a_history_that_would_have_had_it(extent, partial, classification):
    history = SuiteHistory((entry(0, extent=extent),), {"a": "P"})
    assert classes(evidence(run("PF", partial=partial), history)) == [None, classification]


@pytest.mark.parametrize(("strip", "counted"), [(STEADY, Tally(passed=30)), ("PPPB", Tally())])
def test_a_record_counts_beside_runs_of_the_base_unless_it_is_of_a_break(strip, counted):
    known = one("F", strip, borrows_history=True, **BOTH)
    assert judge(known, RULE).inquiry.trials[0].history == counted


def test_a_commit_that_stays_red_names_what_it_broke():
    assert judge(one("P", "PPB", commit="c29"), RULE).findings[0].quotes == ("a",)
