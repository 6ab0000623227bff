"""The history on a branch of its own."""

import re
from xml.etree import ElementTree

import pytest

from gate.history.format import parse_history
from gate.simulator.agent import Exchange, error
from tests.support.github import pull
from tests.support.repository import HISTORY, Repository
from tests.support.world import after_acting, cases

BRANCH = "eval-history"
ON_BRANCH = {"history_file": None, "history_branch": BRANCH}
SOUND, BROKEN = "P" * 5, "F" + "P" * 4
WRITES = "(POST|PATCH) .*/git/"


@pytest.fixture
def empty(virtual):
    return Repository(virtual(SOUND), name="Support", **ON_BRANCH)


@pytest.fixture
def repository(empty):
    """Its main branch has ten runs in which all five cases passed."""
    empty.first = empty.push(baseline_runs=10)
    return empty


def turn(repository, marks, **fields):
    repository.world.agent.cases = cases(marks, **fields)
    return repository


def files(repository):
    return repository.github.files[repository.github.branches[BRANCH]]


def stored(repository):
    return parse_history(files(repository)["history.json"].encode())[0]


def run_ids(repository):
    return sorted(run.id for suite in stored(repository) for run in suite.runs)


def paid_for(repository):
    return sorted(run.id for run in repository.world.simulator.runs)


def test_from_a_first_push_to_a_red_pull_request_without_an_artifact(empty):
    empty.github.denied = {"actions: read"}
    first = empty.push({"secret.py": "code"}, baseline_runs=10)
    assert (first.ran.code, first.ran.warnings, empty.github.artifacts) == (0, [], [])
    assert run_ids(empty) == paid_for(empty)
    ancestors = empty.github._ancestry(empty.github.branches[BRANCH])
    assert not any("secret.py" in empty.github.files[commit] for commit in ancestors)
    empty.github.denied.add("contents: write")
    assert turn(empty, BROKEN).pull_request().reason == "regressions"


def test_a_change_reads_the_branch_with_one_request_and_writes_nothing(repository):
    front = repository.world.github_front
    front.requests.clear()
    repository.pull_request(comment_mode="never")
    assert [(each.method, each.path.rpartition("/")[2]) for each in front.requests] == [("GET", "history.json")]


def test_the_first_job_takes_over_the_artifacts(virtual):
    repository = Repository(virtual(SOUND), baseline_runs=10)
    repository.push()
    assert turn(repository, BROKEN).pull_request(**ON_BRANCH).reason == "regressions"
    before = paid_for(repository)
    assert len(turn(repository, SOUND).push(**ON_BRANCH).runs) == 1
    assert len(set(run_ids(repository)) & set(before)) == 10
    repository.github.artifacts.clear()
    assert turn(repository, BROKEN).pull_request(**ON_BRANCH).reason == "regressions"


def test_another_base_branch_takes_over_its_own_artifacts(virtual):
    repository = Repository(virtual(SOUND), baseline_runs=10)
    repository.push(**ON_BRANCH)
    repository.github.pulls = [pull(3, state="closed", base="develop")]
    turn(repository, BROKEN).push(branch="develop")
    assert repository.pull_request(base="develop", **ON_BRANCH).ran.code == 0


def test_artifacts_that_cannot_be_read_just_now_are_not_paid_for_again(virtual):
    repository = Repository(virtual(SOUND), baseline_runs=10)
    repository.push()
    repository.world.github_front.fault("/zip", error(429, "API rate limit exceeded"))
    job = repository.push(**ON_BRANCH)
    assert (job.reason, job.runs) == ("history-unavailable", [])


@pytest.mark.parametrize("first_job", [True, False])
@pytest.mark.parametrize("max_regressions", [0, None])
def test_a_missing_permission_is_found_before_a_run_is_paid_for(empty, first_job, max_regressions):
    if not first_job:
        empty.push()
    empty.github.denied = {"contents: write"}
    job = empty.push(max_regressions=max_regressions)
    assert (job.ran.code, job.runs) == (2, []) and "contents: write" in job.ran.summary


def test_a_branch_rule_is_found_before_the_first_runs_are_paid_for(empty):
    empty.github.protected = {BRANCH}
    job = empty.push(baseline_runs=10)
    assert (job.ran.code, job.runs) == (2, []) and "branch rules" in job.ran.summary


def test_a_write_that_fails_after_the_run_is_a_warning(repository):
    repository.github.protected = {BRANCH}
    job = repository.push()
    assert job.ran.code == 0 and "The history was not written" in job.ran.warnings[0]


@pytest.mark.parametrize("name", ["main", "docs"])
def test_a_branch_of_the_users_is_refused(empty, name):
    empty.github.commit({"README.md": "Ours"}, branch=name)
    for start in (empty.push, empty.pull_request):
        job = start(history_branch=name)
        assert (job.ran.code, job.runs) == (2, []) and "not the gate" in job.ran.log
    assert empty.world.github_front.count(WRITES) == 0


