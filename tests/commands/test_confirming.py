"""Regressions against a history: what is spent on them, and what the report says."""

import json
from dataclasses import replace

import pytest

from gate.simulator.agent import Exchange
from tests.support.histories import stored
from tests.support.world import AGENT, cases

GATED = {"history_file": "history.json", "max_regressions": 0, "min_pass_rate": 0, "name": "Support"}


def with_history(world, *strips):
    world.write("history.json", stored(*strips, name="Support"))
    return world


def steady(world, size=3):
    return with_history(world, *["P" * 10] * size)


@pytest.mark.parametrize(
    ("runs", "inputs", "reason", "regressions", "starts"),
    [
        (["PPP"], {}, "threshold-met", "0", 1),
        (["FPP", "PPP"], {}, "threshold-met", "0", 2),
        (["FPP"], {}, "regressions", "1", 4),
        (["FFP", "PFP"], {"max_regressions": 1}, "threshold-met", "1", 2),
        (["FPP"], {"max_regressions": 1}, "threshold-met", "1", 1),
        (["FPP"], {"max_regressions": None}, "threshold-met", "1", 1),
        (["FPP"], {"quarantine": "Case 1"}, "threshold-met", "0", 1),
        (["FPP"], {"confirm_runs": 0}, "too-little-evidence", "1", 1),
        (["FPP", "?PP", "FPP"], {}, "regressions", "1", 5),
        (["FPP", "?PP"], {}, "regressions-unknown", "1", 3),
        (["?PP", "PPP"], {}, "threshold-met", "0", 2),
        (["?PP"], {}, "regressions-unknown", "0", 3),
        (["---"], {}, "regressions-unknown", "0", 2),
        (["-PP", "PPP"], {}, "threshold-met", "0", 2),
        (["-PP"], {}, "regressions-unknown", "0", 3),
        (["FPP", "PPP"], {"min_pass_rate": 80}, "threshold-met", "0", 3),
        (["FPP", "PPP"], {"min_pass_rate": 100}, "below-threshold", "1", 1),
        (["FPP", "PPP"], {"critical": "Case 1"}, "critical-failed", "1", 1),
    ],
    ids=str,
)
def test_confirming(virtual, runs, inputs, reason, regressions, starts):
    world = steady(virtual(runs[0]))
    world.agent.later = [cases(marks) for marks in runs[1:]]
    ran = world.action(**GATED | inputs)
    assert (ran.outputs["reason"], ran.outputs["regressions"], world.starts) == (reason, regressions, starts)


def test_an_outage_in_the_repeats_does_not_excuse_a_case_with_a_blemish(virtual):
    world = with_history(virtual("FPP"), "F" + "P" * 29, "P" * 30, "P" * 30)
    world.agent.later = [cases("?PP")]
    assert world.action(**GATED).outputs["reason"] == "regressions-unknown"


def test_run_id_spends_nothing_on_confirming(virtual):
    world = steady(virtual("FPP"))
    ran = world.action(**GATED, run_id=world.simulator.begin(AGENT).id)
    assert (ran.outputs["reason"], world.starts) == ("regressions-unknown", 1)
    assert "without `run-id`" in ran.summary


def test_a_confirming_run_that_cannot_start_is_inconclusive(virtual):
    world = steady(virtual("FPP"))
    world.front.fault("POST", lambda request, app: setattr(app, "quota_left", not app.runs) or app(request))
    ran = world.action(**GATED)
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", "quota"), (2, 1, 0))


def test_no_round_starts_that_the_timeout_would_cut_short(virtual):
    world = steady(virtual(cases("FPP", seconds=20)))
    ran = world.action(**GATED, timeout=100)
    assert (ran.outputs["reason"], world.starts) == ("regressions-unknown", 1)
    assert world.clock.elapsed < 70 and "`timeout`" in ran.summary


def test_a_slight_doubt_does_not_hold_a_merge_when_the_time_is_up(virtual):
    world = with_history(virtual(cases("F" + "P" * 19, seconds=3)), "PPFPPFPPFP", *["P" * 10] * 19)
    ran = world.action(**GATED, timeout=100)
    assert (ran.code, world.starts) == (0, 1) and "`timeout` left no time" in ran.summary
    assert world.action(**GATED).code != 0


