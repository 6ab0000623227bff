"""Where the history comes from, and what a run on the base branch adds to it."""

import json
from dataclasses import replace

import pytest

from gate.history.format import MAX_BYTES
from gate.model.target import Subject
from gate.simulator.agent import Agent, Exchange, error
from tests.support.github import HEAD, pull
from tests.support.histories import NAME, stored
from tests.support.repository import HISTORY, Repository
from tests.support.world import AGENT, ROOT, cases

GATED = {"history_file": "history.json", "max_regressions": 0, "min_pass_rate": 0}
SOUND, BROKEN = "P" * 5, "F" + "P" * 4


@pytest.fixture
def repository(virtual):
    """Its main branch has ten runs in which all five cases passed."""
    made = Repository(virtual(SOUND), name="Support")
    made.first = made.push(baseline_runs=10)
    return made


def turn(repository, *runs):
    repository.world.agent.cases, *repository.world.agent.later = map(cases, runs)
    return repository


def test_from_a_push_on_main_through_the_artifact_to_a_red_pull_request(real):
    repository = Repository(real("P" * 20, "elevenlabs"))
    first = repository.push(baseline_runs=6)
    assert first.ran.code == 0 and "this run starts it" in first.ran.summary.partition("<details>")[0]
    job = turn(repository, "P" * 19 + "F").pull_request()
    assert (job.ran.outcome, job.ran.outputs["pass-rate"], job.history) == ((1, "fail", "regressions"), "95.0", None)
    assert "❌ **Case 20** · passed 6 of 6 times on main, 0 of " in repository.world.comment


@pytest.mark.parametrize("name", ["SUPPORT", "Help desk", None])
def test_the_history_follows_a_renamed_suite(repository, name):
    assert turn(repository, BROKEN).pull_request(name=name).reason == "regressions"
    assert len(turn(repository, SOUND).push(name=name).past.runs) == 11
    assert len(repository.push(name="Support").past.runs) == 12


def test_the_history_follows_a_suite_into_a_config_with_a_second_one(repository):
    repository.world.simulator.agents["sales"] = Agent(cases("P"))
    config = {"evals.yml": f"suites:\n- {{name: Care, agent-id: {AGENT}}}\n- {{name: Sales, agent-id: sales}}"}
    inputs = {"config": "evals.yml", "name": None, "agent_id": None}
    assert turn(repository, BROKEN).pull_request(config, **inputs).reason == "regressions"
    pasts = turn(repository, SOUND).push(config, **inputs).pasts
    assert {name: len(past.runs) for name, past in pasts.items()} == {"Care": 11, "Sales": 1}


@pytest.mark.parametrize("answer", [error(500, ""), error(429, "API rate limit exceeded")])
def test_the_listing_of_other_names_is_not_needed_once_the_history_is_read(repository, answer):
    def fail_without_a_name(request, app):
        return app(request) if "name" in request.query else answer

    repository.world.github_front.fault("/actions/artifacts$", fail_without_a_name)
    assert turn(repository, BROKEN).pull_request().reason == "regressions"
    assert repository.pull_request(name="Renamed").reason == "history-unavailable"


def test_the_requests_do_not_grow_with_the_number_of_artifacts(repository):
    def requests():
        before = repository.world.github_front.count("/actions/")
        assert turn(repository, BROKEN).pull_request().reason == "regressions"
        return repository.world.github_front.count("/actions/") - before

    with_one = requests()
    name = repository.first.ran.outputs["history-artifact"]
    for number in range(1, 1000):
        repository.github.upload(name, b"", zipped=False, artifact_id=number, at=number)
    repository.first.artifact["content"] = repository.first.history.replace(
        '"includes": []', f'"includes": {list(range(1000))}'
    ).encode()
    assert requests() == with_one


def test_an_artifact_without_a_time_is_read(repository):
    repository.push().artifact["listed"]["created_at"] = None
    repository.push()
    assert len(repository.push().past.runs) == 13


def test_a_name_carries_the_history_to_another_agent(repository):
    repository.world.simulator.agents["preview"] = Agent(cases(BROKEN))
    assert repository.pull_request(agent_id="preview").reason == "regressions"


def test_another_agents_history_is_not_taken(repository):
    repository.world.simulator.agents["sales"] = Agent(cases(BROKEN))
    assert repository.pull_request(agent_id="sales", name="Sales").reason == "no-baseline"


