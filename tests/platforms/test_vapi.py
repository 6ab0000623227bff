"""What is particular to Vapi."""

import json

import pytest

from gate.model.run import RunRequest
from gate.model.target import Revision
from gate.simulator.server import Reply
from tests.support.adapters import carry_out, prompt
from tests.support.vapi import OUTAGES, TOOL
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


REQUESTS = ["function-call", "tool-calls", "transfer-destination-request", "handoff-destination-request"]
SYSTEM = {"role": "system", "content": "Old."}


def with_file(world, configuration, **inputs):
    return world.action(agent_file=world.write("agent.json", json.dumps(configuration)), **inputs)


def sent(world):
    return world.simulator.runs[-1].asked["target"][world.simulator.target_type]


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_item_without_a_real_grade_is_ungraded_at_once(virtual, outage):
    world = virtual("P?", "vapi")
    world.simulator.outage = outage
    ran = world.action()
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", "ungraded"), (1, 0, 1))
    assert world.clock.elapsed < 10


def test_both_sides_run_inline_on_one_reading_of_the_assistant(virtual):
    world = virtual("P", "vapi")
    live = world.agent.instructions
    world.simulator.publishes_after = 0
    runs = carry_out(world, (RunRequest(), prompt("New.")), (RunRequest(of_base=True), Revision()))
    assert [(run.version, run.finding) for run in runs] == [("v1", None)] * 2
    assert [run.instructions for run in world.simulator.runs] == ["New.", live]
    assert sent(world).keys() == {"name", "firstMessage", "model", "server", "serverMessages"}


@pytest.mark.parametrize("messages", [[], [SYSTEM]])
def test_the_prompt_is_the_system_message_and_others_stay(virtual, messages):
    world, example = virtual("P", "vapi"), {"role": "assistant", "content": "Hi"}
    world.simulator.settings = {"model": {"provider": "openai", "messages": [*messages, example]}}
    assert world.action(instructions_file=world.write("prompt.md", "New.")).code == 0
    assert sent(world)["model"]["messages"] == [{"role": "system", "content": "New."}, example]


def test_the_file_is_the_whole_assistant_so_a_deleted_setting_is_not_sent(virtual):
    world, model = virtual("P", "vapi"), {"provider": "anthropic", "messages": [SYSTEM]}
    server = {"url": "https://new.example", "secret": "never-returned"}
    file = {"id": "x", "orgId": "y", "isServerUrlSecretSet": True, "model": model, "server": server}
    ran = with_file(world, file)
    assert sent(world) == {"model": model, "server": server, "serverMessages": REQUESTS}
    assert ran.code == 0 and "`agent-file` lacks: `name`, `firstMessage`." in ran.summary


def test_run_id_does_not_certify_a_file_that_deletes_a_setting(virtual):
    world = virtual("P", "vapi")
    run_id = world.action().outputs["run-id"]
    file = dict(world.simulator.runs[0].snapshot)
    assert with_file(world, file, run_id=run_id).code == 0
    del file["firstMessage"]
    assert with_file(world, file, run_id=run_id).outputs["reason"] == "change-unproven"


@pytest.mark.parametrize(
    ("live", "kept"), [(None, REQUESTS), (["end-of-call-report", "tool-calls", "status-update"], ["tool-calls"])]
)
def test_the_copy_reports_no_call_to_the_webhook_but_its_tools_still_work(virtual, live, kept):
    world = virtual("P", "vapi")
    handoff = {"type": "handoff", "destinations": [{"type": "assistant", "assistant": {"name": "Billing"}}]}
    world.simulator.settings = {"serverMessages": live, "model": {"messages": [SYSTEM], "tools": [handoff]}}
    assert world.action(instructions_file=world.write("prompt.md", "New.")).code == 0
    assert (sent(world)["serverMessages"], sent(world)["server"]["url"]) == (kept, "https://hooks.example/vapi")
    assert sent(world)["model"]["tools"][0]["destinations"][0]["assistant"]["serverMessages"] == REQUESTS


GITOPS_FILE = "---\nfirstMessage: Hi\nmodel:\n  provider: openai\n---\n\nBe kind.\n\n---\n\nBe brief.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_front_matter_in_agent_file_is_applied_and_the_rest_is_the_prompt(virtual, line_end):
    world = virtual("P", "vapi")
    assert world.action(agent_file=world.write("support.md", GITOPS_FILE.replace("\n", line_end))).code == 0
    messages = [{"role": "system", "content": "Be kind.\n\n---\n\nBe brief."}]
    assert (sent(world)["firstMessage"], sent(world)["model"]) == ("Hi", {"provider": "openai", "messages": messages})


@pytest.mark.parametrize(
    ("setting", "text", "phrase"),
    [
        ("instructions_file", GITOPS_FILE, "begins with front matter"),
        (
            "instructions_file",
            "\ufeff\n--- \r\n# Support\r\nname: [oops\r\n---\r\nBe kind.",
            "begins with front matter",
        ),
        ("instructions_file", "Be kind.\n@include policies/refunds\n", "@include"),
        ("instructions_file", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "LFS pointer"),
        ("agent_file", "---\nmodel: {}\n---\nname: Second\n", "more than one YAML document"),
        ("agent_file", "---\nname: A\nmodel: a: b\n---\nBe kind.", "at line 3"),
        ("agent_file", '[model]\nprovider = "openai"\n', "not valid JSON at line 1"),
    ],
)
def test_what_is_no_prompt_is_never_sent_as_one(virtual, setting, text, phrase):
    world = virtual("P", "vapi")
    ran = world.action(**{setting: world.write("support.md", text)})
    assert (ran.outputs["reason"], world.starts) == ("bad-settings", 0) and phrase in ran.summary


