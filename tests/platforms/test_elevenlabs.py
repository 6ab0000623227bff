"""What is particular to ElevenLabs."""

import json

import pytest

from gate.model.reason import Reason
from gate.model.run import RunRequest
from gate.model.target import Revision
from gate.simulator.agent import error
from tests.support.adapters import carry_out, prompt
from tests.support.elevenlabs import OUTAGES, SECRET
from tests.support.repository import Repository
from tests.support.world import cases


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


def sent(world, configuration):
    ran = world.action(agent_file=world.write("agent.json", json.dumps(configuration)))
    assert ran.code == 0, ran.log
    return world.simulator.runs[-1].asked["agent_config_override"]


def with_prompt(**settings):
    return {"conversation_config": {"agent": {"prompt": settings}}}


def test_a_file_of_the_vendors_cli_is_merged_over_the_live_agent(virtual):
    file = with_prompt(prompt="New.", tool_ids=[], tools=[{"name": "stale"}])
    file |= {"name": "Support", "tags": ["prod"], "workflow": None, "platform_settings": {"archived": False}}
    override = sent(virtual("P", "elevenlabs"), file)
    agent = override.pop("conversation_config")["agent"]
    assert override == {"platform_settings": {"archived": False}}
    assert (agent["first_message"], agent["prompt"].pop("custom_llm")["request_headers"]) == (
        "Hello",
        {"X-Key": SECRET},
    )
    assert agent["prompt"] == {"prompt": "New.", "llm": "custom-llm", "tool_ids": []}


def test_a_files_own_tools_and_workflow_are_sent(virtual):
    tools, workflow = [{"type": "client", "name": "new"}], {"nodes": {}, "edges": {}}
    override = sent(virtual("P", "elevenlabs"), with_prompt(tools=tools) | {"workflow": workflow})
    settings = override["conversation_config"]["agent"]["prompt"]
    assert (settings["tools"], "tool_ids" in settings, override["workflow"]) == (tools, False, workflow)


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        ({"name": "Support"}, "no conversation_config"),
        ({"conversationConfig": {"agent": {}}}, "snake_case"),
        ({"conversation_config": ["a"]}, "not an object"),
        ({"conversation_config": {"agent": {"prompt": "Be kind."}}}, "The prompt belongs in"),
        ({"conversation_config": {"agent": {"firstMessage": "Hi"}}}, "camelCase"),
        (with_prompt(prompt=["a"]), "not text"),
        (with_prompt(prompt="a") | {"platform_settings": {"testing": {"attached_tests": ["t"]}}}, "attached_tests"),
    ],
)
def test_a_file_that_would_go_untested_is_refused_before_any_request(virtual, file, phrase):
    world = virtual("P", "elevenlabs")
    ran = world.action(agent_file=world.write("agent.json", json.dumps(file)))
    assert (ran.outcome, world.front.requests) == ((2, "inconclusive", "bad-settings"), [])
    assert phrase in ran.summary


def test_a_refused_field_is_named_without_its_value(virtual):
    world = virtual("P", "elevenlabs")
    file = world.write("agent.json", json.dumps(with_prompt(temperature="scalding")))
    ran = world.action(agent_file=file, details="full")
    assert (ran.outputs["reason"], world.starts) == ("request-refused", 0)
    assert "agent.prompt.temperature" in ran.summary and "scalding" not in ran.summary and SECRET not in ran.summary


def test_a_file_can_add_a_test_but_detach_none(virtual):
    world = virtual("PFF", "elevenlabs")
    world.simulator.detached = {"Case 3"}
    attached = [{"test_id": world.agent.cases[index].id} for index in (0, 2)]
    file = with_prompt(prompt="New.") | {"platform_settings": {"testing": {"attached_tests": attached}}}
    assert world.action(agent_file=world.write("agent.json", json.dumps(file))).counts == (1, 2, 0)


def test_an_unknown_test_is_not_called_an_unknown_agent(virtual):
    world = virtual("P", "elevenlabs")
    world.front.fault("POST", error(404, "Test not found"))
    assert "one of the attached tests" in world.action().summary


SWITCHED_OFF = {"procedures": {}, "procedures_enabled": False, "procedure_settings": {"compiler_mode": "skills"}}
SWITCHED_ON = {"procedures": {"p": {"version_id": "v1"}}, "procedures_enabled": True}


