"""Testing a pull request's instructions on a Chatvia staging agent."""

import asyncio
import hashlib

import pytest

from gate.history.model import outcomes_of
from gate.model.reason import GateError, Reason
from gate.model.run import RunRequest
from gate.model.target import Revision
from gate.settings.agent_files import revision_of
from gate.simulator.agent import Agent, Exchange, error
from tests.support.adapters import finished, on_adapter, one_run, prepared
from tests.support.repository import Repository
from tests.support.world import AGENT, after_acting, cases, html

STAGING = "b71e04c9d2a653"
GOOD, BAD = "Be kind.", "Be rude."
BASE = RunRequest(of_base=True)
LIBRARY_ID = "0199f430-3b4c-7d5e-8f6a-7b8c9d0e1f2a"


def staged(make, name="Support (staging)", seconds=5):
    world = make()

    def behaviour(instructions):
        return cases("FFF" if instructions == BAD else "PPP", seconds=seconds)

    world.staging = world.simulator.agents[STAGING] = Agent([], instructions="Old.", name=name, behaviour=behaviour)
    return world


def inputs(world, text=GOOD, **more):
    name = world.write(f"{len(list(world.workspace.iterdir()))}.md", text)
    return {"staging_agent_id": STAGING, "instructions_file": world.workspace / name, **more}


def marks(run):
    return "".join(outcomes_of(run).values())


@pytest.mark.parametrize(("text", "code"), [(GOOD, 0), (BAD, 1)])
def test_the_file_is_what_runs_and_only_its_text_is_written(real, text, code):
    world = staged(real, seconds=0)
    world.simulator.row(STAGING).metadata = {"team": "support"}
    live = world.agent.instructions
    ran = world.action(**inputs(world, f"{text}\n"))
    assert (ran.code, world.simulator.writes, world.agent.instructions) == (code, [STAGING], live)
    assert [(run.agent_id, run.instructions) for run in world.simulator.runs] == [(STAGING, text)]
    assert (world.simulator.row(STAGING).metadata, world.staging.name) == ({"team": "support"}, "Support (staging)")
    assert f"/my/agents/{STAGING}/" in ran.outputs["run-url"]


def test_text_that_is_already_there_is_not_written_again(virtual):
    world = staged(virtual)
    assert [world.action(**inputs(world, f"\u200b{GOOD}\r\n")).code for _ in range(2)] == [0, 0]
    assert world.simulator.writes == [STAGING]


def test_check_writes_nothing_and_says_what_a_run_would_overwrite(virtual):
    world = staged(virtual)
    ran = world.cli("check", **inputs(world))
    assert (ran.code, world.simulator.writes, world.starts) == (0, [], 0)
    assert f"overwriting the instructions of {STAGING}" in ran.log and "auto-run" in ran.log


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (GOOD, {"instructions_file": None}),
        (GOOD, {"agent_id": STAGING.upper()}),
        (" \n", {}),
        ("\u2060\u00ad\u3164", {}),
        ("é" * 10_001, {}),
    ],
    ids=range(5),
)
def test_wrong_settings_reach_no_server(virtual, text, more):
    world = staged(virtual)
    ran = world.action(**inputs(world, text, **more))
    assert (ran.outcome, world.front.requests) == ((2, "inconclusive", "bad-settings"), [])


def test_the_longest_text_is_counted_as_the_server_counts_it(virtual):
    world = staged(virtual)
    assert world.action(**inputs(world, "🙂" * 10_000 + "\n")).code == 0


@pytest.mark.parametrize("name", ["STAGING", "support_staging", "Staging2"])
def test_the_word_marks_an_agent_in_any_letter_case(virtual, name):
    world = staged(virtual, name)
    assert world.action(**inputs(world)).code == 0


