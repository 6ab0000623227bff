"""critical and quarantine."""

import pytest

from gate.simulator.agent import Exchange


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
    assert "💤 Case 3 · quarantined" in ran.summary


def test_brackets_in_a_pattern_are_literal(virtual):
    suite = [Exchange("[billing] refund", "fail"), Exchange("login", "fail"), Exchange("Caf\u00e9")]
    assert virtual(suite).action(quarantine="[billing]*", critical="CAFE\u0301").counts == (1, 1, 0)
