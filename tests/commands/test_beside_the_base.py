"""A pull request's own file, run beside the base's."""

import hashlib
import json
from dataclasses import replace

import pytest

from gate.simulator.agent import Agent, Exchange
from tests.support.repository import Repository
from tests.support.world import AGENT, cases

FILE = "agent/prompt.md"
GOOD, BAD, REWORDED = "Returns take 30 days.\n", "Returns take 14 days.\n", "Returns take 30 days. Be kind.\n"
SENDING = ["elevenlabs", "vapi"]
STAGING = "staging1"


def suite_under(prompt, drifted=False):
    right = "30 days" in prompt and not drifted
    refunds = Exchange("Refund window", "pass" if right else "fail", answer=f"ANSWER: {prompt.strip()}")
    return [refunds, *cases("P" * 19)]


def prepared(world, *, base=GOOD, **inputs):
    agent = world.agent
    if world.platform == "chatvia":
        agent = world.simulator.agents[STAGING] = Agent([], name="Support staging")
        inputs["staging_agent_id"] = STAGING
    agent.cases, agent.behaviour, world.agent.instructions = suite_under(GOOD), suite_under, GOOD
    repository = Repository(world, **{"instructions_file": FILE, "history_file": None, **inputs})
    repository.agent = agent
    repository.github.commit({FILE: base} if base else {"README": "Hello"}, branch="main")
    return repository


def texts(job):
    return [run.instructions.strip() for run in job.runs]


@pytest.mark.parametrize("platform", SENDING)
def test_an_edit_of_one_line_is_caught_with_both_answers_and_no_history(virtual, platform):
    world = virtual("", platform)
    world.github.denied = {"actions: read"}
    job = prepared(world).pull_request({FILE: BAD}, json_report="r.json")
    assert (job.ran.outcome, job.ran.warnings, world.simulator.writes) == ((1, "fail", "regressions"), [], [])
    assert sum(len(run.cases) for run in job.runs) <= 3 * 20
    assert {case.name for run in job.runs[1:] for case in run.cases} == {"Refund window"}
    assert "- *Before:* ANSWER: Returns take **30** days.\n- *Now:* ANSWER: Returns take **14** days." in world.comment
    assert f"Tested this commit's `{FILE}`" in world.comment.splitlines()[3]
    report = json.loads(world.read("r.json"))
    assert job.ran.outputs["tested"] == report["tested"] == hashlib.sha256(BAD.encode()).hexdigest()
    assert report["suites"][0]["cases"][0]["base_answer"] == f"ANSWER: {GOOD.strip()}"


def test_details_govern_the_bases_answer(virtual):
    world = virtual("", "elevenlabs")
    job = prepared(world).pull_request({FILE: BAD}, details="none", json_report="r.json", junit_report="r.xml")
    assert job.reason == "regressions" and "ANSWER" not in world.everything_written(job.ran)


@pytest.mark.parametrize("platform", SENDING)
def test_a_harmless_edit_costs_one_run(virtual, platform):
    job = prepared(virtual("", platform)).pull_request({FILE: REWORDED})
    assert (job.ran.code, texts(job)) == (0, [REWORDED.strip()])


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("platform", [*SENDING, "chatvia"])
def test_a_case_that_fails_on_the_base_too_is_never_blamed(virtual, platform, history):
    repository = prepared(virtual("", platform))
    if history:
        repository.push(history_file="eval-history.json", baseline_runs=10)
    repository.agent.behaviour = lambda prompt: suite_under(prompt, drifted=True)
    job = repository.pull_request({FILE: REWORDED})
    assert job.ran.code == 0 and "Refund window · fails on the base too" in job.ran.summary


def test_a_history_makes_it_cheaper(virtual):
    repository = prepared(virtual("", "elevenlabs"))
    without = repository.pull_request({FILE: BAD})
    repository.push(history_file="eval-history.json", baseline_runs=10)
    cheaper = repository.pull_request({FILE: BAD})
    assert (without.reason, cheaper.reason) == ("regressions", "regressions")
    assert sum(len(run.cases) for run in cheaper.runs) < sum(len(run.cases) for run in without.runs)


