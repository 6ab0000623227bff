"""The gate against a real Mastra server."""

import asyncio
import json
import uuid

import pytest

from gate.model.reason import Reason
from gate.model.run import RunRequest
from gate.model.target import Revision
from gate.platforms.hosted import http, polling
from gate.platforms.hosted.mastra import runs
from tests.real import process
from tests.real.mastra import AGENT_ID, AGENT_KEY, INSTRUCTIONS, OTHER_AGENT_ID, running_mastra
from tests.real.scripted_model import MODEL_ERROR, REFUND_CALL, RIGHT, WRONG, Case
from tests.support.adapters import on_adapter
from tests.support.world import after_acting, html

BOTH = "accuracy >= 1\nrudeness <= 0.25"
MOCKED = {"unmockedToolPolicy": "deny"}
"""An item with this makes the server drive the run."""
REPORTS = {"json_report": "r.json", "junit_report": "r.xml"}


@pytest.fixture
def world(real):
    return real("", "mastra")


def inputs(server, dataset, **others):
    return {"base_url": server.url, "api_key": server.key, "agent_id": AGENT_ID, "suite_id": dataset, **others}


def reported(world):
    return {case["name"]: case for case in json.loads(world.read("r.json"))["suites"][0]["cases"]}


def outcomes(world):
    return {name: case["outcome"] for name, case in reported(world).items()}


def with_adapter(world, server, dataset, use):
    return on_adapter(world, use, **inputs(server, dataset))


async def finish(adapter, *keys, meanwhile=None):
    async with await adapter.start(RunRequest(keys), Revision()) as handle:
        if meanwhile:
            await asyncio.to_thread(meanwhile, handle.run.id)
        return await handle.wait(lambda run: None)


def wait_until_asked(server, dataset):
    process.wait_for(lambda: any(server.attempts(dataset).values()), "the model to be asked")


def test_500_items_give_exactly_the_counts_that_were_put_in(world, mastra):
    kinds = [
        (431, "passed", {}),
        (23, "failed", {"answers": (WRONG,)}),
        (11, "failed", {"answers": ("No!!",), "expected": "No!!"}),
        (17, "ungraded", {"answers": (MODEL_ERROR,)}),
        (13, "ungraded", {"throwing_scorers": ("accuracy",)}),
        (5, "ungraded", {"throwing_scorers": ("rudeness",)}),
    ]
    planned = [(outcome, fields) for count, outcome, fields in kinds for _ in range(count)]
    shuffled = {f"Case {number}": planned[number * 37 % 500] for number in range(500)}
    dataset = mastra.create_dataset([Case(name, **fields) for name, (_, fields) in shuffled.items()])
    run_id = None
    for _ in ("while it runs", "afterwards"):
        # In this process, since a busy machine needs longer than `world.action` waits.
        environment = world.environment(inputs(mastra, dataset, pass_when=BOTH, run_id=run_id, **REPORTS))
        ran = world.in_process(None, environment, asyncio.new_event_loop)
        assert (ran.outcome, ran.counts) == ((3, "inconclusive", "ungraded"), (431, 34, 35))
        assert outcomes(world) == {name: outcome for name, (outcome, _) in shuffled.items()}
        run_id = ran.outputs["run-id"]
    [experiment] = mastra.experiments(dataset)
    assert (experiment["succeededCount"], set(mastra.attempts(dataset).values())) == (483, {1})


def test_a_case_that_did_not_throw_has_not_thereby_passed(world, mastra):
    dataset = mastra.create_dataset([Case("Returns"), Case("Refunds", (WRONG,))])
    ran = world.action(**inputs(mastra, dataset, **REPORTS))
    assert (ran.outcome, mastra.experiments(dataset)[0]["succeededCount"]) == ((1, "fail", "below-threshold"), 2)
    assert "Refunds" in world.comment and WRONG in world.comment and f"should be: {RIGHT}" in world.comment
    assert reported(world)["Refunds"]["remark"] == "accuracy is 0, needs >= 1"


def test_the_named_scorers_replace_those_of_the_dataset_and_its_items(world, mastra):
    cases = [Case("Wrong", (WRONG,)), Case("None", scorers=()), Case("Unknown", ("No!!",), scorers=("gone",))]
    dataset = mastra.create_dataset(cases)
    ran = world.action(**inputs(mastra, dataset, pass_when="rudeness < 0.5", **REPORTS))
    assert outcomes(world) == {"Wrong": "passed", "None": "passed", "Unknown": "failed"}
    assert {score["scorerId"] for score in mastra.scores(ran.outputs["run-id"])} == {"rudeness"}