def test_a_stack_goes_by_the_default_branch_and_says_so(repository):
    repository.github.commit(branch="first-of-stack")
    job = turn(repository, BROKEN).pull_request(base="first-of-stack")
    assert job.reason == "regressions" and "so that of main was used" in job.ran.summary


def test_a_branch_that_has_no_pull_request_yet_is_judged_by_the_default_branch(repository):
    jobs = [turn(repository, BROKEN).push(branch="idea", baseline_runs=30) for _ in range(2)]
    assert [(job.reason, job.history, len(job.runs) < 10) for job in jobs] == [("regressions", None, True)] * 2


def test_a_branch_that_pull_requests_are_made_against_keeps_its_own_history(repository):
    repository.github.pulls = [pull(3, state="closed", base="develop")]
    assert turn(repository, BROKEN).push(branch="develop").reason == "regressions"
    assert repository.pull_request(base="develop").ran.code == 0
    assert repository.pull_request().reason == "regressions"


def test_artifacts_come_before_a_file_that_lies_in_the_workspace(repository):
    repository.world.write(HISTORY, stored("FFFF", *["PPPP"] * 4, name="Support"))
    assert turn(repository, BROKEN).pull_request(upload=False).reason == "regressions"


@pytest.mark.parametrize("event", ["deployment_status", "workflow_run"])
def test_a_history_made_after_a_deployment_is_trusted(virtual, event):
    repository = Repository(virtual(SOUND))
    sha = repository.github.commit(branch="main")
    payloads = {
        "deployment_status": {"deployment": {"sha": sha, "environment": "production"}},
        "workflow_run": {"workflow_run": {"head_sha": sha, "head_branch": "main", "event": "push"}},
    }
    repository.start(event, payloads[event], baseline_runs=10)
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


@pytest.mark.parametrize(
    "forged",
    [
        {"fork": True},
        {"event": "pull_request"},
        {"event": "issue_comment"},
        {"event": "workflow_run"},
        {"branch": "x"},
        {"expired": True},
    ],
    ids=str,
)
def test_only_the_base_branchs_own_artifacts_count(repository, forged):
    """The forgery is a true file with false marks, uploaded by a job that did not write it."""
    text = repository.first.history.replace("P" * 10, "F" * 10).replace('"id": "', '"id": "x')
    repository.github.upload(repository.first.ran.outputs["history-artifact"], text, **forged)
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


def test_the_newest_artifact_of_format_1_stands_for_the_older_ones(virtual):
    repository = Repository(virtual("F"))
    name = repository.pull_request().ran.outputs["history-artifact"]
    assert name == "eval-history-chatvia-a3f9c2e17b4d08-main-" + name[-8:]
    repository.github.upload(name, stored("F" * 20), artifact_id=9999)
    repository.github.upload(name, stored("P" * 10).encode(), zipped=False, artifact_id=1)
    assert repository.pull_request().reason == "regressions"
    assert repository.pull_request(name="Named at last").reason == "regressions"


@pytest.mark.parametrize(
    ("marks", "inputs", "reason"),
    [
        ("PPF", {}, "no-baseline"),
        ("PP?", {}, "no-baseline"),
        ("PPP", {}, "threshold-met"),
        ("PPF", {"max_regressions": 1}, "threshold-met"),
        ("PPF", {"quarantine": "Case 3"}, "threshold-met"),
        ("PPF", {"min_pass_rate": 90}, "below-threshold"),
    ],
)
def test_no_baseline_is_not_a_pass(virtual, marks, inputs, reason):
    job = Repository(virtual(marks)).pull_request(**inputs)
    assert job.reason == reason and (len(job.runs) == 1 or "?" in marks or "min_pass_rate" in inputs)


def test_a_first_run_on_main_passes_only_if_it_starts_the_history(virtual):
    repository = Repository(virtual("PPF"))
    assert repository.push(history_file=None).reason == "no-baseline"
    job = repository.push()
    assert (job.ran.code, len(job.runs), job.past.cases["Case 3"]) == (0, 1, "F")


def test_a_new_case_is_judged_by_the_threshold_alone(repository):
    job = turn(repository, SOUND + "F").pull_request()
    assert (job.ran.code, len(job.runs)) == (0, 1)


