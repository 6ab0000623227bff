"""Mastra, on the stand-in: what needs simulated time or a faulty server. The rest is in tests/real."""

import asyncio
import hashlib
import json
import os
from dataclasses import replace

import pytest

from gate.model.reason import Reason
from gate.model.run import Outcome, RunRequest
from gate.model.target import Revision
from gate.platforms.hosted.mastra.dataset import read_cases
from gate.platforms.hosted.mastra.grading import read_rules
from gate.settings.credentials import address
from tests.support import mastra
from tests.support.adapters import on_adapter, one_run
from tests.support.world import after_acting, cases, drop, html

EXPERIMENT = r"GET .*/experiments/[^/]+$"
ITEM_RUN = r"POST .*/run$"


def with_mocks(virtual, suite):
    """A world whose runs the server drives."""
    world = virtual(suite, "mastra")
    world.simulator.mocked = True
    return world


async def run_chosen(adapter, chosen, decided=None):
    async with await adapter.start(RunRequest(tuple(case.id for case in chosen)), Revision()) as handle:
        return await handle.wait(lambda run: None, decided)


@pytest.mark.parametrize(
    ("typed", "rules"),
    [
        ("exact>=1", ["exact >= 1"]),
        ("exact ≥ .8\n\n toxicity ≤ 0.10 ", ["exact >= 0.8", "toxicity <= 0.1"]),
        ("- exact => 1  # the answer\n# tone\n- 'tone > -0.5'", ["exact >= 1", "tone > -0.5"]),
        ("a == 1, b-2.x =< 3; `c`: < 4 AND d = 0", ["a = 1", "b-2.x <= 3", "c < 4", "d = 0"]),
        ("length >= 2 && length <= 2\nlength>=2", ["length >= 2", "length <= 2"]),
        ('Tone and style >= 1 and "Step 2: Qualität" < 3', ["Tone and style >= 1", "Step 2: Qualität < 3"]),
    ],
)
def test_pass_when_is_read_as_people_type_it(typed, rules):
    assert list(map(str, read_rules(typed))) == rules


@pytest.mark.parametrize(
    ("typed", "phrase"),
    [
        (None, "say which pass"),
        ("# later", "holds no rule"),
        *((text, "is not a rule") for text in ("accuracy", "accuracy: 1", "accuracy >= nan", "a > 1 or b > 1", ">= 1")),
        ("accuracy >= 80%", "no fixed range"),
        ("accuracy >= 0,8", "comma in a number"),
        ("accuracy >= 1\naccuracy < 1", "no score meets both"),
    ],
)
def test_a_wrong_pass_when_is_refused_before_any_request(virtual, typed, phrase):
    world = virtual("P", "mastra")
    ran = world.action(pass_when=typed)
    assert (ran.outputs["reason"], world.front.requests) == ("bad-settings", [])
    assert phrase in ran.log


def test_a_bound_is_exact_but_for_floating_point_noise():
    [rule] = read_rules("accuracy >= 0.8")
    assert [rule.holds(score) for score in (0.1 + 0.7, 0.799999999)] == [True, False]


def test_pass_when_can_be_a_list_in_a_config_file(virtual):
    world = virtual("PP~", "mastra")
    config = world.write("evals.yml", "pass-when:\n  - accuracy >= 0.5\n  - rudeness <= 0\n")
    assert world.action(config=config, pass_when=None).counts == (3, 0, 0)


@pytest.mark.parametrize("missing", ["suite_id", "base_url"])
def test_required_settings(virtual, missing):
    ran = virtual("P", "mastra").action(**{missing: None})
    assert ran.outputs["reason"] == "bad-settings" and missing.replace("_", "-") in ran.log


def test_without_a_key_no_header_is_sent(virtual):
    world = virtual("P", "mastra")
    world.simulator.key = ""
    assert world.action(api_key=None).code == 0
    assert not [request for request in world.front.requests if "Authorization" in request.headers]