def test_an_earlier_run_is_ungraded_where_a_named_scorer_did_not_run(world, mastra):
    cases = [Case("Both", scorers=("accuracy", "rudeness")), Case("One"), Case("None", scorers=())]
    dataset = mastra.create_dataset([*cases, Case("Unknown", scorers=("gone",))])
    ran = world.action(**inputs(mastra, dataset, pass_when=BOTH, run_id=mastra.start_experiment(dataset)))
    assert (ran.outputs["reason"], ran.counts, len(mastra.experiments(dataset))) == ("ungraded", (1, 0, 3), 1)


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"agent_id": "nobody"}, "agent-not-found"),
        ({"suite_id": "No such dataset"}, "suite-not-found"),
        ({"pass_when": "Accuracy >= 1"}, "scorer-not-found"),
        ({"api_key": "wrong-key"}, "key-refused"),
        ({"run_id": "no-such-run"}, "run-not-found"),
        ({"agent_version": "3"}, "bad-settings"),
    ],
)
def test_what_is_unknown_is_exit_2_before_anything_starts(world, mastra, wrong, reason):
    dataset = mastra.create_dataset([Case("Returns")])
    assert world.action(**inputs(mastra, dataset, **wrong)).outcome == (2, "inconclusive", reason)
    assert world.cli("check", **inputs(mastra, dataset, **wrong)).code == 2
    assert mastra.experiments(dataset) == []


def test_check_says_what_would_run_and_starts_nothing(world, mastra):
    dataset = mastra.create_dataset([Case("Returns"), Case("Refunds")])
    ran = world.cli("check", **inputs(mastra, dataset))
    assert (ran.code, mastra.experiments(dataset)) == (0, [])
    assert "2 cases" in ran.log and "accuracy >= 1" in ran.log


def test_an_empty_dataset_starts_nothing(world, mastra):
    assert world.action(**inputs(mastra, mastra.create_dataset())).outputs["reason"] == "empty-suite"


def test_a_dataset_is_found_by_its_name_unless_two_have_it(world, mastra):
    name = f"Returns & refunds / {uuid.uuid4()}"
    first = mastra.create_dataset([Case("Returns")], name=name)
    for _ in range(11):
        mastra.create_dataset()
    assert world.action(**inputs(mastra, name)).counts == (1, 0, 0)
    second = mastra.create_dataset([Case("Returns")], name=name)
    ran = world.action(**inputs(mastra, name))
    assert ran.code == 2 and first in ran.log and second in ran.log


def test_a_run_that_failed_at_its_start_is_no_pass(world, mastra):
    dataset = mastra.create_dataset([Case("Returns")])
    run_id = mastra.start_experiment(dataset, scorerIds=["gone"])
    assert world.action(**inputs(mastra, dataset, run_id=run_id, min_pass_rate=0)).outputs["reason"] == "run-failed"


def test_the_servers_stack_is_never_published(world, mastra):
    dataset = mastra.create_dataset([Case("Returns", (MODEL_ERROR,))])
    ran = world.action(**inputs(mastra, dataset, details="full", min_pass_rate=0, **REPORTS))
    assert "node_modules" in mastra.results(dataset, ran.outputs["run-id"])[0]["error"]["stack"]
    assert ran.outputs["reason"] == "run-failed" and "threw an error in every case" in ran.log
    assert "The model refused" in world.read("r.json") and "node_modules" not in world.everything_written(ran)


def test_fail_fast_goes_by_the_results_and_deletes_nothing(world, mastra):
    """The run's own counts stop at the first case that ends, as the last one never does."""
    cases = [
        *(Case(f"Wrong {number}", (WRONG,)) for number in range(3)),
        Case("Slow", sleep_seconds=600, fields=MOCKED),
    ]
    dataset = mastra.create_dataset(cases)
    ran = world.action(**inputs(mastra, dataset, fail_fast="true", min_pass_rate=50))
    assert (ran.outcome, ran.counts) == ((1, "fail", "below-threshold"), (0, 3, 1))
    assert [record["status"] for record in mastra.experiments(dataset)] == ["running"]


def test_a_case_whose_reply_is_lost_is_read_from_the_store_and_not_asked_again(world, mastra):
    dataset = mastra.create_dataset([Case("Returns"), Case("Refunds", (WRONG,))])
    world.front.app = mastra.forward
    world.front.fault("POST .*/run$", after_acting(html(504)))
    ran = world.action(**inputs(mastra, dataset, base_url=world.url))
    assert (ran.counts, mastra.attempts(dataset)) == ((1, 1, 0), {"Returns": 1, "Refunds": 1})