@pytest.mark.parametrize("name", ["Support", "Homestaging advice", "stage", ""])
def test_an_agent_without_the_word_is_never_written_to(virtual, name):
    world = staged(virtual, name)
    assert world.action(**inputs(world)).outcome == (2, "inconclusive", "staging-refused")
    assert (world.simulator.writes, world.starts) == ([], 0)


def test_an_agent_that_is_renamed_between_runs_is_not_written_to_again(virtual):
    world = staged(virtual)

    async def steps(adapter):
        await one_run(adapter)
        world.staging.name = "Support"
        await adapter.start(BASE, revision_of(None, BAD.encode()))

    with pytest.raises(GateError, match="staging-refused"):
        on_adapter(world, steps, **inputs(world))
    assert world.staging.instructions == GOOD


def test_two_ids_of_one_agent_are_refused(virtual):
    world = staged(virtual)
    world.front.edit(f"GET .*/{AGENT}$", lambda reply: reply["data"].update(id=STAGING))
    assert (world.action(**inputs(world)).outputs["reason"], world.simulator.writes) == ("staging-refused", [])


def test_a_key_for_the_staging_agent_alone_is_enough(virtual):
    world = staged(virtual)
    world.simulator.unshared = {AGENT}
    assert world.action(**inputs(world)).code == 0


@pytest.mark.parametrize(
    ("state", "more", "reason", "words"),
    [
        ({"permissions": {"view", "manage"}}, {}, "permission-missing", "agent.setup"),
        ({"permissions": {"setup", "manage"}}, {}, "permission-missing", "View evals"),
        ({"ignores_writes": True}, {}, "instructions-differ", "holds others"),
        ({}, {"staging_agent_id": "other"}, "agent-not-found", "`staging-agent-id`"),
        ({}, {"agent_id": "other"}, "agent-not-found", "`agent-id`"),
    ],
)
def test_trouble_before_the_start_costs_nothing_and_is_explained(virtual, state, more, reason, words):
    world = staged(virtual)
    vars(world.simulator).update(state)
    ran = world.action(**inputs(world, details="none", **more))
    assert (ran.outputs["reason"], world.starts, world.staging.instructions) == (reason, 0, "Old.")
    assert words in ran.summary


def test_a_refused_write_is_explained_without_the_servers_words(virtual):
    world = staged(virtual)
    world.front.fault("PATCH", error(422, "Invalid"))
    assert "refused to store the instructions" in world.action(**inputs(world, details="none")).summary


def test_a_write_whose_reply_is_lost_is_repeated(virtual):
    world = staged(virtual)
    world.front.fault("PATCH", after_acting(html(502)), times=1)
    assert (world.action(**inputs(world)).code, world.starts) == (0, 1)


@pytest.mark.parametrize(("ours", "theirs"), [(GOOD, BAD), (BAD, GOOD)])
@pytest.mark.parametrize(("restores", "reason"), [(False, Reason.INSTRUCTIONS_DIFFER), (True, Reason.CHANGE_UNPROVEN)])
def test_a_write_during_the_run_voids_it(virtual, ours, theirs, restores, reason):
    world = staged(virtual)
    vars(world.simulator).update(rival=theirs, rival_restores=restores)
    run = on_adapter(world, one_run, **inputs(world, ours))
    assert (run.finding.reason, run.tested, set(marks(run))) == (reason, None, {"P", "F"})


def test_a_write_that_is_undone_within_the_second_of_the_start_is_seen(virtual):
    world = staged(virtual)

    def start(request, app):
        app.edit(STAGING, GOOD)
        reply = app(request)
        app.edit(STAGING, BAD)
        return reply

    world.front.fault("POST", start)
    run = on_adapter(world, one_run, **inputs(world, BAD))
    assert (marks(run), run.finding.reason) == ("PFF", Reason.CHANGE_UNPROVEN)


