"""What is particular to Vapi."""

import pytest

from gate.simulator.server import Reply
from tests.support.world import cases


@pytest.mark.parametrize(
    "state",
    [
        {"bare_pages": True, "page_size": 4},
        {"page_size": 4, "overlap": True},
        {"bare_pages": True, "page_size": 4, "overlap": True},
        {"trailing_seconds": 90},
        {"target_type": "squad"},
    ],
)
def test_every_item_is_counted_once(virtual, state):
    world = virtual("PPPPFPPPPP", "vapi")
    vars(world.simulator).update(state)
    ran = world.action()
    assert (ran.code, ran.counts) == (0, (9, 1, 0))
    assert ran.outputs["run-url"].startswith("https://dashboard.vapi.example/")


def test_results_that_never_come_are_ungraded(virtual):
    world = virtual("PF", "vapi")
    world.simulator.trailing_seconds = 9999
    assert world.action().counts == (0, 0, 2)
    assert 120 <= world.clock.elapsed < 130


def test_an_item_whose_required_checks_were_all_skipped_is_ungraded(virtual):
    ran = virtual("P-", "vapi").action()
    assert ran.counts == (1, 0, 1) and "all its required checks were skipped" in ran.summary


def test_latency_alone_can_fail_an_item(virtual):
    slow = {"metric": "turn", "thresholdMs": 800, "actualMs": 1200, "passed": False, "required": True}

    def change(reply):
        reply["results"][0]["results"].update(latencyEvaluations=[slow])
        reply["results"][0]["results"]["evaluations"][0].update(passed=True)

    world = virtual("F", "vapi")
    world.front.edit("/item", change)
    assert "turn: 1200 ms, with a limit of 800 ms" in world.action().summary


def test_no_credit_is_a_quota(virtual):
    world = virtual("P", "vapi")
    world.simulator.credit = False
    ran = world.action()
    assert ran.outputs["reason"] == "quota" and "insufficient_credits" in ran.summary


@pytest.mark.parametrize(("suite_id", "reason"), [(None, "bad-settings"), ("other", "suite-not-found")])
def test_the_suite_must_exist(virtual, suite_id, reason):
    assert virtual("P", "vapi").action(suite_id=suite_id).outcome == (2, "inconclusive", reason)


def test_a_refused_cancel_is_reported(virtual):
    world = virtual(cases("P", seconds=99), "vapi")
    world.front.fault("PATCH", Reply(409, {}))
    assert "did not confirm the request to cancel" in world.action(timeout=9).summary
