"""The rules that need only the first run, and how findings combine."""

from dataclasses import replace
from decimal import Decimal

import pytest

from gate.model.reason import Reason, Verdict, finding
from gate.model.run import Run
from gate.rules.classify import JudgedCase
from gate.rules.evidence import Evidence
from gate.rules.judge import Judgement, judge
from gate.rules.threshold import CoinToss, Counts, coin_toss
from tests.rules.unit.making import RULE, STEADY, again, case, causes, evidence, policy, reasons, run

FAILED_RUN = finding(Reason.RUN_FAILED)
UNGATED = {"max_regressions": None}


def rate(percent):
    return {"min_pass_rate": Decimal(percent), **UNGATED}


@pytest.mark.parametrize(
    ("marks", "percent", "expected"),
    [
        ("PPPF", 75, []),
        ("PPPP", 100, []),
        ("PPPF", "75.1", ["4 of 4 cases must pass, and 1 failed."]),
        ("PF?F", 75, ["3 of 4 cases must pass, and 2 failed."]),
        ("PF?-", 75, ["3 of 4 cases must pass. 1 did, and 2 had no grade."]),
        ("PPP?", 75, []),
    ],
)
def test_the_threshold_is_exact(marks, percent, expected):
    assert causes(evidence(marks), **rate(percent)) == expected


def test_the_verdict_is_the_worst_findings():
    verdicts = [judge(evidence(marks), policy(**rate(100))).verdict for marks in ("P", "?", "F", "")]
    assert verdicts == [Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL, Verdict.INCONCLUSIVE]
    assert reasons(evidence("?F"), critical=("a",), **rate(100)) == ["below-threshold", "critical-ungraded"]


def test_quarantine_leaves_a_case_uncounted_unless_it_is_critical():
    judgement = judge(evidence("FFP?-"), policy(quarantine=("a", "b"), critical=("b",), **UNGATED))
    assert judgement.counts == Counts(1, 1, 2)
    assert (judgement.compared, judgement.regressions, judgement.inquiry) == (False, None, None)


def test_counts_add_up():
    assert Counts(1, 2, 3) + Counts(10, 20, 30) == Counts(11, 22, 33)


@pytest.mark.parametrize(
    ("marks", "critical", "expected"),
    [
        ("PF", "a", []),
        ("FF", "a", [("critical-failed", ("a",))]),
        ("?P", "a", [("critical-ungraded", ("a",))]),
        ("P-", "b", [("critical-ungraded", ())]),
        ("P-", "", []),
        ("PP", "az", [("critical-unmatched", ("z",))]),
        ("", "a", [("empty-suite", ())]),
    ],
)
def test_critical_cases_must_be_seen_to_pass(marks, critical, expected):
    findings = judge(evidence(marks), policy(critical=tuple(critical), **UNGATED)).findings
    assert [(found.reason.code, found.quotes) for found in findings] == expected


def test_without_a_run_only_the_findings_remain():
    assert judge(Evidence(findings=(FAILED_RUN,)), RULE) == Judgement((FAILED_RUN,))
    assert judge(Evidence(Run(finding=FAILED_RUN), findings=(FAILED_RUN,)), RULE) == Judgement((FAILED_RUN,))
    assert judge(evidence(run("--", finding=FAILED_RUN)), RULE).counts == Counts(ungraded=2)
    assert judge(evidence(run("P", total=0, finding=FAILED_RUN)), RULE).counts == Counts(passed=1)


def test_a_run_that_was_cut_short_can_fail_but_not_pass():
    assert reasons(evidence(run("P-", finished=False)), **rate(100)) == ["timeout"]
    assert reasons(evidence(run("F-", finished=False)), **rate(100)) == ["below-threshold"]
    assert reasons(evidence(run("P-", finding=FAILED_RUN)), **rate(100)) == ["run-failed"]


def test_a_run_that_may_be_of_other_files_says_nothing():
    rule = policy(critical=("a",), quarantine=("b",))
    cases = (JudgedCase(case("a", "F"), critical=True), JudgedCase(case("b"), quarantined=True))
    unproven = judge(evidence("FP", [STEADY] * 2, of_files=True), rule)
    assert unproven == Judgement((finding(Reason.CHANGE_UNPROVEN),), Counts(failed=1), cases)
    assert reasons(evidence(run("P", finding=FAILED_RUN), of_files=True)) == ["run-failed"]
    assert reasons(evidence(run("P", tested="digest"), of_files=True)) == []


def test_a_further_run_that_went_wrong_matters_only_if_it_leaves_a_question_or_was_stopped():
    known = evidence("FP", [STEADY] * 2, again("FP", finding=FAILED_RUN))
    assert reasons(known) == ["run-failed", "regressions-unknown"]
    assert causes(known)[0] == f"A further run went wrong. {FAILED_RUN.cause}"
    assert reasons(replace(known, first=run("PP"))) == []
    assert reasons(evidence("PP", [STEADY] * 2, again("PP", finding=finding(Reason.INTERRUPTED)))) == ["interrupted"]


def test_min_cases_is_a_floor():
    assert causes(evidence("P"), min_cases=2) == ["The run has 1 case, and `min-cases` is 2."]
    assert reasons(evidence("P"), min_cases=2) == ["suite-too-small"]
    assert reasons(evidence("PP"), min_cases=2) == []
    assert reasons(evidence(""), min_cases=2) == ["empty-suite"]


def test_a_pull_request_may_not_lose_half_of_the_suite():
    halved = evidence("PP", ["P"] * 4)
    assert (reasons(halved), judge(halved, RULE).removed) == (["suite-shrank"], ("c", "d"))
    assert causes(halved) == ["The run lacks 2 of the base branch's 4 cases."]
    assert reasons(halved, **UNGATED) == []
    assert reasons(evidence("PPP", ["P"] * 5)) == []
    assert reasons(evidence("PP", ["P"] * 4, on_base=True)) == []


@pytest.mark.parametrize("first", [run("P", partial=True), run("P-")])
def test_an_incomplete_run_removes_no_case(first):
    assert judge(evidence(first, ["P"] * 4), RULE).removed == ()


@pytest.mark.parametrize(
    ("strip", "percent", "expected"),
    [
        ("PFPFP", 100, CoinToss(2, 5, 77)),
        ("PFPFP", 87.5, None),
        ("FPFP", 100, None),
        ("PFPPP", 100, None),
        ("FF" + "P" * 18, 100, CoinToss(2, 20, 87)),
        ("FF" + "P" * 19, 100, None),
        ("PPPBK", 100, None),
    ],
)
def test_a_threshold_that_the_base_often_misses_is_a_coin_toss(strip, percent, expected):
    known, rule = evidence("P" * 9, [strip] + ["P" * len(strip)] * 7), policy(**rate(percent))
    assert coin_toss(judge(known, rule).cases, known.comparison.baseline, rule) == expected


def test_a_coin_toss_skips_quarantined_cases_and_ungraded_runs_and_advises_no_negative_rate():
    known, rule = evidence("PP", ["PFPFP?", "FFFFFF"]), policy(quarantine=("b",), **rate(100))
    assert coin_toss(judge(known, rule).cases, known.comparison.baseline, rule) == CoinToss(2, 5, 0)
