"""Every adapter through the same situations."""

import json

import pytest

from gate.platforms import HOSTED
from tests.support import elevenlabs, retell, vapi
from tests.support.world import AGENT, after_acting, cases, html

pytestmark = pytest.mark.parametrize("platform", HOSTED)
CANCELS = ("elevenlabs", "vapi")


def test_pass(real, platform):
    world = real("P" * 9 + "F", platform)
    ran = world.action()
    assert (ran.outcome, ran.counts, world.starts) == ((0, "pass", "threshold-met"), (9, 1, 0), 1)


def test_fail_shows_the_reason_and_no_raw_reply(virtual, platform):
    world = virtual(cases("P" * 17 + "FF~", seconds=2, reason="Said 14 days"), platform)
    ran = world.action(json_report="r.json", junit_report="r.xml")
    assert (ran.outcome, ran.counts) == ((1, "fail", "below-threshold"), (17, 3, 0))
    assert world.comment.count("Said 14 days") == 3
    for private in (elevenlabs.EMAIL, retell.PROMPT, vapi.PROMPT):
        assert private not in world.everything_written(ran)


def test_ungraded(virtual, platform):
    ran = virtual("P" * 8 + "??", platform).action()
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", "ungraded"), (8, 0, 2))


def test_empty(virtual, platform):
    assert virtual("", platform).action(min_pass_rate=0).outcome == (3, "inconclusive", "empty-suite")


def test_refused_key(virtual, platform):
    world = virtual("P", platform)
    assert (world.action(api_key="wrong-key").outcome, world.starts) == ((2, "inconclusive", "key-refused"), 0)


def test_unknown_agent(virtual, platform):
    assert virtual("P", platform).action(agent_id="other").outcome == (2, "inconclusive", "agent-not-found")


def test_an_ambiguous_start_is_not_repeated(virtual, platform):
    world = virtual("P", platform)
    world.simulator.mocked = True  # On Mastra, the server then drives the run.
    world.front.fault("POST", after_acting(html(502)))
    reason = world.action().outputs["reason"]
    assert (reason, world.starts) == ("threshold-met" if platform == "chatvia" else "start-unknown", 1)


def test_a_timeout_cancels_where_it_can_and_says_what_happened(virtual, platform):
    world = virtual(cases("P" * 10, seconds=10), platform)
    world.simulator.mocked = True
    ran = world.action(timeout=45, min_pass_rate=10)
    assert (ran.outcome, world.starts) == ((3, "inconclusive", "timeout"), 1)
    assert bool(getattr(world.simulator, "cancelled", None)) == (platform in CANCELS)
    assert ("cannot be resumed" in ran.summary) == (platform in CANCELS)
    assert ("`run-id: " in ran.summary) == (platform in ("chatvia", "retell", "mastra"))


def test_run_id_judges_for_free_and_cancels_nothing(virtual, platform):
    world = virtual(cases("PPF", seconds=10), platform)
    if platform == "responsecx":
        assert world.action(run_id="abc").code == 2
        return
    run_id = world.action().outputs["run-id"]
    assert world.action(run_id=run_id).counts == (2, 1, 0)
    world.simulator.runs[0].end += 999
    world.simulator.runs[0].ends[-1] = (world.simulator.runs[0].end, 2)
    assert world.action(run_id=run_id, timeout=5).outputs["reason"] == "timeout"
    assert (world.starts, getattr(world.simulator, "cancelled", {})) == (1, {})


def test_another_agents_run_is_not_judged(virtual, platform):
    world = virtual("PPP", platform)
    world.simulator.agents["other"] = world.agent
    run_id = world.action().outputs["run-id"]
    assert world.action(agent_id="other", run_id=run_id or "abc").code == 2


def test_fail_fast(virtual, platform):
    world = virtual(cases("FF" + "P" * 8, seconds=10), platform)
    ran = world.action(fail_fast="true")
    assert ran.code == (2 if platform == "responsecx" else 1)
    assert world.clock.elapsed < 30
    assert bool(getattr(world.simulator, "cancelled", None)) == (platform in CANCELS)


def test_a_regression_is_confirmed_on_as_few_cases_as_the_platform_allows(virtual, platform):
    world = virtual("P" * 20, platform)
    assert world.cli(history_file="h.json", baseline_runs=10).code == 0
    world.agent.cases = cases("F" + "P" * 19)
    ran = world.action(history_file="h.json", max_regressions=0)
    assert (ran.outcome, ran.outputs["regressions"]) == ((1, "fail", "regressions"), "1")
    sizes = [len(run.cases) for run in world.simulator.runs]
    assert sizes[:11] == [20] * 11 and 0 < sum(sizes[11:]) <= 80
    confirming = {case.name for run in world.simulator.runs[11:] for case in run.cases}
    assert len(confirming) == (20 if platform in ("chatvia", "responsecx") else 1)


def test_a_critical_case_fails_the_gate(virtual, platform):
    world = virtual("F" + "P" * 19, platform)
    pattern = world.agent.cases[0].id if platform == "responsecx" else "case 1"
    assert world.action(critical=pattern).outcome == (1, "fail", "critical-failed")


def test_a_public_repository_gets_no_words_of_any_case(virtual, platform):
    words = {"question": "QUESTION1", "expected": "EXPECTED1", "answer": "ANSWER1", "reason": "REASON1"}
    world = virtual(cases("PF?~", **words, omits=("OMITS1",), sources=("SOURCE1",)), platform)
    world.on("pull_request", json.loads((world.folder / "event.json").read_text()) | {"repository": {"private": False}})
    ran = world.action(json_report="r.json", junit_report="r.xml")
    assert ran.code == 1 and "details: full" in world.comment
    assert not [word for word in (*words.values(), "OMITS1", "SOURCE1") if word in world.everything_written(ran)]
    assert "REASON1" in world.action(details="full").summary


def test_check_starts_nothing(virtual, platform):
    world = virtual("PPP", platform)
    ran = world.cli("check")
    assert (ran.code, world.front.count("POST")) == (0, 0)
    assert "It would start" in ran.log and "Not checked" in ran.log and AGENT in ran.log
    assert world.cli("check", api_key="wrong-key").code == (0 if platform == "responsecx" else 2)
