"""The verdict and the exit code, through entrypoint.py."""

import random
from decimal import Decimal
from fractions import Fraction

import pytest

from gate.model.policy import Policy
from gate.model.reason import Verdict
from gate.model.run import Case, Outcome, Run
from gate.rules.evidence import Evidence
from gate.rules.judge import judge
from gate.simulator.agent import error
from gate.simulator.server import Reply
from tests.support.world import html

POLL = r"GET .*/runs/."
PASS = (0, "pass", "threshold-met")
FAIL = (1, "fail", "below-threshold")


@pytest.mark.parametrize(
    ("marks", "threshold", "outcome", "rate"),
    [
        ("P" * 26 + "F" * 3, "90", FAIL, "89.6"),
        ("P" * 29 + "F" * 21, "58", PASS, "58.0"),
        ("P" * 37 + "F" * 3, "92.5%", PASS, "92.5"),
        ("P" * 9 + "?", "90", PASS, "90.0"),
        ("P" * 7 + "FF?", "90", FAIL, "70.0"),
        ("P" + "?" * 9, "90", (3, "inconclusive", "ungraded"), "10.0"),
        ("P" * 12 + "-" * 8, "90", (3, "inconclusive", "ungraded"), "60.0"),
        ("", "0", (3, "inconclusive", "empty-suite"), ""),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_the_counts_decide(real, marks, threshold, outcome, rate):
    ran = real(marks).action(min_pass_rate=threshold)
    assert (ran.outcome, ran.outputs["pass-rate"], ran.outputs["total"]) == (outcome, rate, str(len(marks)))


@pytest.mark.slow
def test_the_rule_matches_its_table_in_exact_arithmetic():
    generator = random.Random(1)
    for _ in range(3000):
        passed, failed, ungraded = (generator.randint(low, 30) for low in (1, 0, 0))
        outcomes = [Outcome.PASSED] * passed + [Outcome.FAILED] * failed
        run = Run(len(outcomes) + ungraded, tuple(Case("k", "n", outcome) for outcome in outcomes), finished=True)
        threshold = round(Decimal(100 * generator.choice([passed, passed + ungraded])) / run.total, 2)
        share = Fraction(threshold) / 100
        expected = Verdict.PASS if Fraction(passed, run.total) >= share else Verdict.INCONCLUSIVE
        expected = Verdict.FAIL if Fraction(passed + ungraded, run.total) < share else expected
        assert judge(Evidence(run), Policy(min_pass_rate=threshold)).verdict is expected


def test_an_unfinished_run_never_passes():
    assert judge(Evidence(Run(1, (Case("k", "n", Outcome.PASSED),))), Policy()).verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(
    ("status", "reason"), [("failed", "run-failed"), ("archived", "unknown-status"), ("running", "inconsistent-reply")]
)
def test_only_a_completed_run_passes(real, status, reason):
    world = real("PPP" + "-" * 17)
    world.simulator.final_status = status
    ran = world.action(min_pass_rate=10)
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", reason), (3, 0, 17))


@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.update(passed_count=9, failed_count=1),
        lambda run: run.update(total_cases=9),
        lambda run: run.update(id="0199f430-3b4c-7d5e-8f6a-7b8c9d0e1f2a"),
        lambda run: run.update(results=None),
        lambda run: run["results"][1].update(id=run["results"][0]["id"]),
        lambda run: run["results"][0].update(judge_rationale="Judge call failed: timeout"),
    ],
)
def test_a_reply_that_contradicts_itself_never_passes(real, change):
    world = real("P" * 10)
    world.front.edit(POLL, lambda reply: change(reply["data"]))
    assert world.action(min_pass_rate=50).outcome == (3, "inconclusive", "inconsistent-reply")


def test_cases_that_vanish_from_the_total_are_ungraded(virtual):
    world = virtual("P" * 12 + "-" * 8)
    world.front.edit(POLL, lambda reply: reply["data"].update(total_cases=12))
    assert world.action().counts == (12, 0, 8)