def test_a_start_whose_reply_is_lost_is_not_repeated(world, mastra):
    dataset = mastra.create_dataset([Case("Returns", fields=MOCKED)])
    world.front.app = mastra.forward
    world.front.fault("POST", after_acting(html(502)))
    ran = world.action(**inputs(mastra, dataset, base_url=world.url))
    assert (ran.outputs["reason"], len(mastra.experiments(dataset))) == ("start-unknown", 1)


def test_a_deleted_run_is_lost(world, mastra, monkeypatch):
    monkeypatch.setattr(polling, "MISSING_SECONDS", 0)
    dataset = mastra.create_dataset([Case("Slow", sleep_seconds=600, fields=MOCKED)])

    def delete(run_id):
        mastra.call("DELETE", f"/datasets/{dataset}/experiments/{run_id}")

    run = with_adapter(world, mastra, dataset, lambda adapter: finish(adapter, meanwhile=delete))
    assert run.finding.reason is Reason.RUN_LOST


def test_a_name_is_never_the_input(world, mastra):
    dataset = mastra.create_dataset()
    words = "My card ends in 4242"
    items = [
        {"input": words},
        {"input": words, "metadata": {"name": words}},
        {"input": [{"role": "user", "content": words}], "groundTruth": {"a": [1]}, "metadata": {"name": words}},
        {"input": words, "metadata": {"name": {"odd": 1}}, "externalId": "ticket-7"},
    ]
    ids = [mastra.call("POST", f"/datasets/{dataset}/items", json=item)["id"] for item in items]
    ran = world.action(**inputs(mastra, dataset, details="none", **REPORTS))
    assert reported(world).keys() == {*ids[:3], "ticket-7"}
    assert words not in world.everything_written(ran)


@pytest.mark.parametrize(
    ("started_as", "judged_as", "code"),
    [(AGENT_KEY, AGENT_ID, 0), (AGENT_ID, AGENT_KEY, 0), (OTHER_AGENT_ID, AGENT_KEY, 2), ("nobody", AGENT_ID, 2)],
)
def test_run_id_takes_either_name_of_the_agent_and_no_other(world, mastra, started_as, judged_as, code):
    dataset = mastra.create_dataset([Case("Returns")])
    run_id = mastra.start_experiment(dataset, targetId=started_as)
    assert world.action(**inputs(mastra, dataset, agent_id=judged_as, run_id=run_id)).code == code


def test_an_earlier_run_certifies_no_other_dataset_and_no_later_item(world, mastra):
    dataset, other = mastra.create_dataset([Case("Returns")]), mastra.create_dataset([Case("Returns")])
    run_id = mastra.start_experiment(dataset)
    assert world.action(**inputs(mastra, other, run_id=run_id)).outputs["reason"] == "run-not-found"
    mastra.add_items(dataset, [Case("New")])
    ran = world.action(**inputs(mastra, dataset, run_id=run_id))
    assert (ran.code, ran.counts) == (3, (1, 0, 1))


def test_a_regression_is_confirmed_on_its_case_alone(world, mastra):
    dataset = mastra.create_dataset([Case("Steady"), Case("Broken", needs_instruction="shop")])
    settings = inputs(mastra, dataset, history_file="h.json", min_pass_rate=0)
    assert world.cli(**settings).code == 0
    mastra.set_instructions("Be brief.")
    ran = world.action(**settings, max_regressions=0)
    assert (ran.outputs["reason"], ran.outputs["regressions"]) == ("regressions", "1")
    attempts = mastra.attempts(dataset)
    assert attempts["Steady"] == 2 < attempts["Broken"]
    assert {record["status"] for record in mastra.experiments(dataset)} == {"completed"}


def test_runs_side_by_side_use_the_version_that_was_pinned(world, mastra):
    dataset = mastra.create_dataset([Case("Edited"), Case("Unscored", throwing_scorers=("accuracy",)), Case("Left")])
    edited, unscored, _ = (item.id for item in mastra.items(dataset))

    async def after_edits(adapter):
        mastra.call("PATCH", f"/datasets/{dataset}/items/{edited}", json={"groundTruth": "Something else."})
        mastra.add_items(dataset, [Case("New")])
        return await asyncio.gather(finish(adapter), *(finish(adapter, edited, unscored) for _ in range(3)))

    runs = with_adapter(world, mastra, dataset, after_edits)
    chosen = {"Edited": "passed", "Unscored": "ungraded"}
    assert [{case.name: case.outcome for case in run.cases} for run in runs] == [
        chosen | {"Left": "passed"},
        *[chosen] * 3,
    ]
    assert {(run.finished, run.finding, run.missing) for run in runs} == {(True, None, 0)}
    assert mastra.attempts(dataset) == {"Edited": 4, "Unscored": 4, "Left": 1, "New": 0}