@pytest.mark.slow
def test_a_break_on_main_is_mains_until_it_is_mended(repository):
    breaking = turn(repository, BROKEN).push(min_pass_rate=90)
    assert (breaking.reason, breaking.past.cases["Case 1"]) == ("below-threshold", "P" * 10 + "B" * len(breaking.runs))
    innocent = repository.pull_request()
    assert (innocent.ran.code, len(innocent.runs)) == (0, 1)
    assert f"already broken · failing on main since commit `{breaking.sha[:7]}`" in innocent.ran.summary
    assert repository.run(breaking).reason == "regressions" and len(breaking.runs) == 1
    assert repository.push().ran.code == 0

    lucky = turn(repository, SOUND, BROKEN).push()
    assert len(lucky.runs) == 3 and repository.pull_request().ran.code == 0
    assert turn(repository, SOUND).push().ran.code == 0
    assert repository.run(breaking).ran.code == 0
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


@pytest.mark.slow
def test_a_break_is_remembered_when_its_runs_have_left_the_history(repository):
    turn(repository, BROKEN)
    for _ in range(32):
        job = repository.push()
    assert job.past.cases["Case 1"] == "K" * 30 and repository.pull_request().ran.code == 0
    turn(repository, SOUND).push()
    assert turn(repository, BROKEN).pull_request().ran.code != 0


def test_a_case_that_never_worked_is_guarded_once_it_does(virtual):
    repository = Repository(virtual(BROKEN))
    repository.push(baseline_runs=10)
    turn(repository, SOUND).push()
    assert turn(repository, BROKEN).pull_request().ran.code != 0


def test_one_blip_on_main_does_not_excuse_the_case(virtual):
    repository = Repository(virtual(SOUND, "elevenlabs"))
    repository.push(baseline_runs=10)
    assert turn(repository, BROKEN, SOUND).push().ran.code == 0
    assert turn(repository, BROKEN).pull_request().reason == "regressions"


def test_a_failure_on_main_that_was_not_confirmed_blames_nobody(virtual):
    repository = Repository(virtual(SOUND, "elevenlabs"))
    repository.push(baseline_runs=10)
    turn(repository, BROKEN).push(max_regressions=None)
    assert repository.pull_request().reason == "base-unsettled"
    assert repository.push().reason == "regressions"
    assert repository.pull_request().ran.code == 0


def test_many_losses_on_main_are_mains_too(virtual):
    repository = Repository(virtual("P" * 30))
    repository.push(baseline_runs=20)
    worse = ["FPP" * 10, "PFP" * 10, "PPF" * 10]
    losing = turn(repository, *worse * 9).push()
    assert losing.reason == "many-losses"
    repository.push(baseline_runs=10)
    assert repository.pull_request().ran.code == 0
    assert turn(repository, "P" * 30).run(losing).ran.code == 0


def test_fail_fast_does_not_keep_a_break_on_main_out_of_the_history(repository):
    repository.world.agent.cases = cases(BROKEN, seconds=10)
    assert repository.push(fail_fast="true", min_pass_rate=90).past.cases["Case 1"].endswith("B")


@pytest.mark.slow
@pytest.mark.parametrize(("marks", "inputs"), [("?????", {}), (SOUND, {"timeout": 15}), ("P????", {})], ids=str)
def test_runs_that_say_little_push_no_real_run_out(virtual, marks, inputs):
    repository = Repository(virtual(SOUND))
    full = repository.push(baseline_runs=30).past.runs
    repository.world.agent.cases = cases(marks, seconds=10)
    assert repository.push(**inputs).past.runs[:30] == full


def test_a_deliberate_part_does_not_mark_the_rest_as_removed(virtual):
    repository = Repository(virtual("P" * 10, "responsecx"))
    repository.push(baseline_runs=10)
    part = repository.push(limit=2)
    assert part.ran.code == 0 and "Removed" not in part.ran.summary
    assert turn(repository, "P" * 9 + "F").pull_request().reason == "regressions"
    assert turn(repository, "PP").pull_request().reason == "suite-shrank"


def test_overlapping_pushes_and_a_repeated_job_lose_nothing_and_count_nothing_twice(repository):
    one, other = repository.push(upload=False), repository.push(upload=False)
    repository.upload(other)
    repository.upload(one)
    repository.run(repository.first)
    repository.push(run_id=one.runs[0].id)
    recorded = [run.id for run in repository.push().past.runs]
    assert sorted(recorded) == sorted(run.id for run in repository.world.simulator.runs)
    assert recorded[10:] == [run.id for run in repository.world.simulator.runs[10:]]