def test_a_server_that_never_answers_gets_the_hint_on_localhost(virtual):
    world = virtual("P", "mastra")
    world.front.fault("GET", drop)
    ran = world.action()
    assert ran.outputs["reason"] == "unreachable" and "native action" in ran.log


def test_an_address_can_keep_a_path_that_ends_in_a_version():
    assert address("https://x.example/api/v1/", allow_http=False, keep_path=True) == "https://x.example/api/v1"


def test_a_scorer_that_is_listed_but_not_registered_is_unknown(virtual):
    world = virtual("P", "mastra")
    world.front.edit("GET .*/scorers", lambda reply: reply["accuracy"].update(isRegistered=False))
    assert (world.action().outputs["reason"], world.starts) == ("scorer-not-found", 0)


def test_a_score_does_not_count_for_a_case_that_threw(virtual):
    world = with_mocks(virtual, "?P")

    def score_the_error(reply):
        reply["scores"].append(reply["scores"][0] | {"id": "other", "entityId": world.agent.cases[0].id})

    world.front.edit("GET /api/scores/run", score_the_error)
    assert world.action().counts == (1, 0, 1)


@pytest.mark.parametrize("route", ["results", "start"])
def test_a_stack_inside_a_message_is_not_published(virtual, route):
    world = with_mocks(virtual, "?F")
    if route == "start":
        world.front.fault("POST", mastra.error(500, mastra.STACK))
    else:
        world.front.edit("GET .*/results", lambda reply: reply["results"][-1]["error"].update(message=mastra.STACK))
    written = world.everything_written(world.action(details="full", json_report="r.json", junit_report="r.xml"))
    assert "Error: refused" in written and "/srv/private" not in written


@pytest.mark.parametrize(
    ("route", "change"),
    [
        (EXPERIMENT, lambda reply: reply.update(datasetVersion=7)),
        (EXPERIMENT, lambda reply: reply.update(targetId="other")),
        (EXPERIMENT, lambda reply: reply.update(targetType="workflow")),
        (EXPERIMENT, lambda reply: reply.update(succeededCount=2, failedCount=1)),
        ("GET .*/results", lambda reply: reply["results"].append(reply["results"][0] | {"id": "again"})),
        ("GET /api/scores/run", lambda reply: reply["scores"].append(reply["scores"][0] | {"id": "again"})),
    ],
)
def test_a_reply_that_contradicts_itself_is_no_pass(virtual, route, change):
    world = with_mocks(virtual, "PPP")
    world.front.edit(route, change)
    assert world.action().outcome == (3, "inconclusive", "inconsistent-reply")


def test_an_unknown_status_is_no_pass(virtual):
    world = with_mocks(virtual, "PPP")
    world.front.edit(EXPERIMENT, lambda reply: reply.update(status="paused"))
    assert world.action().outputs["reason"] == "unknown-status"


def test_a_run_that_fails_without_a_case_points_to_the_servers_log(virtual):
    world = with_mocks(virtual, "PPP")

    def unregister(request, app):
        app.scorers = ()
        return app(request)

    world.front.fault("POST", unregister)
    ran = world.action(min_pass_rate=0)
    assert ran.outputs["reason"] == "run-failed" and "server's log" in ran.log


def uneven(marks):
    return [replace(case, seconds=0.5 + number * 7 % 11) for number, case in enumerate(cases(marks))]


@pytest.mark.slow
def test_polls_read_each_of_10000_results_about_once(virtual):
    world = with_mocks(virtual, uneven(("P" * 97 + "F??") * 100))
    world.agent.workers = 500
    assert world.cli(json_report="r.json").code == 0
    report = json.loads(world.read("r.json"))
    outcomes = [case["outcome"] for case in report["suites"][0]["cases"]]
    assert [outcomes.count(outcome) for outcome in ("passed", "failed", "ungraded")] == [9700, 100, 200]
    # The items, the results and the scores.
    assert world.simulator.entries_sent < 3 * 10_000 * 1.3


