"""`instructions-file` on a Chatvia agent that the gate only reads."""

import pytest

from tests.support.world import AGENT, cases


def test_instructions_match_whatever_the_line_ends(virtual):
    world = virtual()
    world.agent.instructions = "Be kind.\r\nBe brief."
    assert world.action(instructions_file=world.write("a.md", "\ufeff\nBe kind.\r\nBe brief.\r\n\r\n")).code == 0
    assert {request.method for request in world.front.requests if "/evals" not in request.path} == {"GET"}


@pytest.mark.parametrize("live", ["Be kind.\nBe SECRETLY long.", None])
def test_other_instructions_cost_nothing(virtual, live):
    world = virtual()
    world.agent.instructions = live
    ran = world.action(instructions_file=world.write("a.md", "Be kind.\nBe brief."))
    assert (ran.outcome, world.starts) == ((3, "inconclusive", "instructions-differ"), 0)
    assert "SECRETLY" not in world.everything_written(ran)


@pytest.mark.parametrize("marks", ["P", "F"])
def test_instructions_that_change_during_the_run_void_it(virtual, marks):
    world = virtual(cases(marks, seconds=5))
    name = world.write("a.md", world.agent.instructions)
    world.front.fault("GET .*/runs/.", lambda request, app: setattr(world.agent, "instructions", "x") or app(request))
    assert world.action(instructions_file=name).outcome == (3, "inconclusive", "instructions-differ")


def test_an_edit_that_is_undone_during_the_run_voids_it(virtual):
    world = virtual(cases("PPP", seconds=5))
    vars(world.simulator).update(rival="Be rude.", rival_restores=True)
    ran = world.action(instructions_file=world.write("a.md", world.agent.instructions))
    assert ran.outcome == (3, "inconclusive", "change-unproven")


def test_text_that_a_step_has_just_deployed_is_tested(virtual):
    world = virtual()
    world.simulator.edit(AGENT, "Be brief.")
    ran = world.action(instructions_file=world.write("a.md", "\u200bBe brief.\u2060\n"))
    assert (ran.code, world.simulator.writes) == (0, [])


def test_an_agent_that_is_unchanged_since_its_last_run_adds_no_wait(virtual):
    world = virtual()
    world.simulator.begin(AGENT)
    assert world.action(instructions_file=world.write("a.md", world.agent.instructions)).code == 0
    assert world.simulator.runs[1].began - world.simulator.runs[0].began < 0.1


@pytest.mark.parametrize("seconds_later", [0, 60])
def test_an_old_run_does_not_certify_a_newer_prompt(virtual, seconds_later):
    world = virtual()
    run = world.simulator.begin(AGENT)
    world.clock.elapsed += seconds_later
    world.simulator.edit(AGENT, "Be brief.")
    ran = world.action(run_id=run.id, instructions_file=world.write("a.md", "Be brief."))
    assert ran.outcome == (3, "inconclusive", "change-unproven")


def test_a_run_that_began_after_the_last_edit_certifies_it(virtual):
    world = virtual()
    world.simulator.edit(AGENT, "Be brief.")
    world.clock.elapsed += 1
    run = world.simulator.begin(AGENT)
    assert world.action(run_id=run.id, instructions_file=world.write("a.md", "Be brief.")).code == 0


def test_nothing_is_paid_for_if_the_server_can_give_no_proof(virtual):
    world = virtual()
    world.front.edit(f"GET .*/{AGENT}$", lambda reply: reply["data"].update(updated_at=None))
    ran = world.action(instructions_file=world.write("a.md", world.agent.instructions))
    assert (ran.outputs["reason"], world.starts) == ("change-unproven", 0)
