"""A run's handle."""

import asyncio

import pytest

from gate.history.model import outcomes_of
from gate.model.run import RunRequest
from gate.model.target import Revision
from tests.support.adapters import on_adapter
from tests.support.world import cases


@pytest.mark.parametrize("platform", ["chatvia", "elevenlabs", "retell", "vapi", "mastra"])
def test_two_runs_are_open_on_one_adapter(virtual, platform):
    world = virtual(cases("PPP", seconds=9), platform)
    world.agent.later = [cases("FFP", seconds=2)]

    async def both(adapter):
        async with (
            await adapter.start(RunRequest(), Revision()) as one,
            await adapter.start(RunRequest(), Revision()) as other,
        ):
            return await asyncio.gather(*(handle.wait(lambda run: None) for handle in (one, other)))

    runs = on_adapter(world, both)
    assert ["".join(outcomes_of(run).values()) for run in runs] == ["PPP", "FFP"]


@pytest.mark.parametrize("platform", ["elevenlabs", "vapi"])
def test_a_bug_during_the_wait_cancels_the_run(virtual, monkeypatch, platform):
    world = virtual(cases("PP", seconds=9), platform)
    monkeypatch.setattr("gate.platforms.hosted.polling.Pacer.gap", lambda *_: 1 / 0)
    world.env["RUNNER_DEBUG"] = ""
    ran = world.action()
    assert (ran.outputs["reason"], len(world.simulator.cancelled)) == ("internal-error", 1)


@pytest.mark.parametrize("platform", ["elevenlabs", "retell", "vapi", "mastra"])
def test_a_run_of_part_of_the_suite_does_not_pass_for_the_whole(virtual, platform):
    world = virtual("P", platform)
    run_id = world.action().outputs["run-id"]
    world.agent.cases = cases("PPPP")
    ran = world.action(run_id=run_id)
    assert (ran.code, ran.counts) == (3, (1, 0, 3))


def test_a_woken_handle_stops_without_waiting_for_its_next_poll(virtual):
    world = virtual(cases("P" * 30, seconds=10))
    decisions = []

    async def decide_from_outside(adapter):
        handle = await adapter.start(RunRequest(), Revision())
        waiting = asyncio.create_task(handle.wait(lambda run: None, lambda run: bool(decisions)))
        await asyncio.sleep(30)
        decisions.append((world.now(), len(world.front.requests)))
        handle.wake()
        return await waiting

    run = on_adapter(world, decide_from_outside)
    [(at, requests)] = decisions
    assert (run.finished, run.finding, len(world.front.requests)) == (False, None, requests)
    assert world.now() - at < 0.1