@pytest.mark.parametrize(
    ("in_file", "live", "reason"),
    [
        (SWITCHED_OFF | {"trust_context": "unknown", "coaching_settings": None}, {}, "threshold-met"),
        (SWITCHED_OFF, SWITCHED_OFF, "threshold-met"),
        (SWITCHED_ON, SWITCHED_ON, "threshold-met"),
        (SWITCHED_OFF, SWITCHED_ON, "bad-settings"),
        ({"procedures": {}}, SWITCHED_ON, "bad-settings"),
        (SWITCHED_ON, SWITCHED_OFF, "bad-settings"),
        ({"workflo": {"nodes": {}}}, {}, "bad-settings"),
    ],
)
def test_what_cannot_be_sent_must_be_as_on_the_live_agent(virtual, in_file, live, reason):
    world = virtual("P", "elevenlabs")
    world.simulator.settings = live
    ran = world.action(agent_file=world.write("agent.json", json.dumps(with_prompt(prompt="New.") | in_file)))
    assert (ran.outputs["reason"], world.starts) == (reason, int(reason == "threshold-met"))


def workflow(**node):
    return {"nodes": {"n1": {"type": "override_agent", "label": "Billing", **node}}, "edges": {}}


OWN_PROMPT = with_prompt(prompt="Only talk about invoices.")
PRESETS = {"language_presets": {"fr": {"overrides": OWN_PROMPT["conversation_config"]}}}


@pytest.mark.parametrize(
    ("live", "place"),
    [
        ({"workflow": workflow(**OWN_PROMPT)}, "workflow node Billing"),
        ({"conversation_config": PRESETS}, "language preset fr"),
    ],
)
def test_a_part_with_its_own_prompt_must_come_from_the_file(virtual, live, place):
    world = virtual("P", "elevenlabs")
    world.simulator.settings = live
    file = world.write("prompt.md", "New.")
    ran = world.action(instructions_file=file)
    assert (ran.outputs["reason"], world.starts) == ("change-unproven", 0) and place in ran.summary
    assert world.action(instructions_file=file, agent_file=world.write("agent.json", json.dumps(live))).code == 0


def test_a_node_that_only_adds_to_the_prompt_runs_as_published(virtual):
    world = virtual("P", "elevenlabs")
    world.simulator.settings = {"workflow": workflow(additional_prompt="Be exact.", **with_prompt(prompt=None))}
    assert world.action(instructions_file=world.write("prompt.md", "New.")).code == 0
    assert world.simulator.runs[0].asked["agent_config_override"]["workflow"] == world.simulator.settings["workflow"]


@pytest.mark.parametrize("field", ["ran_against_draft", "version_id"])
def test_a_reply_without_its_proof_is_no_pass(virtual, field):
    world = virtual("P", "elevenlabs")
    world.front.edit("GET .*invocations", lambda reply: [each.pop(field) for each in (reply, *reply["test_runs"])])
    ran = world.action(instructions_file=world.write("prompt.md", "New."))
    assert ran.outcome == (3, "inconclusive", "change-unproven")


def test_both_sides_must_have_one_version(virtual):
    world = virtual("P", "elevenlabs")
    world.simulator.publishes_after = 1
    change, base = carry_out(world, (RunRequest(), prompt("New.")), (RunRequest(of_base=True), prompt("Old.")))
    assert (change.finding, base.finding.reason, base.tested) == (None, Reason.CHANGE_UNPROVEN, None)


def test_a_draft_that_nobody_asked_for_does_not_pass_for_the_published_agent(virtual):
    world = virtual("P", "elevenlabs")
    world.simulator.draft = "Half an idea."
    ran = world.action()
    assert ran.outputs["reason"] == "change-unproven" and "ran a draft" in ran.summary
    deployed, change = carry_out(world, (RunRequest(), Revision()), (RunRequest(), prompt("New.")))
    assert (deployed.version, change.version, change.finding) == ("draft of agtvrsn_1", "agtvrsn_1", None)


def test_folders_are_expanded_through_nesting_pages_and_loops(virtual):
    world = virtual("PPPPF", "elevenlabs")
    world.simulator.page_size = 1
    world.simulator.nodes = {"tfld_a": "node_a"}
    world.simulator.folders = {
        "tfld_a": ["Case 2", "tfld_empty", "tfld_b", "Case 3"],
        "tfld_b": ["Case 3", "Case 4", "tfld_c"],
        "tfld_c": ["Case 5", "tfld_b"],
        "tfld_empty": [],
    }
    assert world.action().counts == (4, 1, 0)
    assert list(world.simulator.runs[0].nodes.values()) == [None, *["node_a"] * 4]


def test_a_folder_that_is_not_listed_to_its_end_starts_nothing(virtual):
    world = virtual("PF", "elevenlabs")
    world.simulator.folders, world.simulator.page_size = {"tfld_a": ["Case 1", "Case 2"]}, 1
    world.front.edit("agent-testing", lambda reply: reply.update(next_cursor=None))
    assert (world.action().outputs["reason"], world.starts) == ("bad-reply", 0)