@pytest.mark.parametrize("delay", [0, 0.5, 1, 1.5, 8])
def test_of_two_pull_requests_neither_is_judged_on_the_others_text(virtual, delay):
    world = staged(virtual)

    async def outcome(adapter, seconds):
        await asyncio.sleep(seconds)
        try:
            run = await one_run(adapter)
        except GateError:
            return None
        return marks(run) if run.tested else None

    async def steps(one):
        async with prepared(world, **inputs(world, BAD)) as other:
            return await asyncio.gather(outcome(one, 0), outcome(other, delay))

    assert on_adapter(world, steps, **inputs(world)) in (["PPP", None], [None, "FFF"], [None, None])


def test_a_cancelled_jobs_run_neither_delays_ours_nor_certifies_our_text(virtual):
    world = staged(virtual, seconds=60)
    abandoned = world.simulator.begin(STAGING)
    assert world.action(**inputs(world)).code == 0
    assert world.simulator.runs[1].began - abandoned.began < 1.5
    assert world.action(**inputs(world, run_id=abandoned.id)).outputs["reason"] == "change-unproven"


def test_a_run_that_began_just_before_our_write_is_not_adopted(virtual):
    world = staged(virtual)
    world.front.fault("PATCH", lambda request, app: app.begin(STAGING) and app(request))
    world.front.fault("POST", html(502))
    assert world.action(**inputs(world, BAD)).outputs["reason"] == "start-unknown"


def test_an_adopted_run_is_verified_like_any_other(virtual):
    world = staged(virtual)
    world.front.fault("POST", after_acting(html(502)))
    assert world.action(**inputs(world)).code == 0
    world.simulator.rival = BAD
    assert world.action(**inputs(world)).outputs["reason"] == "instructions-differ"


def test_an_auto_run_in_the_middle_of_ours_changes_nothing(virtual):
    world = staged(virtual, seconds=250)
    world.simulator.auto_run = True
    ran = world.action(**inputs(world, timeout="20m"))
    assert (ran.code, ran.outputs["run-id"], world.starts) == (0, world.simulator.runs[0].id, 2)
    assert world.simulator.writes == [STAGING]


def test_run_id_resumes_our_own_run_and_writes_nothing(virtual):
    world = staged(virtual)
    run_id = world.action(**inputs(world, timeout=5)).outputs["run-id"]
    assert world.action(**inputs(world, run_id=run_id)).code == 0
    assert world.action(**inputs(world, BAD, run_id=run_id)).outputs["reason"] == "instructions-differ"
    assert (world.simulator.writes, world.starts) == ([STAGING], 1)


def test_the_change_and_its_base_take_turns(virtual):
    world, base = staged(virtual), revision_of(None, GOOD.encode())

    async def steps(adapter):
        assert adapter.capabilities.takes_turns and adapter.sends_revision(adapter.target)
        first = await one_run(adapter)
        return first, *await asyncio.gather(one_run(adapter, BASE, base), one_run(adapter, BASE, base))

    runs = on_adapter(world, steps, **inputs(world, BAD))
    change = hashlib.sha256(BAD.encode()).hexdigest()
    assert [(marks(run), run.tested) for run in runs] == [("FFF", change), *[("PPP", base.digest)] * 2]
    assert world.simulator.writes == [STAGING] * 2


def test_an_unconfirmed_start_does_not_adopt_our_other_run(virtual):
    world = staged(virtual)
    world.front.fault("POST", html(502), times=1)

    async def steps(adapter):
        return await asyncio.gather(one_run(adapter), one_run(adapter), return_exceptions=True)

    lost, run = on_adapter(world, steps, **inputs(world))
    assert (lost.reason, marks(run)) == (Reason.START_UNKNOWN, "PPP")


@pytest.mark.parametrize(("text", "prompt_id"), [("Be live.", None), ("From the library.", LIBRARY_ID), (None, None)])
def test_an_empty_base_is_the_live_agents_prompt(virtual, text, prompt_id):
    world = staged(virtual)
    world.simulator.library = {LIBRARY_ID: "From the library."}
    world.simulator.edit(AGENT, text, prompt_id)
    run = on_adapter(world, lambda adapter: one_run(adapter, BASE, Revision()), **inputs(world, BAD))
    assert (marks(run), run.finding, run.tested) == ("PPP", None, None)
    assert (world.simulator.runs[0].instructions, world.simulator.writes) == (text, [STAGING])