def test_a_server_that_ignores_the_order_and_caps_its_pages_gives_the_same_counts(virtual):
    world = with_mocks(virtual, uneven("PPPF?" * 20))
    world.agent.workers = 9

    def plain(request, app):
        size = min(7, int(request.query.get("perPage", 10)))
        return app(replace(request, query={"page": request.query.get("page", 0), "perPage": size}))

    world.front.fault("GET", plain)
    assert world.action().counts == (60, 20, 20)


@pytest.mark.parametrize(("size", "seconds"), [(5, 1), (20, 3), (100, 7)])
def test_the_gate_ends_soon_after_the_run(virtual, size, seconds):
    world = with_mocks(virtual, cases("P" * size, seconds=seconds))
    world.agent.workers = 5
    assert world.cli().code == 0
    assert world.now() - world.simulator.runs[0].end <= 1.05


def test_a_run_that_stalls_after_an_outage_is_given_up(virtual):
    world = with_mocks(virtual, cases("PP", seconds=9999))
    world.front.fault(EXPERIMENT, drop, times=3)
    ran = world.action(timeout="1h")
    assert (ran.outputs["reason"], world.starts) == ("run-lost", 1)
    assert "restart" in ran.log and world.clock.elapsed < 200


@pytest.mark.parametrize(("outages", "seconds"), [(3, 10), (0, 30)])
def test_a_slow_run_is_not_taken_for_a_dead_one(virtual, monkeypatch, outages, seconds):
    monkeypatch.setattr("gate.platforms.hosted.mastra.runs.STALL_SECONDS", 20)
    world = with_mocks(virtual, cases("PPP", seconds=seconds))
    world.front.fault(EXPERIMENT, drop, times=outages)
    assert world.action(timeout="1h").code == 0


def test_a_timeout_mentions_a_restart(virtual):
    assert "restart" in with_mocks(virtual, cases("P", seconds=99)).action(timeout=9).log


@pytest.mark.parametrize("live", [["One.", "Two."], {"role": "system", "content": "One.\n\nTwo."}])
def test_instructions_may_be_messages(virtual, live):
    world = virtual("P", "mastra")
    world.agent.instructions = live
    assert world.action(instructions_file=world.write("p.md", "One.\n\nTwo.\n")).code == 0
    assert world.action(instructions_file=world.write("p.md", "One.")).outputs["reason"] == "instructions-differ"


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_verified_run_has_the_files_digest(virtual, chosen):
    world = virtual("PP", "mastra")
    text = world.agent.instructions
    revision = Revision(text, None, hashlib.sha256(text.encode()).hexdigest())

    async def twice(adapter):
        runs = []
        for world.agent.instructions in (text, "Edited."):
            order = RunRequest(tuple(case.id for case in world.agent.cases[:chosen]))
            async with await adapter.start(order, revision) as handle:
                runs.append(await handle.wait(lambda run: None))
        return runs

    same, edited = on_adapter(world, twice, instructions_file=world.workspace / world.write("p.md", text))
    assert (same.tested, same.finding) == (revision.digest, None)
    assert (edited.tested, edited.finding.reason) == (None, Reason.INSTRUCTIONS_DIFFER)


def test_a_run_that_was_not_seen_to_its_end_proves_no_file(virtual):
    world = with_mocks(virtual, cases("PPP", seconds=10))
    prompt = world.write("p.md", world.agent.instructions)
    run_id = world.action(instructions_file=prompt, timeout=5).outputs["run-id"]
    assert world.action(instructions_file=prompt, run_id=run_id).outputs["reason"] == "change-unproven"


@pytest.mark.parametrize("fault", [html(504), drop])
def test_a_case_without_an_answer_or_a_stored_result_is_ungraded_and_not_repeated(virtual, fault):
    world = virtual("PPP", "mastra")
    world.front.fault(ITEM_RUN, fault, times=1)
    run = on_adapter(world, lambda adapter: run_chosen(adapter, world.agent.cases[:2] * 2))
    assert sorted(case.outcome for case in run.cases) == [Outcome.PASSED, Outcome.UNGRADED]
    assert (run.finished, run.finding, world.front.count(ITEM_RUN)) == (True, None, 2)