def test_a_prompt_between_markdown_rules_is_sent_whole(virtual):
    world, text = virtual("P", "vapi"), "---\n# Role\nYou sell boots.\nNote: be kind.\n---\nBe brief.\n"
    assert world.action(instructions_file=world.write("prompt.md", text)).code == 0
    assert world.simulator.runs[0].instructions == text


@pytest.mark.parametrize("in_snapshot", [False, True])
@pytest.mark.parametrize(
    ("overrides", "greeting", "holds"),
    [
        ({"model": {"messages": [{"role": "system", "content": "Another prompt."}]}}, "Hello", False),
        ({"firstMessage": "Hola"}, "A new greeting", False),
        ({"firstMessage": "Hola", "variableValues": {"name": "Ana"}}, "Hello", True),
    ],
)
def test_a_scenario_that_overrides_the_change_rules_out_a_pass(virtual, in_snapshot, overrides, greeting, holds):
    world = virtual("PP", "vapi")
    vars(world.simulator).update(overrides={"Case 2": overrides}, snapshots_overrides=in_snapshot)
    ran = with_file(world, {"firstMessage": greeting, "model": {"messages": [SYSTEM]}})
    assert (ran.outputs["reason"], bool(ran.outputs["tested"])) == (
        ("threshold-met", True) if holds else ("change-unproven", False)
    )
    assert holds or ("targetOverrides" in ran.summary and "Case 2" in ran.summary)


def test_secrets_that_cannot_be_copied_are_mentioned(virtual):
    world = virtual("P", "vapi")
    world.simulator.settings = {"credentials": [{"provider": "openai"}], "isServerUrlSecretSet": True}
    ran = world.action(instructions_file=world.write("prompt.md", "New."))
    assert ran.code == 0 and "sent without them" in ran.summary


def test_a_squad_is_sent_whole(virtual):
    world = virtual("P", "vapi")
    world.simulator.target_type = "squad"
    members = [{"assistant": {"model": {"messages": [SYSTEM]}}}, {"assistantId": TOOL}]
    assert with_file(world, {"members": members}).code == 0
    members[0]["assistant"]["serverMessages"] = REQUESTS
    assert sent(world) == {"members": members, "membersOverrides": {"serverMessages": REQUESTS}}


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        ({"id": "x"}, "no setting"),
        ({"model": "gpt-4o"}, "not an object"),
        ({"model": {"messages": "Be kind."}}, "not a list"),
        ({"model": {"toolIds": [TOOL, "find-order"]}}, "model.toolIds holds a name"),
        ({"firstMessage": "Hi"}, "it has no model"),
        ({"model": {}, "artifactPlan": {"structuredOutputIds": ["summary"]}}, "gitops"),
        ({"members": [{"assistantId": "front-desk"}]}, "gitops"),
        ({"members": [{"assistantId": TOOL}]}, "Only a squad has members"),
    ],
)
def test_a_file_that_cannot_be_sent_costs_nothing(virtual, file, phrase):
    world = virtual("P", "vapi")
    ran = with_file(world, file)
    assert (ran.outcome, world.front.count("POST")) == ((2, "inconclusive", "bad-settings"), 0)
    assert phrase in ran.summary


@pytest.mark.parametrize(
    ("state", "phrase"),
    [
        ({"target_type": "squad"}, "names a squad"),
        ({"settings": {"model": None}}, "no model"),
        ({"settings": {"model": {"messages": [SYSTEM, SYSTEM]}}}, "several system messages"),
    ],
)
def test_a_prompt_without_a_place_is_refused_by_the_free_check(virtual, state, phrase):
    world = virtual("P", "vapi")
    vars(world.simulator).update(state)
    ran = world.cli("check", instructions_file=world.write("prompt.md", "New."))
    assert ran.code == 2 and phrase in ran.log


def test_a_refused_field_is_named_without_its_value(virtual):
    world = virtual("P", "vapi")
    ran = with_file(world, {"model": {}, "server": {"url": 5, "secret": "hush-hush"}}, details="full")
    assert (ran.outputs["reason"], world.starts) == ("request-refused", 0)
    assert "assistant.server.url" in ran.summary and "hush-hush" not in ran.summary


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("GET .*/run/[^/]+$", lambda run: run["target"].pop("assistant")),
        ("/item", lambda page: page["results"][1]["metadata"].pop("assistant")),
        ("/item", lambda page: page["results"][1]["metadata"].pop("scenario")),
        ("/item", lambda page: page["results"][1]["metadata"].update(assistant={"name": "Support"})),
    ],
)
def test_a_reply_without_its_proof_is_no_pass(virtual, pattern, change):
    world = virtual("PP", "vapi")
    world.front.edit(pattern, change)
    ran = world.action(instructions_file=world.write("prompt.md", "New."))
    assert ran.outcome == (3, "inconclusive", "change-unproven")


def test_an_inline_run_is_judged_again_only_for_the_same_assistant(virtual):
    world = virtual("P", "vapi")
    file = world.write("prompt.md", "New.")
    run_id = world.action(instructions_file=file).outputs["run-id"]
    assert world.action(run_id=run_id, instructions_file=file).code == 0
    assert world.action(run_id=run_id).outputs["reason"] == "run-not-found"
    world.simulator.settings = {"firstMessage": "Another assistant"}
    assert world.action(run_id=run_id, instructions_file=file).outputs["reason"] == "change-unproven"


def test_run_id_does_not_certify_a_file_that_removes_a_tool(virtual):
    world = virtual("P", "vapi")
    world.agent.instructions = SYSTEM["content"]
    run_id = world.action().outputs["run-id"]
    file = {"model": {"provider": "openai", "model": "gpt-4o", "messages": [SYSTEM]}}
    assert with_file(world, file, run_id=run_id).outputs["reason"] == "change-unproven"
