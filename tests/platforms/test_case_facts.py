"""What each platform tells of a case beside its grade, and of its earlier runs."""

from dataclasses import replace

import pytest

from gate.model.run import Outcome, RunRequest
from gate.simulator.agent import Exchange
from tests.support.adapters import on_adapter, one_run
from tests.support.world import cases

CASE = Exchange("Refunds", answer="x" * 400, seconds=2)


@pytest.mark.parametrize(
    ("platform", "tokens", "latency_ms"),
    [
        ("chatvia", 1900, 2000),
        ("elevenlabs", 1900, 2000),
        ("mastra", 30, 2000),
        ("responsecx", None, 2000),
        ("retell", None, None),
        ("vapi", None, 2000),
    ],
)
def test_tokens_and_latency_are_those_that_the_platform_gives(virtual, platform, tokens, latency_ms):
    run = on_adapter(virtual([CASE], platform), one_run)
    assert (run.cases[0].tokens, run.cases[0].latency_ms, run.tokens) == (tokens, latency_ms, tokens)


@pytest.mark.parametrize("platform", ["elevenlabs", "mastra", "responsecx", "retell", "vapi"])
def test_the_fingerprint_follows_the_question_and_the_expectation_alone(virtual, platform):
    suite = [
        CASE,
        replace(CASE, name="Renamed", result="fail", answer="No."),
        replace(CASE, name="Other question", question="Why?"),
        replace(CASE, name="Other expectation", expected="A refusal."),
    ]
    fingerprints = {case.key: case.fingerprint for case in on_adapter(virtual(suite, platform), one_run).cases}
    first, renamed, *edited = (fingerprints[case.id] for case in suite)
    assert first == renamed and len({None, first, *edited}) == 4


@pytest.mark.parametrize(
    ("platform", "outage", "agent_error"),
    [
        ("chatvia", "Agent run failed: context too long", True),
        ("chatvia", "Judge call failed: 503", False),
        ("chatvia", "Message limit reached", False),
        ("elevenlabs", "timeout", True),
        ("elevenlabs", "internal-error", False),
        ("responsecx", "agent_returned_no_reply", True),
        ("responsecx", "judge_failed", False),
        ("retell", "Ending the conversation early as there might be a loop.", True),
        ("retell", "Internal error", False),
        ("vapi", "check-error", False),
    ],
)
def test_an_agents_own_error_is_told_from_an_outage(virtual, platform, outage, agent_error):
    world = virtual(cases("?", reason=outage), platform)
    world.simulator.outage = outage
    [case] = on_adapter(world, one_run).cases
    assert (case.outcome, case.agent_error) == (Outcome.UNGRADED, agent_error)


@pytest.mark.parametrize("platform", ["chatvia", "elevenlabs", "retell", "vapi"])
def test_past_pass_rates_are_those_of_whole_finished_runs_and_cost_nothing(virtual, platform):
    world = virtual("PPPF", platform)
    world.agent.later = [cases("PPFF"), cases("FFFF", seconds=999)]

    async def earlier_runs(adapter):
        await one_run(adapter)
        await one_run(adapter)
        await adapter.start(RunRequest(), adapter.target.revision)
        if adapter.capabilities.chooses_cases:
            world.agent.cases = cases("FFFF")
            await one_run(adapter, RunRequest((world.agent.cases[0].id,)))

    on_adapter(world, earlier_runs)
    starts = world.starts
    assert on_adapter(world, lambda adapter: adapter.past_pass_rates()) == [50, 75]
    assert world.starts == starts


@pytest.mark.parametrize(
    ("platform", "budget"),
    [("responsecx", "token"), ("vapi", "token"), ("retell", "token"), ("retell", "latency")],
)
def test_a_budget_for_a_figure_that_the_platform_never_gives_is_refused(virtual, platform, budget):
    world = virtual("P", platform)
    ran = world.action(**{f"max_{budget}_increase": 20})
    assert (ran.outputs["reason"], world.starts) == ("bad-settings", 0) and "cannot honour" in ran.log