def test_opening_a_run_of_chosen_cases_is_safe_to_repeat(virtual):
    world = virtual("PPP", "mastra")
    world.front.fault("POST .*/experiments$", after_acting(html(502)), times=1)
    run = on_adapter(world, lambda adapter: run_chosen(adapter, world.agent.cases[:1]))
    assert (run.finished, len(run.cases), world.starts) == (True, 1, 1)


@pytest.mark.parametrize("way", ["timeout", "decided", "cancelled", "bug", "refusal"])
def test_no_further_case_is_sent_once_the_handle_is_left(virtual, way):
    world = virtual(cases("F" * 40, seconds=10), "mastra")
    if way == "refusal":
        world.front.fault(ITEM_RUN, mastra.error(403, "Forbidden"))
    decided = {"decided": lambda run: True, "bug": lambda run: 1 / 0}.get(way)

    async def leave(adapter):
        task = asyncio.create_task(run_chosen(adapter, world.agent.cases, decided))
        if way == "cancelled":
            await asyncio.sleep(5)
            task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await asyncio.sleep(100)

    on_adapter(world, leave, seconds=5 if way == "timeout" else 600)
    assert 1 <= world.front.count(ITEM_RUN) <= 5
    assert world.front.count("finalize") == 1


def test_runs_side_by_side_share_five_slots_and_wait_for_no_poll(virtual):
    world = virtual(cases("PFP", seconds=10), "mastra")
    chosen = world.agent.cases[:2]
    runs = on_adapter(world, lambda adapter: asyncio.gather(*(run_chosen(adapter, chosen) for _ in range(5))))
    expected = {"Case 1": Outcome.PASSED, "Case 2": Outcome.FAILED}
    assert [{case.name: case.outcome for case in run.cases} for run in runs] == [expected] * 5
    assert world.clock.elapsed == pytest.approx(20, abs=0.1)


def test_a_broken_rule_fails_the_case_whatever_another_scorer_does(virtual):
    world = virtual("F", "mastra")
    world.front.edit(ITEM_RUN, lambda reply: reply["scores"][1].update(score=None, error="Scorer Run Failed"))
    assert world.action(pass_when="accuracy >= 1, rudeness <= 0").counts == (0, 1, 0)


@pytest.mark.parametrize(
    ("rules", "counts"), [("accuracy >= 1, rudeness <= 0", (1, 1, 0)), ("rudeness <= 0", (0, 0, 2))]
)
def test_a_scorer_that_abstains_leaves_the_grade_to_the_others(virtual, rules, counts):
    world = virtual("PF", "mastra")
    world.front.edit(ITEM_RUN, lambda reply: reply["scores"][-1].update(score=None, notScorable={"step": "preprocess"}))
    assert world.action(pass_when=rules).counts == counts


@pytest.mark.parametrize(
    ("code", "outcome", "agent_error"),
    [
        ("TOOL_MOCK_MISMATCH", Outcome.FAILED, False),
        ("TOOL_MOCK_NOT_DECLARED", Outcome.FAILED, False),
        ("EXPERIMENT_ITEM_BEFORE_EACH_FAILED", Outcome.UNGRADED, False),
        (None, Outcome.UNGRADED, True),
    ],
)
def test_an_error_is_a_wrong_tool_call_or_the_agents_own_or_neither(virtual, code, outcome, agent_error):
    world = with_mocks(virtual, "?")
    world.front.edit("GET .*/results", lambda reply: reply["results"][0]["error"].update(code=code))
    run = on_adapter(world, one_run)
    assert (run.cases[0].outcome, run.cases[0].agent_error, bool(run.finding)) == (outcome, agent_error, agent_error)


