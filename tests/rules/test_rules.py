"""critical, quarantine and instructions-file."""

import pytest

from gate.simulator.agent import Exchange
from tests.support.world import cases


@pytest.mark.parametrize(
    ("marks", "inputs", "reason"),
    [
        ("PPF", {"critical": "Case 1\r\n case  2 "}, "threshold-met"),
        ("PPF", {"critical": "Case *"}, "critical-failed"),
        ("PPF", {"critical": "Case 1\nRenamed"}, "critical-unmatched"),
        ("PP?", {"critical": "Case 3"}, "critical-ungraded"),
        ("PP-", {"critical": "Case *"}, "critical-ungraded"),
        ("PPF", {"critical": "Case 3", "quarantine": "Case ?"}, "critical-failed"),
        ("PPF", {"critical": "Case 3", "quarantine": "Case 3"}, "bad-settings"),
        ("PPP", {"quarantine": "*"}, "empty-suite"),
    ],
)
def test_critical_and_quarantine(virtual, marks, inputs, reason):
    assert virtual(marks).action(min_pass_rate=0, **inputs).outputs["reason"] == reason


def test_a_quarantined_case_is_shown_but_not_counted(virtual):
    ran = virtual("PPF").action(quarantine="Case 3")
    assert (ran.code, ran.counts) == (0, (2, 0, 0))
    assert "`Case 3`** · quarantined" in ran.summary


def test_brackets_in_a_pattern_are_literal(virtual):
    suite = [Exchange("[billing] refund", "fail"), Exchange("login", "fail"), Exchange("Caf\u00e9")]
    assert virtual(suite).action(quarantine="[billing]*", critical="CAFE\u0301").counts == (1, 1, 0)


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