def test_a_file_that_someone_added_is_never_deleted(repository):
    repository.github.commit({"notes.txt": "Mine"}, branch=BRANCH)
    job = repository.push()
    assert (job.ran.code, job.runs, files(repository)["notes.txt"]) == (2, [], "Mine")


def test_a_corrupt_history_is_left_alone(repository):
    tip = repository.github.commit({"history.json": "{"}, branch=BRANCH)
    job = repository.push()
    assert (job.reason, job.runs, repository.github.branches[BRANCH]) == ("history-unavailable", [], tip)


def test_a_lost_race_is_tried_again_and_loses_no_run(repository):
    github = repository.github
    before = github.branches[BRANCH]
    repository.push()
    rival, github.branches[BRANCH] = github.branches[BRANCH], before

    def rival_is_first(request, app):
        github.branches[BRANCH] = rival
        return app(request)

    repository.world.github_front.fault("PATCH .*/git/refs", rival_is_first, times=1)
    assert not repository.push().ran.warnings
    assert run_ids(repository) == paid_for(repository)
    assert github.parents[github.branches[BRANCH]] == [rival]


def test_a_write_whose_reply_is_lost_counts_once(repository):
    before = repository.github.branches[BRANCH]
    repository.world.github_front.fault("PATCH .*/git/refs", after_acting(error(502, "")), times=1)
    assert not repository.push().ran.warnings
    assert run_ids(repository) == paid_for(repository)
    assert repository.github.parents[repository.github.branches[BRANCH]] == [before]


def test_a_job_that_is_run_again_keeps_the_runs_of_its_first_attempt(repository):
    assert len(repository.run(repository.first, baseline_runs=10).runs) == 1
    assert run_ids(repository) == paid_for(repository)


@pytest.mark.slow
def test_each_base_branch_has_its_own_history(repository):
    repository.github.pulls = [pull(3, state="closed", base="develop")]
    turn(repository, BROKEN).push(branch="develop")
    lengths = {suite.branch: len(suite.runs) for suite in stored(repository)}
    assert lengths[None] == 10 < lengths["develop"]
    assert repository.pull_request().reason == "regressions"
    assert repository.pull_request(base="develop").ran.code == 0
    assert "## Support on develop" in files(repository)["README.md"]


def test_a_branch_whose_name_only_begins_alike_is_another(empty):
    empty.github.commit({"other": "file"}, branch=f"{BRANCH}-old")
    assert empty.push().ran.code == 0 and "other" not in files(empty)


def test_a_file_is_written_too_if_it_is_named(repository):
    assert len(repository.push(history_file=HISTORY).past.runs) == 11


def test_check_writes_nothing(empty):
    empty.world.on("push")
    environment = empty.world.environment({}) | {"GITHUB_TOKEN": empty.github.token}
    ran = empty.world.cli("check", env=environment, history_branch=BRANCH)
    assert (ran.code, empty.world.github_front.count(WRITES)) == (0, 0)


@pytest.mark.slow
def test_the_page_shows_the_rate_the_troubled_cases_and_a_badge(repository):
    for marks in ["FPPPP", "FFPPP", "FPPPP", "FFPPP", "FPPPP"]:
        job = turn(repository, marks).push(max_regressions=None)
    written = files(repository)
    page = written["README.md"]
    assert f"80.0% passed at [`{job.sha[:7]}`](https://github.example/acme/shop/commit/{job.sha})" in page
    assert re.search(r"Broken cases\n\n.*\n.*\n\| 5 times \| .* \| Case 1 \|", page)
    assert re.search(r"Flakiest cases\n\n.*\n.*\n\| 13 of 15 \| Case 2 \|", page)
    assert "(https://github.example/acme/shop/raw/eval-history/badge.svg)" in page
    pictures = re.findall(r"\]\(([\w-]+\.svg)\)", page)
    assert len(pictures) == 2 and all(ElementTree.fromstring(written[name]) is not None for name in pictures)
    assert "80.0%" in written["badge.svg"]


def test_the_badge_gives_the_same_rate_as_the_report(repository):
    job = turn(repository, "FP?PP").push(quarantine="Case 1", max_regressions=None, min_pass_rate=70)
    assert job.ran.outputs["pass-rate"] == "75.0" and "75.0%" in files(repository)["badge.svg"]


def test_the_branch_holds_no_answers_or_secrets_and_names_stay_text(empty):
    key = empty.world.simulator.key
    name = f"| @dev <img src=x> {key}"
    for result in ("fail", "pass", "fail"):
        empty.world.agent.cases = [Exchange(name, result, answer="ANSWER1")]
        empty.push(name="<b>Support</b> & co", max_regressions=None, details="full")
    written = files(empty)
    assert not [text for text in written.values() if "ANSWER1" in text or key.partition("|")[2] in text]
    assert "## `<b>Support</b>` & co" in written["README.md"]
    [row] = [line for line in written["README.md"].splitlines() if "1 of 3" in line]
    assert "@dev" in row and re.sub(r"`[^`]*`", "", row).split() == ["|", "1", "of", "3", "|", r"\*\*\*", "|"]
