"""What is particular to ElevenLabs."""

import json

import pytest


@pytest.mark.parametrize("version", ["pr-7", "PR-7", "agtbrch_pr7"])
def test_a_branch_is_found_by_name_or_id_on_any_page(virtual, version):
    world = virtual("P", "elevenlabs")
    world.simulator.branches = {f"b{number}": f"old-{number}" for number in range(230)} | world.simulator.branches
    assert (world.action(agent_version=version).code, world.simulator.runs[0].branch_id) == (0, "agtbrch_pr7")


@pytest.mark.parametrize("version", ["pr-8", "twin"])
def test_an_unknown_or_ambiguous_branch_runs_nothing(virtual, version):
    world = virtual("P", "elevenlabs")
    world.simulator.branches |= {"b1": "twin", "b2": "twin"}
    assert (world.action(agent_version=version).outcome, world.starts) == (
        (2, "inconclusive", "version-not-found"),
        0,
    )


def test_a_run_on_another_branch_never_passes(virtual):
    world = virtual("P", "elevenlabs")
    world.front.edit("GET .*invocations", lambda reply: reply.update(branch_id="agtbrch_main"))
    assert world.action(agent_version="pr-7").outputs["reason"] == "inconsistent-reply"


def test_an_empty_or_short_list_is_not_done(virtual):
    world = virtual("PFF", "elevenlabs")
    world.simulator.listing_seconds = 200
    assert world.action().counts == (1, 2, 0)


def test_a_test_is_told_apart_by_its_workflow_node(virtual):
    world = virtual("PP", "elevenlabs")
    world.simulator.nodes = {"Case 1": "node_a"}
    assert world.action(json_report="r.json").counts == (2, 0, 0)
    assert json.loads(world.read("r.json"))["suites"][0]["cases"][0]["key"].endswith("@node_a")


def test_a_cancelled_test_rules_out_a_pass(virtual):
    assert virtual("P" * 19 + "-", "elevenlabs").action().outputs["reason"] == "run-cancelled"
