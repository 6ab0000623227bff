"""What is particular to Chatvia."""

import pytest

from gate.simulator.agent import Exchange, error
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
        "Invalid regex pattern",
    ],
)
def test_an_outage_is_ungraded_only_at_the_start_of_the_rationale(virtual, rationale):
    suite = [Exchange("A", "fail", reason=rationale), Exchange("B", "fail", reason=f"It said {rationale}")]
    assert virtual(suite).action().counts == (0, 1, 1)


@pytest.mark.parametrize("size", [99, 100, 130])
def test_the_default_cap_is_pointed_out(virtual, size):
    assert ("EVALS_MAX_CASES" in virtual("P" * size).action().summary) == (size >= 100)


def test_the_previous_completed_run_is_found_on_any_page_and_only_shown(virtual):
    world = virtual("PFP")
    world.simulator.begin(AGENT)
    world.agent.cases = cases("P", seconds=9999)
    for _ in range(30):
        world.simulator.begin(AGENT)
    world.agent.cases = [*cases("FP"), Exchange("Added")]
    ran = world.action(min_pass_rate=50)
    assert ran.code == 0
    for line in ("Now failing: `Case 1`", "Now passing: `Case 2`", "New: `Added`", "Removed: `Case 3`"):
        assert line in ran.summary


def test_trouble_with_the_previous_run_changes_nothing(virtual):
    world = virtual()
    world.front.fault(world.simulator.begin(AGENT).id, error(500, ""))
    assert world.action().code == 0
    assert world.clock.elapsed < 2