def test_a_run_of_the_live_prompt_is_voided_by_a_write_too(virtual):
    world = staged(virtual)

    async def steps(adapter):
        handle = await adapter.start(BASE, Revision())
        world.simulator.edit(STAGING, BAD)
        return await finished(handle)

    assert on_adapter(world, steps, **inputs(world)).finding.reason is Reason.INSTRUCTIONS_DIFFER


def test_a_base_that_the_server_cannot_store_is_not_written(virtual):
    world, base = staged(virtual), revision_of(None, b"x" * 10_001)
    with pytest.raises(GateError, match="base-unavailable"):
        on_adapter(world, lambda adapter: adapter.start(BASE, base), **inputs(world))
    assert world.simulator.writes == []


@pytest.mark.parametrize(("more", "reason"), [({}, "suite-truncated"), ({"limit": 3}, "threshold-met")])
def test_a_staging_agent_with_a_part_of_the_live_suite_passes_only_on_purpose(virtual, more, reason):
    world = staged(virtual)
    world.agent.cases = cases("P" * 20)
    world.simulator.begin(AGENT)
    ran = world.action(**inputs(world, **more))
    assert ran.outputs["reason"] == reason and "lacks 17 of the 20 cases" in ran.summary
    assert [run.agent_id for run in world.simulator.runs] == [AGENT, STAGING]


def test_a_live_case_that_the_staging_agent_has_under_no_such_name_is_named(virtual):
    world = staged(virtual)
    world.agent.cases = [*cases("PP"), Exchange("Refund window")]
    world.simulator.begin(AGENT)
    ran = world.action(**inputs(world))
    assert ran.outputs["reason"] == "suite-truncated" and "Refund window" in ran.summary


def test_only_the_latest_completed_live_run_counts_and_another_model_is_named(virtual):
    world = staged(virtual)
    world.simulator.models = {AGENT: "large-2", STAGING: "@mini"}
    for suite in (cases("P" * 9), cases("PF"), cases("P" * 9, seconds=999)):
        world.agent.cases = suite
        world.simulator.begin(AGENT)
    ran = world.action(**inputs(world))
    assert ran.code == 0 and "ran on `@mini`, but the live agent's latest run on `large-2`" in ran.summary


@pytest.mark.parametrize("unshared", [set(), {AGENT}])
def test_a_comparison_with_the_live_agent_that_cannot_be_made_is_named(virtual, unshared):
    world = staged(virtual)
    world.simulator.unshared = unshared
    ran = world.action(**inputs(world))
    assert ran.code == 0 and "were not compared with the live agent's" in ran.summary


def test_a_library_prompt_wins_over_the_agents_own_text(virtual):
    world = virtual("P")
    world.front.edit(f"GET .*/{AGENT}$", lambda reply: reply["data"].update(prompt_id=LIBRARY_ID))
    ran = world.action(instructions_file=world.write("prompt.md", world.agent.instructions))
    assert (ran.outputs["reason"], world.starts) == ("instructions-differ", 0)


@pytest.mark.parametrize(("live", "said"), [("Old.", False), (GOOD, False), ("Edited in the dashboard.", True)])
def test_the_report_says_when_the_bases_prompt_is_not_the_live_one(virtual, live, said):
    world = staged(virtual)
    world.agent.instructions = live
    world.github.commit({"prompt.md": "Old.\n"}, branch="main")
    repository = Repository(
        world, staging_agent_id=STAGING, instructions_file="prompt.md", history_file=None, max_regressions=None
    )
    ran = repository.pull_request({"prompt.md": GOOD}).ran
    assert (ran.code, "is not the live agent's prompt" in ran.summary) == (0, said)
