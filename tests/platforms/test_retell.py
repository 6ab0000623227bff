"""What is particular to Retell."""

import pytest


@pytest.mark.parametrize("state", [{"route": "get-chat-agent"}, {"engine_type": "conversation-flow"}])
def test_each_kind_of_agent_is_tested_on_the_version_asked_for(virtual, state):
    world = virtual("P" * 19 + "F", "retell")
    vars(world.simulator).update(state)
    assert world.action(agent_version="2").counts == (19, 1, 0)
    assert world.simulator.runs[0].engine["version"] == 2


@pytest.mark.parametrize(("version", "reason"), [("9", "version-not-found"), ("latest", "bad-settings")])
def test_an_unknown_version_runs_nothing(virtual, version, reason):
    world = virtual("P", "retell")
    assert (world.action(agent_version=version).outcome, world.starts) == ((2, "inconclusive", reason), 0)


def test_a_server_that_ignores_the_version_runs_nothing(virtual):
    world = virtual("P", "retell")
    world.front.edit("get-agent", lambda reply: reply.update(version=3))
    assert (world.action(agent_version="0").outputs["reason"], world.starts) == ("version-not-found", 0)


def test_a_custom_llm_cannot_be_tested(virtual):
    world = virtual("P", "retell")
    world.simulator.engine_type = "custom-llm"
    assert world.action().outcome == (2, "inconclusive", "agent-untestable")


def test_a_list_that_never_ends_runs_nothing(virtual):
    world = virtual("P", "retell")
    world.front.edit("definitions", lambda reply: reply.update(has_more=True))
    assert (world.action().outputs["reason"], world.starts) == ("bad-reply", 0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"status": "completed"}, "unknown-status"), ({"pass_count": 1, "fail_count": 1}, "inconsistent-reply")],
)
def test_an_odd_batch_never_passes(virtual, change, reason):
    world = virtual("PP", "retell")
    world.front.edit("get-batch", lambda reply: reply.update(change))
    assert world.action().outputs["reason"] == reason
