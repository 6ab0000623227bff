"""Sequences in which an earlier event could switch the check off."""

import uuid

import pytest

from gate.simulator.agent import Agent, Exchange
from tests.commands.test_history import BROKEN, SOUND, turn
from tests.support.repository import Repository
from tests.support.world import AGENT, cases

WORSE = ["FPP" * 10, "PFP" * 10, "PPF" * 10] * 9


def established(world, runs=10, **inputs):
    repository = Repository(world, **inputs)
    repository.first = repository.push(baseline_runs=runs)
    return repository


def test_two_steps_with_a_suite_of_the_same_name_keep_apart(virtual):
    repository = Repository(virtual(SOUND), agent_id=None)
    repository.world.simulator.agents |= {"sales": Agent(cases(BROKEN)), "third": Agent(cases("P"))}
    suites = "suites:\n- {{name: Smoke, agent-id: {}}}\n- {{name: Third, agent-id: third}}"
    repository.push({"a.yml": suites.format(AGENT), "b.yml": suites.format("sales")}, config="a.yml", baseline_runs=10)
    assert repository.start("push", config="b.yml", baseline_runs=10).ran.code == 0
    assert turn(repository, BROKEN).pull_request(config="a.yml").reason == "regressions"


def test_two_sets_of_rules_on_one_dataset_keep_apart(virtual):
    repository = established(virtual(SOUND, "mastra"), name="Lenient")
    assert repository.start("push", name="Strict", pass_when="accuracy <= 0").ran.code == 0


def test_a_dataset_that_each_job_loads_anew_keeps_its_history(virtual, monkeypatch):
    repository = established(virtual(SOUND, "mastra"))
    monkeypatch.setattr(Exchange, "id", property(lambda case: str(uuid.uuid5(uuid.NAMESPACE_URL, case.name))))
    assert repository.pull_request().ran.code == 0
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


@pytest.mark.slow
@pytest.mark.parametrize("uploaded", [True, False])
def test_an_old_job_with_its_own_server_does_not_break_main_again(virtual, uploaded):
    repository = established(virtual(SOUND, "mastra"))
    breaking = turn(repository, BROKEN).push(upload=uploaded)
    turn(repository, SOUND).push()
    assert turn(repository, BROKEN).run(breaking).reason == "regressions"
    assert repository.pull_request().reason == "regressions"


def test_an_old_job_with_its_own_server_does_not_mend_main(virtual):
    repository = established(virtual(SOUND, "mastra"))
    turn(repository, BROKEN).push()
    turn(repository, SOUND).run(repository.first)
    assert turn(repository, BROKEN).pull_request().ran.code == 0


def test_a_blip_on_a_commit_that_once_broke_is_no_new_break(virtual):
    repository = established(virtual(SOUND, "elevenlabs"))
    reasons = [turn(repository, *runs).start("schedule").reason for runs in ([BROKEN], [SOUND], [BROKEN, SOUND])]
    assert reasons == ["regressions", "threshold-met", "threshold-met"]
    turn(repository, SOUND).push()
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


@pytest.mark.slow
@pytest.mark.parametrize(("change", "reason"), [(WORSE, "many-losses"), (["F" + "P" * 29], "regressions")])
def test_the_suite_is_guarded_again_once_many_losses_are_reverted(virtual, change, reason):
    repository = established(virtual("P" * 30), runs=20)
    assert turn(repository, *WORSE).push().reason == "many-losses"
    repository.push(baseline_runs=10)
    turn(repository, "P" * 30).push()
    assert turn(repository, *change).pull_request().reason == reason


def test_a_case_is_guarded_again_after_its_quarantine(virtual):
    repository = established(virtual(SOUND))
    for _ in range(6):
        turn(repository, BROKEN).push(quarantine="Case 1")
    turn(repository, SOUND).push()
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


def test_a_result_that_mains_only_run_lost_does_not_make_the_case_new(virtual):
    repository = established(virtual("-PPPP"), runs=1)
    assert turn(repository, BROKEN).pull_request().reason == "no-baseline"


def test_a_mended_break_does_not_make_the_threshold_a_coin_toss(virtual):
    repository = established(virtual(SOUND), min_pass_rate=90)
    turn(repository, BROKEN).push()
    assert "coin toss" not in turn(repository, SOUND).push().ran.summary + repository.pull_request().ran.summary


@pytest.mark.slow
def test_no_round_for_many_losses_starts_that_the_timeout_would_cut_short(virtual):
    repository = established(virtual("P" * 30), runs=20)
    repository.world.agent.cases = cases(WORSE[0], seconds=2)
    job = repository.pull_request(timeout=80)
    assert (job.reason, len(job.runs)) == ("regressions-unknown", 1)


def test_no_suite_is_paid_for_if_another_needs_a_history_that_cannot_be_read(virtual):
    repository = Repository(virtual(SOUND), agent_id=None, max_regressions=None)
    repository.world.simulator.agents["sales"] = Agent(cases("P"))
    repository.github.denied = {"actions: read"}
    config = {"evals.yml": f"suites:\n- {{agent-id: {AGENT}, max-regressions: 0}}\n- {{agent-id: sales}}"}
    job = repository.pull_request(config, config="evals.yml")
    assert (job.reason, job.runs) == ("history-unavailable", [])


def test_a_release_is_not_called_ready_to_merge(virtual):
    repository = Repository(virtual(SOUND), history_file=None, max_regressions=None)
    repository.github.denied = {"pull-requests: read", "contents: read"}
    assert "merge" not in repository.start("push", ref="refs/tags/v1", comment_mode="never").ran.summary