def test_a_case_with_tool_mocks_is_never_run_alone(world, mastra):
    dataset = mastra.create_dataset([Case("Refund", (RIGHT, WRONG))])
    mocks = [{"toolName": "refund", "args": {}, "output": "done"}]
    mastra.call("PATCH", f"/datasets/{dataset}/items/{mastra.items(dataset)[0].id}", json={"toolMocks": mocks})
    settings = inputs(mastra, dataset, history_file="h.json", min_pass_rate=0)
    assert world.cli(**settings).code == 0
    ran = world.action(**settings, max_regressions=0)
    assert ran.code != 0 and mastra.attempts(dataset)["Refund"] > 2
    assert not [each for each in mastra.experiments(dataset) if "chosen" in each["name"]]


def test_other_instructions_start_no_run(world, mastra):
    dataset = mastra.create_dataset([Case("Returns")])
    ran = world.action(**inputs(mastra, dataset, instructions_file=world.write("p.md", "Be brief.")))
    assert (ran.outputs["reason"], mastra.experiments(dataset)) == ("instructions-differ", [])


def test_instructions_that_change_during_the_run_are_no_pass_then_or_later(world, mastra):
    dataset = mastra.create_dataset([Case("Returns", sleep_seconds=3)])
    settings = inputs(mastra, dataset, instructions_file=world.write("p.md", INSTRUCTIONS))
    gate = world.spawn(**settings)
    wait_until_asked(mastra, dataset)
    mastra.set_instructions("Be brief.")
    ran = world.finish(gate)
    assert ran.outcome == (3, "inconclusive", "instructions-differ")
    mastra.set_instructions(INSTRUCTIONS)
    assert world.action(**settings, run_id=ran.outputs["run-id"]).outputs["reason"] == "change-unproven"


def test_run_id_passes_only_for_the_file_that_was_verified_around_that_run(world, mastra):
    dataset = mastra.create_dataset([Case("Returns")])
    settings = inputs(mastra, dataset, instructions_file=world.write("p.md", INSTRUCTIONS + "\r\n"))
    verified, unverified = world.action(**settings).outputs["run-id"], mastra.start_experiment(dataset)
    assert world.action(**settings, run_id=unverified).outputs["reason"] == "change-unproven"
    mastra.set_instructions("Be brief.")
    assert world.action(**settings, run_id=verified).code == 0
    world.write("p.md", "Be brief.")
    assert world.action(**settings, run_id=verified).outcome == (3, "inconclusive", "change-unproven")


def test_a_route_that_the_server_lacks_is_a_wrong_address(world, mastra):
    ran = world.action(**inputs(mastra, "Support", base_url=f"{mastra.url}/api/other"))
    assert ran.outcome == (2, "inconclusive", "wrong-address") and "prefix" in ran.log


def test_a_server_that_wants_a_key_says_to_set_one(world, mastra):
    ran = world.action(**inputs(mastra, "Support", api_key=None))
    assert ran.outputs["reason"] == "key-refused" and "none is set" in ran.log


def test_a_server_with_no_key_and_another_prefix(world, mastra_installed, monkeypatch):
    monkeypatch.setattr(http, "RETRY_PAUSES", (0,))
    with running_mastra(key=None, prefix="/agents/api") as server:
        dataset = server.create_dataset([Case("Returns")])
        assert world.action(**inputs(server, dataset, base_url=f"{server.url}/agents/api/")).code == 0
        assert server.request("GET", f"{server.url}/api/agents").headers["content-type"].startswith("text/html")
        ran = world.in_process(None, world.environment(inputs(server, dataset)), asyncio.new_event_loop)
        assert ran.outputs["reason"] == "unreachable" and "prefix" in ran.log


def test_a_restart_leaves_a_run_that_never_ends_and_the_gate_gives_it_up(world, mastra_installed, monkeypatch):
    monkeypatch.setattr(runs, "STALL_SECONDS", 1)
    with running_mastra() as server:
        dataset = server.create_dataset([Case("Slow", sleep_seconds=600, fields=MOCKED)])

        async def across_a_restart(adapter):
            waiting = asyncio.create_task(finish(adapter))
            await asyncio.to_thread(wait_until_asked, server, dataset)
            await asyncio.to_thread(server.restart)
            return await waiting

        run = with_adapter(world, server, dataset, across_a_restart)
        assert run.finding.reason is Reason.RUN_LOST and "restart" in run.finding.cause
        assert [record["status"] for record in server.experiments(dataset)] == ["running"]