ITEMS = [
    {"name": "Refunds", "input": "Refunds? 🙂", "groundTruth": "no"},
    {"input": [{"role": "user", "content": "Hi"}]},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.json", json.dumps(ITEMS, indent="\t")),
        ("cases.json", json.dumps({"items": [item | {"id": "x", "externalId": None} for item in ITEMS]})),
        ("cases.JSONL", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ITEMS))),
        (
            "cases.yml",
            "---\n- {name: Refunds, input: 'Refunds? 🙂', groundTruth: no}\n- input: [{role: user, content: Hi}]",
        ),
    ],
)
def test_a_cases_file_is_read_in_each_format(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    named, unnamed = read_cases(tmp_path / name).records.values()
    assert named == {
        "input": "Refunds? 🙂",
        "groundTruth": "no",
        "metadata": {"name": "Refunds"},
        "externalId": "Refunds",
    }
    assert unnamed["input"] == ITEMS[1]["input"] and unnamed["externalId"].startswith("input ")


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("c.yml", "# none yet", "holds no case"),
        ("c.yml", "input: Hi", "no list of cases"),
        ("c.yml", "- Hi", "as case 1"),
        ("c.yml", "- {input: Hi, ground_truth: Hello}", "Did you mean groundTruth?"),
        ("c.yml", "- {groundTruth: Hello}", "no input in case 1"),
        ("c.yml", "- {input: Hi, requestContext: gold}", "wrong requestContext"),
        ("c.yml", "- {input: Hi, name: A}\n- {input: Ho, name: A}", "cases 1 and 2"),
        ("c.jsonl", '{"input": "Hi"}\n\n{"input": }', "at line 3"),
        ("c.jsonl", "# Refunds", "not valid JSON at line 1"),
        ("c.json", " " * 2**20 + "[]", "larger than 1 MiB"),
    ],
    ids=range(10),
)
def test_a_wrong_cases_file_is_refused_before_any_request(virtual, name, text, phrase):
    world = virtual("P", "mastra")
    ran = world.action(suite_id=None, cases_file=world.write(name, text))
    assert (ran.outputs["reason"], world.front.requests) == ("bad-settings", []) and phrase in ran.log


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        ({"command": "true"}, "base-url: command starts"),
        ({"command": "true", "base_url": None, "run_id": "abc"}, "run-id: it needs"),
        ({"command": "true", "base_url": None, "instructions_file": "c.yml"}, "tests the whole commit"),
        ({"setup_command": "npm ci"}, "setup-command: it prepares"),
        ({"cases_file": "c.yml"}, "cases-file replaces it"),
    ],
)
def test_settings_that_exclude_each_other_are_refused(virtual, inputs, phrase):
    world = virtual("P", "mastra")
    world.write("c.yml", "- input: Hi")
    inputs = dict(inputs)
    command = [f"--command={inputs.pop('command')}"] if "command" in inputs else []
    ran = world.cli("run", *command, **inputs)
    assert ran.code == 2 and phrase in " ".join(ran.log.split())


@pytest.mark.parametrize(
    ("command", "phrase"), [("echo Build failed; exit 1", "Build failed"), ("true", "keep running")]
)
def test_a_command_that_starts_no_server_is_explained(real, command, phrase):
    ran = real("", "mastra").cli("run", f"--command={command}", base_url=None, details="full", env={"PATH": os.defpath})
    assert ran.code != 0 and phrase in " ".join(ran.log.split())


def test_a_timeout_stops_the_run_and_says_how_far_it_came(virtual):
    world = virtual(cases("P" * 20, seconds=10), "mastra")
    ran = world.action(timeout=25)
    assert (ran.outputs["reason"], world.front.count(ITEM_RUN), world.front.count("finalize")) == ("timeout", 15, 1)
    assert "10 of 20 cases were done" in ran.summary


def test_a_case_whose_reply_is_lost_is_read_from_the_store(virtual):
    world = virtual("PF", "mastra")
    world.front.fault(ITEM_RUN, after_acting(html(504)))
    assert (world.action().counts, world.front.count(ITEM_RUN)) == ((1, 1, 0), 2)