def test_on_chatvia_the_sides_take_turns_on_the_staging_agent_alone(virtual):
    world = virtual("", "chatvia")
    repository = prepared(world)
    repository.push(history_file="eval-history.json", baseline_runs=10)
    repository.agent.behaviour = lambda prompt: [replace(case, seconds=1) for case in suite_under(prompt)]
    job = repository.pull_request({FILE: BAD})
    assert (job.reason, texts(job)) == ("regressions", [BAD.strip()] * 4 + [GOOD.strip()] * 2)
    assert set(world.simulator.writes) == {STAGING} and AGENT not in {run.agent_id for run in job.runs}


@pytest.mark.parametrize("platform", SENDING)
def test_a_new_file_is_compared_with_the_live_agent(virtual, platform):
    job = prepared(virtual("", platform), base=None).pull_request({FILE: BAD})
    assert job.reason == "regressions" and "with the live agent to compare" in job.ran.summary


def test_a_file_that_the_change_leaves_alone_breaks_nothing_and_costs_one_run(virtual):
    job = prepared(virtual("", "elevenlabs"), base=BAD).pull_request({"README": "Hello"})
    assert (job.ran.code, len(job.runs)) == (0, 1) and "the same as on the base" in job.ran.summary


def test_a_push_to_main_without_a_history_is_compared_with_the_commit_before(virtual):
    assert prepared(virtual("", "elevenlabs")).push({FILE: BAD}).reason == "regressions"


def test_an_old_job_that_passes_again_does_not_mend_main(virtual):
    repository = prepared(virtual("", "elevenlabs"), history_file="eval-history.json")
    old = repository.push(baseline_runs=10)
    assert repository.push({FILE: BAD}).reason == "regressions"
    assert repository.run(old).ran.code == 0
    job = repository.pull_request({FILE: BAD + "Be kind."})
    assert job.ran.code == 0 and "already broken" in job.ran.summary


def test_a_base_that_cannot_be_read_costs_nothing_unless_a_history_stands_in(virtual):
    repository = prepared(virtual("", "elevenlabs"))
    repository.github.denied = {"contents: read"}
    job = repository.pull_request({FILE: BAD})
    assert (job.ran.outcome, job.runs) == ((3, "inconclusive", "base-unavailable"), [])
    assert "`contents: read`" in job.ran.summary
    repository.push(history_file="eval-history.json", baseline_runs=10)
    job = repository.pull_request({FILE: BAD})
    assert job.reason == "regressions" and "the history alone judges" in job.ran.summary


def test_base_file_serves_where_there_is_no_forge(virtual):
    world = virtual("", "elevenlabs")
    prepared(world)
    inputs = {"instructions_file": world.write("new.md", BAD), "max_regressions": 0, "min_pass_rate": 0}
    assert "something to compare with" in world.cli(**inputs).log
    ran = world.cli(**inputs, base_file=world.write("old.md", GOOD))
    assert ran.code == 1 and f"Before: ANSWER: {GOOD}" in ran.log


@pytest.mark.parametrize("inputs", [{"max_regressions": None}, {"run_id": "abc"}, {"instructions_file": None}], ids=str)
def test_a_base_file_that_would_not_be_run_is_refused(virtual, inputs):
    world = virtual("", "elevenlabs")
    job = prepared(world).pull_request({FILE: BAD}, base_file=world.write("old.md", GOOD), **inputs)
    assert (job.reason, job.runs) == ("bad-settings", [])


def test_a_checkout_in_a_folder_is_compared_with_the_right_file(virtual):
    world = virtual("", "elevenlabs")
    repository = prepared(world)
    for folder in ("code/.git", "code/agent"):
        (world.workspace / folder).mkdir(parents=True)
    job = repository.pull_request({FILE: BAD}, instructions_file=world.write(f"code/{FILE}", BAD))
    assert job.reason == "regressions" and "with the base's file to compare" in job.ran.summary


