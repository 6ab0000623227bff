"""critical and quarantine."""

import pytest

from gate.rules import matching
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
    assert "💤 Case 3 · quarantined" in ran.summary


def test_brackets_in_a_pattern_are_literal(virtual):
    suite = [Exchange("[billing] refund", "fail"), Exchange("login", "fail"), Exchange("Caf\u00e9")]
    assert virtual(suite).action(quarantine="[billing]*", critical="CAFE\u0301").counts == (1, 1, 0)


def test_fail_fast_matches_each_name_once_however_often_it_polls(virtual, monkeypatch):
    folded, casefolded = [], matching.casefolded
    monkeypatch.setattr(matching, "casefolded", lambda name: folded.append(name) or casefolded(name))
    world = virtual(cases("P" * 50, seconds=3))
    assert world.action(fail_fast="true", quarantine="Never matched once *").code == 0
    assert world.front.count("GET .*/runs/.") > 20 and folded.count("Case 1") == 1
