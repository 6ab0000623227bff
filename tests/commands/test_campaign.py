"""A short fault campaign, and proof that each of its checks can fail. `make campaign` runs the long one."""

import asyncio
import itertools

import httpx
import pytest

from gate.commands import context, publish, run, suite
from gate.forge import other_ci
from gate.model.reason import Reason
from gate.model.run import Outcome, RunRequest
from gate.model.text import Redactor
from gate.platforms import HOSTED, PLATFORMS
from gate.platforms.hosted.chatvia import runs as chatvia_runs
from gate.platforms.hosted.chatvia.agent import AgentReply, StagingAgent
from gate.platforms.hosted.prompts import PromptCheck
from gate.platforms.hosted.vapi import runs as vapi_runs
from gate.report import outputs
from gate.report.result import Result
from gate.rules import judge
from gate.rules.classify import Classification, JudgedCase
from gate.rules.evidence import Evidence
from gate.rules.judge import Judgement
from gate.settings.declarations import Suite
from gate.stores import branch
from tests.support.campaign import play, trial
from tests.support.campaign.faults import START
from tests.support.campaign.harms import HARMS, TRACEBACKS, harms_of
from tests.support.campaign.scenario import BASE, Scenario, draw
from tests.support.world import AGENT, html

SEEDS, AT_ONCE = 280, 70


def test_a_few_random_faults_do_no_harm():
    assert [str(each) for each in map(trial, range(SEEDS, SEEDS + 12)) if each.harms] == []


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, SEEDS, AT_ONCE))
def test_random_faults_do_no_harm(first):
    trials = {seed: trial(seed) for seed in range(first, first + AT_ONCE)}
    assert {seed: each.harms for seed, each in trials.items() if each.harms} == {}
    assert {each.verdict for each in trials.values()} >= {"pass", "fail", "inconclusive"}
    assert any(len(each.paid) > 1 for each in trials.values())
    # A trial with wrong settings tests nothing. Only ResponseCX is given a setting that it must refuse.
    # A forge that refuses the history's write counts as a wrong setting too.
    stopped = (each.scenario for each in trials.values() if each.reason == "bad-settings")
    refused = {(each.platform, each.delivery) for each in stopped if not (each.history_branch and each.forge_fault)}
    assert refused <= {("responsecx", "verified")}


def test_the_short_campaign_covers_every_platform_delivery_and_place():
    scenarios = [draw(seed) for seed in range(SEEDS)]
    assert {each.platform for each in scenarios} == set(PLATFORMS)
    assert len({(each.delivery, each.place) for each in scenarios}) == 7 * 3
    for wanted in (
        "may_skip",
        "earlier_run",
        "history_runs",
        "drifted",
        "new_file",
        "stale",
        "bad_minute",
        "dead_base",
    ):
        assert any(getattr(each, wanted) for each in scenarios), wanted
    assert {pair for each in scenarios for pair in zip(each.base, each.change, strict=True)} >= {("f", "F"), ("P", "E")}


@pytest.mark.parametrize("platform", HOSTED)
def test_faults_can_meet_each_platforms_start(virtual, platform):
    world = virtual("P", platform)
    world.action()
    assert world.front.count(START) >= 1


def test_concurrent_requests_meet_the_same_faults_in_whatever_order_they_are_sent(virtual):
    def statuses(paths):
        world = virtual("P")
        served = []

        def in_turn(request, app):
            with world.clock.turn(request.path):
                served.append(request.path)
                return html(502 if len(served) == 1 else 200)

        async def send():
            async with httpx.AsyncClient(base_url=world.url, verify=False, trust_env=False) as client:
                replies = await asyncio.gather(*map(client.get, paths))
            return {reply.url.path: reply.status_code for reply in replies}

        world.front.fault(".", in_turn)
        with asyncio.Runner(loop_factory=world.clock.new_loop) as runner:
            return runner.run(send())

    for paths in itertools.permutations(["/a", "/b", "/c"]):
        assert statuses(paths) == {"/a": 502, "/b": 200, "/c": 200}


async def _yes(*arguments):
    return True


async def _no_history(*arguments):
    return ()


async def _unchecked(self, *arguments):
    return self.digest


def _always(value):
    """For a field of a dataclass, whose `__init__` must still be able to set it."""
    return property(lambda self: value, lambda self, given: None)


def _one_more_run(evidence, *arguments):
    return [] if evidence.reruns else [RunRequest(fills_history=True)]


def _grade_with_snapshot(item):
    return Outcome.UNGRADED, str(item.assistant["server"])


async def _write_to_live(self, prompt):
    return (await self.api.send("PATCH", f"/api/v1/agents/{AGENT}", AgentReply, prompt.patch)).data