def test_a_history_needs_one_download_however_many_artifacts_there_are(repository):
    for _ in range(5):
        repository.push()
    before = repository.world.github_front.count("/zip")
    repository.pull_request()
    assert repository.world.github_front.count("/zip") == before + 1


@pytest.mark.parametrize("damage", [{"gone": True}, {"content": b"PK broken"}, {"content": b"{"}], ids=str)
def test_a_gone_or_corrupt_artifact_falls_back_to_the_one_before(repository, damage):
    repository.push().artifact.update(damage)
    job = turn(repository, BROKEN).pull_request()
    assert (job.reason, len(job.ran.warnings)) == ("regressions", 1)
    turn(repository, SOUND).push()
    assert not repository.pull_request().ran.warnings


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["denied", "download", "zip", "bomb"])
def test_a_history_that_cannot_be_fetched_costs_nothing_and_is_not_replaced(repository, trouble):
    content = {"zip": b"PK broken", "bomb": b" " * (MAX_BYTES * 2)}
    repository.first.artifact["content"] = content.get(trouble, repository.first.artifact["content"])
    repository.github.denied = {"actions: read"} if trouble == "denied" else set()
    if trouble == "download":
        repository.world.github_front.fault("/zip", error(500, ""))
    job = repository.push()
    assert (job.ran.outcome, job.runs, job.history) == ((3, "inconclusive", "history-unavailable"), [], None)
    job = repository.push(max_regressions=None)
    assert (job.ran.code, job.history) == (0, None) and job.ran.warnings


def test_baseline_runs_fills_the_history_once(virtual):
    repository = Repository(virtual(SOUND), baseline_runs=12)
    assert len(repository.pull_request().runs) == 1
    assert [len(repository.push().runs) for _ in range(2)] == [12, 1]
    for artifact in repository.github.artifacts:
        artifact["listed"]["expired"] = True
    assert len(turn(repository, "?????").start("schedule").runs) == 1
    assert len(turn(repository, SOUND).start("schedule").past.runs) == 12


def test_baseline_runs_stops_short_of_the_timeout(virtual):
    job = Repository(virtual(cases(SOUND, seconds=10))).push(baseline_runs=30, timeout=130)
    assert (job.ran.code, len(job.runs)) == (0, 2) and "28 runs short" in job.ran.summary


def test_check_names_the_baseline(virtual):
    world = virtual()
    assert "Baseline: none yet" in world.cli("check", **GATED).log
    world.cli(**GATED, baseline_runs=3)
    assert "Baseline: 3 runs from history.json, the newest less than a day old" in world.cli("check", **GATED).log


def test_a_suite_that_shrinks_is_accepted_only_on_the_base_branch(repository):
    assert turn(repository, "PPP").pull_request().ran.code == 0
    assert repository.pull_request(min_cases=4).reason == "suite-too-small"
    assert turn(repository, "PP").pull_request().reason == "suite-shrank"
    assert repository.push().ran.code == 0
    assert repository.pull_request().ran.code == 0


@pytest.mark.parametrize(
    ("event", "options", "adds"),
    [
        ("push", {}, True),
        ("schedule", {}, True),
        ("push", {"ref": "refs/heads/feature", "sha": HEAD}, False),
        ("push", {"ref": "refs/tags/v1"}, False),
        ("merge_group", {"payload": {"merge_group": {"base_ref": "refs/heads/main"}}}, False),
    ],
)
def test_only_the_base_branch_adds_to_the_history_red_or_green(repository, event, options, adds):
    repository.github.pulls = [pull()]
    job = turn(repository, "FFFFF").start(event, **options, max_regressions=None, min_pass_rate=90)
    assert (job.ran.code, job.history is not None) == (1, adds)


