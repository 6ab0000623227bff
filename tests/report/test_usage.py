"""Tokens and latency beside the base's, and their limits."""

import json
from dataclasses import replace

import pytest

from gate.simulator.agent import Exchange
from tests.commands.test_beside_the_base import FILE, GOOD, REWORDED, prepared
from tests.report.test_reports import above_the_fold
from tests.support.histories import stored
from tests.support.repository import Repository
from tests.support.world import cases

TOKENS_OF_A_PROMPT = 1800


def suite(tokens=2000, seconds=1.0, size=10):
    return cases("P" * size, answer="word" * (tokens - TOKENS_OF_A_PROMPT), seconds=seconds)


def established(world, **inputs):
    world.agent.workers = 10
    repository = Repository(world, max_regressions=None, **inputs)
    repository.first = repository.push(baseline_runs=3)
    return repository


def test_a_clear_change_is_one_line_near_the_top_without_any_limit(virtual):
    world = virtual(suite(2000, seconds=4))
    repository = established(world)
    world.agent.cases = suite(3000, seconds=1)
    job = repository.pull_request(json_report="r.json")
    line = (
        "📈 Compared with the base, the typical case uses 50% more tokens (median 3,000, was 2,000) "
        "and takes 75% less time (median 1.0 s, was 4.0 s)."
    )
    assert (job.ran.code, len(job.runs)) == (0, 1)
    assert line in above_the_fold(world.comment) and line in job.ran.log
    usage = json.loads(world.read("r.json"))["suites"][0]["usage"]
    assert usage["tokens"] == {"cases": 10, "ratio": 1.5, "low": 1.5, "high": 1.5, "before": 2000, "after": 3000}


def test_a_small_change_and_a_runners_own_milliseconds_get_no_line(virtual):
    world = virtual(suite(2000, seconds=0.002))
    repository = established(world, max_latency_increase=20)
    world.agent.cases = suite(2100, seconds=0.01)
    assert repository.pull_request().ran.code == 0 and "typical case" not in world.comment


@pytest.mark.parametrize(
    ("change", "reason"),
    [(suite(3000), "token-increase"), (suite(seconds=2), "latency-increase"), (suite(2400, 1.2), "threshold-met")],
    ids=["tokens", "latency", "at the limits"],
)
def test_each_limit_has_its_own_reason(virtual, change, reason):
    world = virtual(suite())
    repository = established(world, max_token_increase=20, max_latency_increase=20)
    world.agent.cases = change
    job = repository.pull_request(junit_report="r.xml")
    assert job.reason == reason
    assert (f"eval gate: {reason}" in world.read("r.xml")) == (job.ran.code == 1) == (len(job.runs) == 2)


def test_one_costly_case_does_not_block(virtual):
    world = virtual(suite())
    repository = established(world, max_latency_increase=20)
    world.agent.cases = [replace(suite()[0], seconds=100), *suite()[1:]]
    assert repository.pull_request().ran.code == 0


def test_a_slow_minute_does_not_block(virtual):
    world = virtual(suite())
    repository = established(world, max_latency_increase=20)
    world.agent.cases, world.agent.later = suite(seconds=5), [suite()]
    assert repository.pull_request().ran.code == 0 and "typical case" not in world.comment


def test_a_rise_within_noise_of_the_limit_is_green_and_is_said(virtual):
    world = virtual(suite())
    repository = established(world, max_latency_increase=20)
    world.agent.cases = [*suite(seconds=2)[:7], *suite()[7:]]
    assert repository.pull_request().ran.code == 0
    assert "over the limit of 20%, but within noise" in above_the_fold(world.comment)


def test_a_rise_that_was_merged_is_not_blamed_on_the_next_change(virtual):
    world = virtual(suite())
    repository = established(world, max_token_increase=20)
    world.agent.cases = suite(3000)
    merge = repository.push()
    assert (merge.reason, repository.run(merge).reason) == ("token-increase", "token-increase")
    assert repository.pull_request().ran.code == 0 and "typical case" not in world.comment


def test_the_job_that_starts_the_figures_says_that_it_checked_no_limit(virtual):
    ran = established(virtual(suite()), max_token_increase=20).first.ran
    assert ran.code == 0 and "`max-token-increase` was not checked" in above_the_fold(ran.summary)


@pytest.mark.parametrize("history", [None, stored(*["PPP"] * 10)], ids=["no history", "an old history"])
def test_a_limit_with_nothing_to_compare_with_is_inconclusive(virtual, history):
    world = virtual(suite())
    world.store_artifacts()
    ran = world.action(max_token_increase=20, history_file=history and world.write("h.json", history))
    assert (ran.outcome, world.starts) == ((3, "inconclusive", "usage-unknown"), 1)


def test_a_few_shared_cases_do_not_stand_for_the_suite(virtual):
    world = virtual(suite())
    repository = established(world, max_token_increase=20)
    world.agent.cases = [*suite(), *(Exchange(f"New {number}", question=str(number)) for number in range(11))]
    assert repository.pull_request().reason == "usage-unknown"


@pytest.mark.parametrize(("tokens", "reason"), [(2000, "threshold-met"), (4000, "usage-unknown")])
def test_a_tiny_suite_is_green_only_within_its_limit(virtual, tokens, reason):
    world = virtual(suite(size=4))
    repository = established(world, max_token_increase=20)
    world.agent.cases = suite(tokens, size=4)
    assert repository.pull_request().reason == reason


@pytest.mark.parametrize(
    ("tokens", "inputs", "reason", "runs"),
    [
        (2000, {}, "threshold-met", 2),
        (3000, {}, "token-increase", 4),
        (3000, {"max_regressions": 0}, "token-increase", 4),
        (2000, {"confirm_runs": 0}, "usage-unknown", 1),
        (3000, {"max_token_increase": None}, "threshold-met", 1),
    ],
)
def test_without_a_history_a_limit_buys_a_run_of_the_base(virtual, tokens, inputs, reason, runs):
    world = virtual("", "elevenlabs")
    repository = prepared(world, **{"max_regressions": None, "max_token_increase": 20, **inputs})
    world.agent.cases, world.agent.behaviour = suite(), lambda prompt: suite(2000 if prompt == GOOD else tokens)
    job = repository.pull_request({FILE: REWORDED})
    assert (job.reason, len(job.runs)) == (reason, runs)


def test_a_rise_that_the_base_shares_today_is_not_the_changes(virtual):
    world = virtual("", "elevenlabs")
    repository = prepared(world, max_token_increase=20, history_file="history.json")
    world.agent.cases, world.agent.behaviour = suite(), lambda prompt: suite()
    repository.push({FILE: GOOD})
    world.agent.behaviour = lambda prompt: suite(3000)
    assert repository.pull_request({FILE: REWORDED}).ran.code == 0


def test_the_token_count_covers_every_run(virtual):
    world = virtual(suite(2000))
    job = Repository(world).push(baseline_runs=3, json_report="r.json")
    [report] = json.loads(world.read("r.json"))["suites"]
    assert (report["tokens"], report["run"]["tokens"]) == (60_000, 20_000)
    assert "60,000 tokens" in job.ran.summary and "60,000 tokens" in job.ran.log