def test_a_folder_that_the_key_cannot_see_starts_nothing(virtual):
    world = virtual("P", "elevenlabs")
    world.simulator.folders = {"tfld_a": ["tfld_hidden"]}
    ran = world.action()
    assert (ran.code, world.starts) == (2, 0) and "Share the folder" in ran.summary


@pytest.mark.parametrize("outage", OUTAGES)
def test_the_platforms_own_fault_is_ungraded(virtual, outage):
    world = virtual("P?", "elevenlabs")
    world.simulator.outage = outage
    ran = world.action()
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", "ungraded"), (1, 0, 1))


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ("Evaluation failed", "Insufficient credits is what the agent told the customer."),
        ("Timed out after a long silence, said the agent.", "It should have answered."),
        ("The agent said: Unexpected error occurred", "It claimed: Insufficient credits"),
    ],
)
def test_a_judge_who_uses_the_same_words_still_fails_the_case(virtual, summary, message):
    def change(reply):
        reply["test_runs"][0]["condition_result"]["rationale"] = {"summary": summary, "messages": [message]}

    world = virtual("F", "elevenlabs")
    world.front.edit("GET .*invocations", change)
    assert world.action().counts == (0, 1, 0)


@pytest.mark.parametrize(
    ("refusal", "code", "reason"), [("quota_exceeded", 3, "quota"), ("missing_permissions", 2, "permission-missing")]
)
def test_a_401_is_not_always_a_bad_key(virtual, refusal, code, reason):
    world = virtual("P", "elevenlabs")
    world.simulator.refusal = refusal
    assert world.action().outcome == (code, "inconclusive", reason)


def test_a_simulation_shows_its_scenario_and_conditions(virtual):
    info = {"type": "simulation", "simulation_scenario": "Wants a refund", "success_conditions": ["Kind", "Right"]}
    world = virtual(cases("F"), "elevenlabs")
    world.front.edit("GET .*invocations", lambda reply: reply["test_runs"][0].update(test_info=info))
    [run] = carry_out(world, (RunRequest(), Revision()))
    assert (run.cases[0].details.question, run.cases[0].details.expected) == ("Wants a refund", "Kind\nRight")


def pull_request(world, before, after, **inputs):
    world.github.commit({"agent.json": json.dumps(before)}, branch="main")
    repository = Repository(world, agent_file="agent.json", history_file=None, **inputs)
    return repository.pull_request({"agent.json": json.dumps(after)})


NEW = with_prompt(prompt="New.")


@pytest.mark.parametrize(
    ("before", "after", "deleted"),
    [
        (with_prompt(prompt="Old.", tool_ids=["tool_orders"]), NEW, "agent.prompt.tool_ids"),
        (with_prompt(prompt="Old.", llm="custom-llm"), NEW, "agent.prompt.llm"),
        (NEW | {"workflow": workflow()}, NEW | {"workflow": None}, "workflow"),
        (NEW | {"platform_settings": {"guardrails": {"focus": {"is_enabled": True}}}}, NEW, "guardrails"),
        (with_prompt(prompt="Old.", tool_ids=["tool_orders"]), with_prompt(prompt="New.", tool_ids=[]), None),
        (with_prompt(prompt="Old.", tool_ids=["a"], tools=[{}]), with_prompt(prompt="New.", tool_ids=["a"]), None),
        (with_prompt(prompt="Old.", knowledge_base=["gone from the live agent too"]), NEW, None),
        (NEW | {"workflow": workflow(), "tags": ["a"]}, NEW | {"workflow": {"nodes": {}}}, None),
    ],
)
def test_a_deleted_setting_is_never_tested_with_its_live_value(virtual, before, after, deleted):
    world = virtual("P", "elevenlabs")
    testing = {"attached_tests": [{"test_id": world.agent.cases[0].id}]}
    guardrails = {"focus": {"is_enabled": True}}
    world.simulator.settings = {
        "workflow": workflow(),
        "platform_settings": {"testing": testing, "guardrails": guardrails},
    }
    job = pull_request(world, before, after)
    assert (job.reason, len(job.runs)) == (("change-unproven", 0) if deleted else ("threshold-met", 1))
    assert not deleted or deleted in job.ran.summary


def test_a_deletion_is_noticed_without_max_regressions_too(virtual):
    job = pull_request(virtual("P", "elevenlabs"), with_prompt(llm="custom-llm"), NEW, max_regressions=None)
    assert job.reason == "change-unproven"


def test_without_a_base_the_report_says_that_deletions_were_not_checked(virtual):
    world = virtual("P", "elevenlabs")
    ran = world.cli(agent_file=world.write("agent.json", json.dumps(NEW)))
    assert ran.code == 0 and "whether this change deletes one" in " ".join(ran.log.split())