@pytest.mark.parametrize("value", ["true", 1, None])
def test_a_grade_must_be_a_real_boolean(virtual, value):
    world = virtual("P")
    world.front.edit(POLL, lambda reply: reply["data"]["results"][0].update({"pass": value}))
    assert world.action().outcome == (3, "inconclusive", "bad-reply")


def test_unknown_fields_and_odd_display_values_are_harmless(real):
    def change(reply):
        reply["data"].update(new={"a": 1}, model_snapshot=7, started_at="soon", total_tokens=float("nan"))
        reply["data"]["results"][0].update(extra=[], score="high", sources_used=[{}], latency_ms=float("inf"))

    world = real("PF")
    world.front.edit(POLL, change)
    assert world.action(min_pass_rate=50, json_report="r.json").outcome == PASS


@pytest.mark.parametrize(
    ("marks", "fail_on", "code"),
    [("F", "any", 1), ("F", "fail", 1), ("F", "never", 0), ("?", "any", 3), ("?", "FAIL", 0), ("?", "never", 0)],
)
def test_fail_on_changes_the_exit_code_and_says_so(virtual, marks, fail_on, code):
    ran = virtual(marks).action(fail_on=fail_on)
    assert (ran.code, ran.outputs["verdict"]) == (code, "fail" if marks == "F" else "inconclusive")
    assert ("green only because of `fail-on" in ran.summary) == (code == 0)


@pytest.mark.parametrize(
    ("state", "reason", "remedy"),
    [
        ({"key": "another"}, "key-refused", "Create a new API key"),
        ({"licensed": False}, "license-missing", "add the licence key"),
        ({"agent_shared": False}, "agent-forbidden", "share the agent"),
        ({"permissions": {"manage"}}, "permission-missing", "lacks the View evals"),
        ({"permissions": {"view"}}, "permission-missing", "lacks the Manage evals"),
        ({"agents": {}}, "agent-not-found", "Check `agent-id`"),
    ],
)
def test_each_refusal_is_red_and_free_and_has_its_own_remedy(real, state, reason, remedy):
    world = real()
    key = world.simulator.key
    vars(world.simulator).update(state)
    ran = world.action(api_key=key, fail_on="never")
    assert (ran.outcome, ran.outputs["total"], world.starts) == ((2, "inconclusive", reason), "", 0)
    assert remedy in ran.summary and remedy in ran.log.split("::error")[1]


def test_a_used_up_quota_is_inconclusive(real):
    world = real()
    world.simulator.quota_left = False
    assert world.action().outcome == (3, "inconclusive", "quota")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(html(403), "wrong-address"), (html(404), "wrong-address"), (error(404, ""), "agent-not-found")],
)
def test_a_proxys_page_is_not_mistaken_for_the_platforms_word(real, reply, reason):
    world = real()
    world.front.fault(".", reply)
    ran = world.action()
    assert ran.outcome == (2, "inconclusive", reason)
    assert "<h1>" not in world.everything_written(ran)


@pytest.mark.parametrize(
    "place", ["gate.platforms.hosted.chatvia.runs._case", "gate.report.markdown.render", "gate.main.resolve"]
)
def test_a_bug_is_red_under_every_fail_on_and_shows_no_traceback(virtual, monkeypatch, place):
    monkeypatch.setattr(place, lambda *_, **__: 1 / 0)
    world = virtual()
    world.env["RUNNER_DEBUG"] = ""
    assert world.action(fail_on="never").outcome == (3, "inconclusive", "internal-error")


@pytest.mark.parametrize(
    "body", [b"[" * 200_000, b"{}", b"null", b"\xff\xfe\xfd", b'{"data": ' + b"9" * 9000 + b"}"], ids=range(5)
)
def test_a_garbled_api_is_inconclusive_before_anything_is_paid(virtual, body):
    world = virtual()
    world.front.fault(".", Reply(200, chunks=[body]))
    ran = world.action()
    assert (ran.code, world.front.count("POST")) == (3, 0)
    assert ran.outputs["reason"] in ("bad-reply", "unreachable")