def test_a_checkout_of_the_base_does_not_certify_the_change(virtual):
    repository = prepared(virtual("", "elevenlabs"), max_regressions=None)
    job = repository.pull_request({FILE: BAD}, event="pull_request_target")
    assert (job.ran.outcome, job.runs) == ((3, "inconclusive", "change-unproven"), [])
    assert repository.pull_request({"README": "Hello"}, event="pull_request_target").ran.code == 0


def test_failures_of_a_run_that_was_never_verified_are_not_blamed(virtual):
    repository = prepared(virtual("", "chatvia"), min_pass_rate=100, max_regressions=None)
    repository.agent.behaviour = lambda prompt: [replace(case, seconds=10) for case in suite_under(prompt)]
    job = repository.pull_request({FILE: BAD}, timeout=60)
    assert (job.ran.outcome, job.ran.outputs["tested"]) == ((3, "inconclusive", "timeout"), "")


def test_a_case_that_the_change_may_have_fixed_is_named(virtual):
    def trading(prompt):
        return [*suite_under(prompt), Exchange("Short refunds", "pass" if "14 days" in prompt else "fail")]

    repository = prepared(virtual("", "chatvia"))
    repository.agent.behaviour = trading
    repository.push(history_file="eval-history.json", baseline_runs=10)
    assert "Fixed by this change: Short refunds" in repository.pull_request({FILE: BAD}).ran.summary


def test_two_suites_cannot_share_a_staging_agent(virtual):
    world = virtual("", "chatvia")
    config = world.write("evals.yml", f"suites:\n- agent-id: {AGENT}\n- agent-id: other")
    job = prepared(world).pull_request({FILE: BAD}, config=config, agent_id=None)
    assert (job.reason, world.simulator.writes) == ("bad-settings", []) and "overwritten by one suite" in job.ran.log


def test_a_change_that_switches_to_another_file_of_the_base_is_compared_with_the_live_agent(virtual):
    repository = prepared(virtual("", "elevenlabs"), instructions_file=None, config="evals.yml")
    repository.github.commit({"second.md": BAD, "evals.yml": f"instructions-file: {FILE}"}, branch="main")
    assert repository.pull_request({"evals.yml": "instructions-file: second.md"}).reason == "regressions"
    job = repository.pull_request({"evals.yml": f"instructions-file: {FILE}\nname: Support"})
    assert "the same as on the base" in job.ran.summary


def test_a_release_of_mains_own_file_is_compared_with_the_live_agent(virtual):
    repository = prepared(virtual("", "elevenlabs"), base=BAD)
    assert repository.start("push", ref="refs/tags/v1").reason == "regressions"


def test_a_push_to_a_branch_without_a_pull_request_is_compared_with_main(virtual):
    repository = prepared(virtual("", "elevenlabs"), history_file="eval-history.json")
    assert repository.push({FILE: BAD}, branch="idea").reason == "regressions"


def test_mains_break_does_not_excuse_a_stack_whose_base_has_mended_it(virtual):
    repository = prepared(virtual("", "elevenlabs"), history_file="eval-history.json")
    repository.push(baseline_runs=10)
    repository.push({FILE: BAD})
    repository.github.commit({FILE: GOOD}, branch="mend")
    assert repository.pull_request({FILE: BAD}, base="mend").reason == "regressions"


@pytest.mark.parametrize(("confirm_runs", "reason"), [(2, "too-little-evidence"), (7, "regressions")])
def test_on_chatvia_a_break_without_a_history_takes_a_large_budget(virtual, confirm_runs, reason):
    job = prepared(virtual("", "chatvia"), confirm_runs=confirm_runs).pull_request({FILE: BAD})
    assert (job.reason, len(job.runs) <= 1 + confirm_runs) == (reason, True)