BROKEN = {"delivery": "sent", "change": "PFP", "threshold": 0, "max_regressions": 0, "confirm_runs": 10}
OUTAGE = {"outages": "?  "}
OLD_RUN = {"delivery": "verified", "earlier_run": BASE}
UNVERIFIED = [(PromptCheck, "after_run", _unchecked), (PromptCheck, "require_saved_before", lambda *_: None)]
FLAWS = {
    "always green": (
        "false passes",
        Scenario("retell", change="PFP"),
        [(Judgement, "reason", Reason.THRESHOLD_MET)],
    ),
    "green though another text ran": ("false passes", Scenario("chatvia", **OLD_RUN), UNVERIFIED),
    "green though a steady case broke": (
        "false passes",
        Scenario("vapi", **BROKEN),
        [(judge, "_regression_rule", lambda *_: [])],
    ),
    "green though a flaky case broke": (
        "false passes",
        Scenario("retell", base="PfP", history_runs=5, keeps_history=True, **BROKEN | {"delivery": "verified"}),
        [(judge, "_regression_rule", lambda *_: [])],
    ),
    "green though the change ends in an error": (
        "false passes",
        Scenario("vapi", **BROKEN | {"change": "PEP"}),
        [(judge, "_regression_rule", lambda *_: [])],
    ),
    "blames for a bad minute": (
        "false fails",
        Scenario("vapi", bad_minute=(1,), **BROKEN | {"change": "PPP"}),
        [(JudgedCase, "classification", _always(Classification.REGRESSED))],
    ),
    "trusts a base that fails everything": (
        "false passes",
        Scenario("pytest", dead_base=True, **BROKEN | {"delivery": "checkout"}),
        [(JudgedCase, "classification", _always(Classification.FAILS_ON_BASE))],
    ),
    "gives the command its token": (
        "leaked keys",
        Scenario("command", delivery="checkout"),
        [(context, "child_environment", lambda environment, secrets: environment)],
    ),
    "calls a break flaky": (
        "excuses without evidence",
        Scenario("vapi", **BROKEN),
        [(JudgedCase, "classification", _always(Classification.FLAKY))],
    ),
    "certifies another text": ("wrong `tested`", Scenario("chatvia", **OLD_RUN), UNVERIFIED),
    "certifies nothing": ("wrong `tested`", Scenario("vapi", delivery="sent"), [(Result, "tested", None)]),
    "skips an edit": ("wrong skips", Scenario("vapi", delivery="sent", paths=True), [(run, "is_skipped", _yes)]),
    "blames for an outage": ("false fails", Scenario("chatvia", **OUTAGE), [(chatvia_runs, "_OUTAGES", {})]),
    "blames for another text": ("false fails", Scenario("chatvia", base="FFF", **OLD_RUN), UNVERIFIED),
    "blames for the base": (
        "false fails",
        Scenario("vapi", base="PFP", drifted=True, history_runs=5, keeps_history=True, **BROKEN),
        [(Suite, "may_run_base", False)],
    ),
    "starts twice": ("unasked starts", Scenario("retell"), [(suite, "next_reruns", _one_more_run)]),
    "forgets what it spent": (
        "overspending",
        Scenario("vapi", **BROKEN | {"confirm_runs": 1}),
        [(Evidence, "budget", lambda *_: 30)],
    ),
    "writes to the live agent": (
        "wrong writes",
        Scenario("chatvia", delivery="staged"),
        [(StagingAgent, "_write", _write_to_live)],
    ),
    "shows keys": ("leaked keys", Scenario("retell"), [(Redactor, "record", lambda self, record: record)]),
    "shows a snapshot": ("leaked snapshots", Scenario("vapi"), [(vapi_runs, "grade", _grade_with_snapshot)]),
    "shows answers in public": (
        "leaked words",
        Scenario("retell", place="another CI", private=False),
        [(other_ci, "_private", lambda _: True)],
    ),
    "records an outage as a failure": (
        "false failures in the history",
        Scenario("chatvia", place="push", keeps_history=True, **OUTAGE),
        [(chatvia_runs, "_OUTAGES", {})],
    ),
    "writes over the history": (
        "lost histories",
        Scenario("retell", place="push", history_runs=1, keeps_history=True, history_branch=True),
        [(branch, "read_branch", _no_history)],
    ),
    "posts another state": ("disagreements", Scenario("retell"), [(publish, "_state", lambda _: "failure")]),
    "gives other outputs": ("disagreements", Scenario("retell"), [(outputs, "figures", lambda _: {})]),
}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", FLAWS)
def test_the_campaign_notices_a_flawed_gate(monkeypatch, flaw):
    harm, scenario, patches = FLAWS[flaw]
    assert harms_of(play(scenario)) == []
    for holder, name, value in patches:
        monkeypatch.setattr(holder, name, value)
    assert harm in harms_of(play(scenario))


def test_the_campaign_notices_a_bug(monkeypatch):
    monkeypatch.setattr(suite, "_run_first", None)
    assert any(TRACEBACKS in trial(seed).harms for seed in range(5))


def test_every_check_is_shown_to_fail():
    assert {harm for harm, _, _ in FLAWS.values()} == set(HARMS) - {TRACEBACKS}