@pytest.mark.parametrize(("again", "code"), [("F", 1), ("P", 0)])
def test_the_wait_for_a_round_ends_once_it_has_decided(virtual, again, code):
    world = steady(virtual(cases("F" + "P" * 9, seconds=10)), 10)
    world.agent.later = [cases(again + "P" * 9, seconds=10)]
    ran = world.action(**GATED)
    assert ran.code == code and world.now() < world.simulator.runs[-1].end - 50


@pytest.mark.parametrize("platform", ["elevenlabs", "vapi"])
def test_the_platforms_own_repeats_are_used(virtual, platform):
    world = virtual("P" * 20, platform)
    world.cli(**GATED, baseline_runs=4)
    world.agent.cases = cases("F" + "P" * 19)
    assert world.action(**GATED).outputs["reason"] == "regressions"
    confirming = world.simulator.runs[5:]
    assert len(confirming) <= 2 and sum(len(run.cases) for run in confirming) > len(confirming)


def test_a_short_history_is_neither_guilt_nor_innocence(virtual):
    ran = with_history(virtual("F" + "P" * 19), *["P"] * 20).action(**GATED)
    assert ran.outcome == (3, "inconclusive", "too-little-evidence")
    assert "baseline-runs" in ran.summary and "passed 1 of 1 time on the base branch, 0 of 9 here" in ran.summary


def test_a_case_that_was_not_run_again_is_not_called_flaky(virtual):
    world = with_history(virtual("F" + "P" * 19), "PFFPPFPPFP", *["P" * 10] * 19)
    ran = world.action(**GATED)
    assert ran.code == 0 and "Case 1" in ran.summary and "flaky" not in ran.summary


def test_many_small_losses_are_caught(virtual):
    world = with_history(virtual("FPP" * 10), *["P" * 30] * 30)
    world.agent.later = [cases("PFP" * 10), cases("PPF" * 10)]
    ran = world.action(**GATED)
    assert ran.outcome == (1, "fail", "many-losses") and "100% of their runs on the base and 67% here" in ran.summary


def test_a_threshold_that_main_often_misses_is_pointed_out(virtual):
    world = with_history(virtual("P" * 10), "PF" * 5, "PFPP" * 2 + "PP", "PPPF" * 2 + "PP", *["P" * 10] * 7)
    assert "coin toss" not in world.action(**GATED | {"min_pass_rate": 80}).summary
    text = world.action(**GATED | {"min_pass_rate": 90}).summary
    assert "missed `min-pass-rate` in 4 of its last 10 runs" in text and "`min-pass-rate: 66%`" in text


def test_cases_that_share_a_name_are_compared_in_any_order(virtual):
    def twins(marks):
        return [replace(case, name="Twin") for case in cases(marks)]

    world = virtual(twins("PPF"))
    world.cli(**GATED, baseline_runs=10)
    world.agent.cases = twins("FPP")
    assert world.action(**GATED).outputs["regressions"] == "0"
    world.agent.cases = twins("FPF")
    assert world.action(**GATED).outputs["regressions"] == "1"


def test_the_report_tells_what_broke_from_what_did_not(virtual):
    world = virtual([*cases("FFFPPF?"), Exchange("Added")])
    with_history(world, "F" * 10, "PF" * 5, "P" * 10, "F" * 10, "P" * 10, "P" * 10, "P" * 10, "P" * 10)
    text = world.action(**GATED, quarantine="Case 5\nCase 6", json_report="r.json").summary
    in_order = [
        "**Do not merge.** Tested the agent as it is deployed",
        "**What to do:**",
        "❌ **Case 3** · passed 10 of 10 times on the base branch, 0 of ",
        "❔ **Case 7** · ungraded",
        "Removed: Case 8",
        "Added: Added",
        "🚧 Case 1 · already broken",
        "💤 Case 6 · quarantined",
        "ready to leave `quarantine`: Case 5",
    ]
    places = [text.index(phrase) for phrase in in_order]
    assert places == sorted(places)
    listed = json.loads(world.read("r.json"))["suites"][0]["cases"]
    assert [case["change"] for case in listed[:4]] == ["still failing", "flaky", "regressed", "fixed"]


def test_a_case_that_the_change_fixed_is_named(virtual):
    world = with_history(virtual("FPP"), "P" * 10, "F" * 10, "P" * 10)
    world.agent.later = [cases("?PP"), cases("FPP")]
    assert "Passing again: Case 2" in world.action(**GATED).summary
