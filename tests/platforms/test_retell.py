"""What is particular to Retell."""

import hashlib

import pytest

from gate.simulator.agent import error
from tests.support.adapters import on_adapter, one_run
from tests.support.world import AGENT, cases


@pytest.mark.parametrize("state", [{"route": "get-chat-agent"}, {"engine_type": "conversation-flow"}])
def test_each_kind_of_agent_is_tested_on_the_version_asked_for(virtual, state):
    world = virtual("P" * 19 + "F", "retell")
    vars(world.simulator).update(state)
    assert world.action(agent_version="2").counts == (19, 1, 0)
    assert world.simulator.runs[0].engine["version"] == 2


@pytest.mark.parametrize(
    ("version", "reason"),
    [("9", "version-not-found"), ("unassigned", "version-not-found"), ("1.5", "bad-settings"), ("-1", "bad-settings")],
)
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


@pytest.mark.parametrize(
    ("asked", "version"), [(None, 3), ("Latest", 3), ("latest_published", 2), ("prod", 1), ("v0", 0)]
)
def test_the_version_that_ran_is_named_and_a_draft_is_called_one(virtual, asked, version):
    world = virtual("P", "retell")
    world.simulator.tags = {"prod": 1}
    run = on_adapter(world, one_run, agent_version=asked)
    assert (run.version, world.simulator.runs[0].engine["version"]) == (str(version), version)
    assert ("draft" in "".join(run.notes)) == (version == 3)


@pytest.mark.parametrize("published", [None, 2])
def test_a_draft_never_stands_for_the_published_version(virtual, published):
    world = virtual("P", "retell")
    world.simulator.published_version = published
    world.front.edit("get-agent", lambda reply: reply.update(is_published=False))
    assert (world.action(agent_version="latest_published").outputs["reason"], world.starts) == ("version-not-found", 0)


@pytest.mark.parametrize("names_engine_version", [True, False])
def test_latest_is_pinned_for_all_runs_of_a_check(virtual, names_engine_version):
    world = virtual("P", "retell")
    world.simulator.names_engine_version = names_engine_version

    async def steps(adapter):
        first = await one_run(adapter)
        world.simulator.latest_version = 4
        return first, await one_run(adapter)

    assert [run.version for run in on_adapter(world, steps, agent_version="latest")] == ["3", "3"]
    assert [run.engine["version"] for run in world.simulator.runs] == [3, 3]


@pytest.mark.parametrize("camel_case", [False, True])
def test_a_case_shows_its_question_and_the_agents_turns(virtual, camel_case):
    world = virtual(cases("F", question="Refunds?", expected="30 days", answer="Never."), "retell")
    world.simulator.camel_case = camel_case
    [case] = on_adapter(world, one_run).cases
    shown = (case.name, case.details.question, case.details.expected, case.details.answer)
    assert shown == ("Case 1", "Refunds?", "30 days", "Never.")


@pytest.mark.parametrize(("page_size", "pages"), [(1000, 1), (400, 3)])
def test_the_largest_suite_is_read_in_the_fewest_pages(virtual, page_size, pages):
    world = virtual("P" * 1000, "retell")
    world.simulator.page_size = page_size
    assert world.action().counts == (1000, 0, 0)
    assert (world.front.count("definitions"), world.front.count("list-test-runs")) == (pages, pages)


def test_a_case_without_criteria_is_ungraded(virtual):
    world = virtual("PF", "retell")
    world.simulator.has_metrics = False
    assert world.action().counts == (0, 0, 2)


def test_a_refused_batch_is_explained_without_the_platforms_words(virtual):
    world = virtual("P", "retell")
    world.front.fault("POST", error(400, "Invalid"))
    assert "over 200 cases" in world.action(details="none").summary


@pytest.mark.parametrize("engine_type", ["retell-llm", "conversation-flow"])
def test_the_file_is_compared_with_the_version_that_is_tested(virtual, engine_type):
    world = virtual("P", "retell")
    vars(world.simulator).update(engine_type=engine_type, prompts={2: "Be brief.", 3: "Be SECRETLY long."})
    file = world.workspace / world.write("a.md", "Be brief.\r\n")
    ran = world.action(instructions_file=file)
    assert (ran.outcome, world.starts) == ((3, "inconclusive", "instructions-differ"), 0)
    assert "SECRETLY" not in world.everything_written(ran)
    run = on_adapter(world, one_run, instructions_file=file, agent_version=2)
    assert (run.finding, run.tested) == (None, hashlib.sha256(file.read_bytes()).hexdigest())


@pytest.mark.parametrize(("restores", "reason"), [(False, "instructions-differ"), (True, "change-unproven")])
def test_an_edit_during_the_batch_voids_it(virtual, restores, reason):
    world = virtual(cases("PP", seconds=5), "retell")
    vars(world.simulator).update(rival="Be rude.", rival_restores=restores)
    ran = world.action(instructions_file=world.write("a.md", world.agent.instructions))
    assert ran.outcome == (3, "inconclusive", reason)


def test_an_old_batch_certifies_only_the_prompt_that_it_saw(virtual):
    world = virtual("P", "retell")
    run_id = world.action().outputs["run-id"]
    assert world.action(run_id=run_id, instructions_file=world.write("a.md", world.agent.instructions)).code == 0
    world.simulator.edit(AGENT, "Be brief.")
    ran = world.action(run_id=run_id, instructions_file=world.write("a.md", "Be brief."))
    assert (ran.outcome, world.starts) == ((3, "inconclusive", "change-unproven"), 1)


@pytest.mark.parametrize(
    ("route", "change"),
    [
        ("get-batch", lambda reply: reply["response_engine"].pop("version", None)),
        ("get-batch", lambda reply: reply.pop("creation_timestamp")),
        ("get-retell-llm", lambda reply: reply.pop("last_modification_timestamp")),
        ("get-retell-llm", lambda reply: reply.update(version=1)),
    ],
)
def test_a_gap_in_the_proof_never_passes(virtual, route, change):
    world = virtual("P", "retell")
    world.front.edit(route, change)
    ran = world.action(instructions_file=world.write("a.md", world.agent.instructions))
    assert ran.outcome == (3, "inconclusive", "change-unproven")


@pytest.mark.parametrize("tag", ["Prod", "a" * 21, "1st"])
def test_a_tag_that_retell_cannot_have_costs_no_request(virtual, tag):
    world = virtual("P", "retell")
    assert (world.action(agent_version=tag).outputs["reason"], world.front.requests) == ("bad-settings", [])


def test_an_edit_of_a_draft_during_the_run_is_noticed_without_a_file(virtual):
    world = virtual("P", "retell")
    world.simulator.rival = "Be rude."
    assert world.action().outputs["reason"] == "change-unproven"
