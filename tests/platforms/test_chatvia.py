"""What is particular to Chatvia."""

import pytest

from gate.simulator.agent import Exchange, error
from tests.support.adapters import on_adapter, one_run
from tests.support.world import AGENT, cases


def test_progress_comes_from_the_results_and_the_run_is_linked(virtual):
    world = virtual(cases("PPPP", seconds=10))
    ran = world.action()
    assert "3 of 4 cases done" in ran.log
    assert ran.outputs["run-url"] == f"{world.url}/my/agents/{AGENT}/evals/runs/{world.simulator.runs[0].id}"


@pytest.mark.parametrize(
    "rationale",
    [
        "Agent run failed: boom",
        "Judge call failed: 503",
        "Judge returned no parseable verdict.",
        "Message limit reached for this month.",
        "Subscription inactive",
        "Agent no longer exists.",
        "No grading criteria configured.",
        "No expected substring configured.",
        "No regex pattern configured.",
        "No expected tool configured.",
        "Invalid regex pattern",
    ],
)
def test_an_outage_is_ungraded_only_at_the_start_of_the_rationale(virtual, rationale):
    suite = [Exchange("A", "fail", reason=rationale), Exchange("B", "fail", reason=f"It said {rationale}")]
    assert virtual(suite).action().counts == (0, 1, 1)


@pytest.mark.parametrize(
    ("size", "cap", "inputs", "reason", "partial"),
    [
        (99, 100, {}, "threshold-met", False),
        (100, 100, {}, "suite-truncated", False),
        (130, 100, {}, "suite-truncated", False),
        (130, 100, {"limit": 100}, "threshold-met", True),
        (99, 100, {"limit": 100}, "threshold-met", False),
        (130, 100, {"limit": 200}, "suite-truncated", False),
        (130, 100, {"limit": 50}, "suite-truncated", False),
        (100, 500, {"server_cap": 500}, "threshold-met", False),
        (9, 5, {"server_cap": 5}, "suite-truncated", False),
        (9, 5, {"limit": 5}, "threshold-met", True),
    ],
)
def test_a_run_at_the_cap_passes_only_on_purpose(virtual, size, cap, inputs, reason, partial):
    world = virtual("P" * size)
    world.simulator.cap = cap
    assert world.action(**inputs).outputs["reason"] == reason
    assert on_adapter(world, one_run, **inputs).partial == partial


def test_check_warns_for_free_that_the_latest_run_was_at_the_cap(virtual):
    world = virtual("P" * 100)
    assert "EVALS_MAX_CASES" in world.action(details="none").summary
    assert "cannot pass without" in world.cli("check").log
    assert "cannot pass without" not in world.cli("check", limit=100).log
    world.agent.cases = cases("P" * 90)
    assert world.action().code == 0


def test_a_server_with_an_unknown_cap_is_pointed_out(virtual):
    world = virtual("P" * 101)
    world.simulator.cap = 500
    assert "server-cap" in world.action().summary


def test_the_previous_completed_run_is_found_on_any_page_and_only_shown(virtual):
    world = virtual("PFP")
    world.simulator.begin(AGENT)
    world.agent.cases = cases("P", seconds=9999)
    for _ in range(30):
        world.simulator.begin(AGENT)
    world.agent.cases = [*cases("FP"), Exchange("Added")]
    ran = world.action(min_pass_rate=50)
    assert ran.code == 0
    for line in ("Now failing: Case 1", "Now passing: Case 2", "New: Added", "Removed: Case 3"):
        assert line in ran.summary


def test_trouble_with_the_previous_run_changes_nothing(virtual):
    world = virtual()
    world.front.fault(world.simulator.begin(AGENT).id, error(500, ""))
    assert world.action().code == 0
    assert world.clock.elapsed < 2