def test_a_broken_rule_fails_the_case_though_another_scorer_threw(world, mastra):
    dataset = mastra.create_dataset([Case("Wrong", (WRONG,), throwing_scorers=("rudeness",))])
    assert world.action(**inputs(mastra, dataset, pass_when=BOTH)).counts == (0, 1, 0)


def test_a_scorer_that_abstains_is_no_outage_and_its_id_may_hold_spaces(world, mastra):
    cases = [
        Case("Abstains"),
        Case("Right amount", ("A refund of $20.",), expected="$20"),
        Case("Wrong amount", ("A refund of $5.",), expected="$20"),
    ]
    dataset, rule = mastra.create_dataset(cases), "Refund and amount >= 1"
    world.action(**inputs(mastra, dataset, pass_when=f"{rule}\nrudeness = 0", **REPORTS))
    assert outcomes(world) == {"Abstains": "passed", "Right amount": "passed", "Wrong amount": "failed"}
    world.action(**inputs(mastra, dataset, pass_when=rule, **REPORTS))
    assert reported(world)["Abstains"]["remark"] == "every scorer abstained"


def mock_for(order):
    return {"toolMocks": [{"toolName": "refund", "args": {"order": order}, "output": "done"}]}


@pytest.mark.parametrize("right_ones", [0, 1])
def test_a_wrong_tool_call_fails_the_case(world, mastra, right_ones):
    cases = [
        Case("Other order", (REFUND_CALL, RIGHT), fields=mock_for(8)),
        Case("Twice", (REFUND_CALL, REFUND_CALL, RIGHT), fields=mock_for(7)),
        Case("No mock", (REFUND_CALL, RIGHT), fields=MOCKED),
        *[Case("Right", (REFUND_CALL, RIGHT), fields=mock_for(7))] * right_ones,
    ]
    ran = world.action(**inputs(mastra, mastra.create_dataset(cases)))
    assert (ran.outcome, ran.counts) == ((1, "fail", "below-threshold"), (right_ones, 3, 0))


def test_a_workflow_is_gated_like_an_agent_but_has_no_prompt(world, mastra):
    dataset = mastra.create_dataset()
    for order, expected in ((7, "order 7"), (8, "order 9")):
        mastra.call("POST", f"/datasets/{dataset}/items", json={"input": {"order": order}, "groundTruth": expected})
    settings = inputs(mastra, dataset, agent_id="triage", pass_when="Refund and amount = 1")
    ran = world.action(**settings)
    assert ran.counts == (1, 1, 0) and "refund order 8" in ran.summary
    assert world.action(**settings, run_id=ran.outputs["run-id"]).counts == (1, 1, 0)
    assert world.action(**settings, instructions_file=world.write("p.md", "Hi")).outputs["reason"] == "agent-untestable"


@pytest.mark.parametrize(
    ("context", "reason"), [({"tier": "gold"}, "threshold-met"), ({"persona": "Be a pirate."}, "instructions-differ")]
)
def test_the_file_must_be_the_prompt_under_every_request_context(world, mastra, context, reason):
    dataset = mastra.create_dataset([Case("Plain"), Case("With context", fields={"requestContext": context})])
    ran = world.action(**inputs(mastra, dataset, instructions_file=world.write("p.md", INSTRUCTIONS)))
    assert ran.outputs["reason"] == reason
    assert ran.code == 0 or ("With context" in ran.summary and mastra.experiments(dataset) == [])


def test_a_server_that_outlives_the_job_gets_each_version_of_the_cases_file_once(world, mastra):
    def datasets():
        listed = mastra.call("GET", "/datasets", params={"perPage": 1000})["datasets"]
        return sum(dataset["name"].startswith("Agent Eval Gate") for dataset in listed)

    cases = [mastra.item_record(Case("Returns")), mastra.item_record(Case(None, (WRONG,)))]
    settings = inputs(mastra, None, cases_file=world.write("cases.json", json.dumps({"items": cases})))
    assert (world.cli("check", **settings).code, datasets()) == (0, 0)
    assert [world.action(**settings).counts for _ in range(2)] == [(1, 1, 0)] * 2 and datasets() == 1
    world.write("cases.json", json.dumps(cases[:1]))
    assert (world.action(**settings).counts, datasets()) == ((1, 0, 0), 2)
    world.write("cases.json", json.dumps([cases[0] | {"toolMocks": [{"tool": "refund"}]}]))
    assert "refused the cases of `cases-file`" in world.action(**settings).summary