@pytest.mark.parametrize(
    ("env", "terminal", "adds"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"CI": "true"}, True, False),
        ({"CI": "true", "EVAL_GATE_ON_BASE": "true"}, False, True),
        ({"GITLAB_CI": "true", "CI_COMMIT_BRANCH": "trunk", "CI_DEFAULT_BRANCH": "trunk"}, False, True),
        ({"GITLAB_CI": "true", "CI_COMMIT_BRANCH": "main", "CI_DEFAULT_BRANCH": "trunk"}, False, False),
        ({"CI_MERGE_REQUEST_IID": "4", "EVAL_GATE_ON_BASE": "true"}, False, False),
        ({"CIRCLECI": "true", "CIRCLE_BRANCH": "main"}, True, True),
        ({"CIRCLECI": "true", "CIRCLE_BRANCH": "idea"}, True, False),
        ({"BUILDKITE": "true", "BUILDKITE_BRANCH": "main", "BUILDKITE_PULL_REQUEST": "false"}, False, True),
        ({"BUILDKITE": "true", "BUILDKITE_BRANCH": "main", "BUILDKITE_PULL_REQUEST": "7"}, False, False),
        ({"CI": "woodpecker", "CI_COMMIT_BRANCH": "main"}, False, False),
        ({"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "refs/heads/master"}, False, True),
    ],
    ids=str,
)
def test_elsewhere_a_run_adds_only_on_the_base_branch_or_in_a_terminal(virtual, env, terminal, adds):
    world = virtual()
    assert world.cli(history_file="history.json", env=env, terminal=terminal).code == 0
    assert (world.workspace / "history.json").exists() == adds


def test_in_a_terminal_a_break_stays_red_until_it_is_mended(virtual):
    world = virtual(SOUND)
    world.cli(**GATED, baseline_runs=10)
    world.agent.cases = cases(BROKEN)
    assert [world.cli(**GATED).code for _ in range(2)] == [1, 1]
    world.agent.cases = cases(SOUND)
    assert world.cli(**GATED).code == 0


def test_the_history_is_bounded_keeps_other_suites_and_holds_no_answers(virtual):
    world = virtual(cases("PP", answer="ANSWER1"))
    world.write("history.json", stored("PF", name="Other"))
    for _ in range(3):
        world.cli(history_file="history.json", baseline_runs=30)
    suites = json.loads(world.read("history.json"))["suites"]
    assert (suites["Other"]["cases"], suites[NAME]["cases"]["Case 1"]) == ({"Case 1": "PF"}, "P" * 30)
    assert [run["id"] for run in suites[NAME]["runs"][-2:]] == [run.id for run in world.simulator.runs[-2:]]
    assert "ANSWER1" not in world.read("history.json")


@pytest.mark.parametrize(
    "content",
    ["", "{", "[]", "[" * 99_999, stored("PX"), stored("PP", "P"), stored("P").replace('"version": 1', '"version": 4')],
    ids=range(7),
)
def test_a_corrupt_history_is_left_alone_and_nothing_is_paid_in_vain(virtual, content):
    world = virtual()
    world.on("push")
    world.write("history.json", content)
    assert (world.action(**GATED).outcome, world.starts) == ((3, "inconclusive", "history-unavailable"), 0)
    ran = world.action(history_file="history.json")
    assert (ran.code, len(ran.warnings), world.read("history.json")) == (0, 1, content)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_history_opens_whole_as_windows_saves_it(virtual, version):
    world = virtual([*cases("PP"), Exchange("Case 3"), replace(Exchange("Case 3"), result="fail")])
    sample = (ROOT / f"tests/formats/history-{version}.json").read_text()
    sample = sample.replace("5d41c09be2a7f368", Subject("chatvia", AGENT, host="127.0.0.1").digest)
    world.write("history.json", "\ufeff" + sample.replace("\n", "\r\n"))
    world.cli(history_file="history.json", name="Support", min_pass_rate=0)
    before, after = (json.loads(text)["suites"]["Support"] for text in (sample, world.read("history.json")))
    assert {key: strip[:-1] for key, strip in after["cases"].items()} == before["cases"]
    assert all(old.items() <= new.items() for old, new in zip(before["runs"], after["runs"][:-1], strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("marks", "blamed"), [(BROKEN, False), ("FF" + "P" * 3, True)])
def test_a_threshold_that_only_mains_break_fails_is_said_to_be_mains(repository, marks, blamed):
    turn(repository, BROKEN).push()
    job = turn(repository, marks).pull_request(min_pass_rate=90)
    assert (job.reason, "this change is not at fault" not in job.ran.summary) == ("below-threshold", blamed)
