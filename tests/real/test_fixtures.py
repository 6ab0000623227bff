"""The fixtures do what other tests rely on, shown without the gate."""

import httpx
import pytest

from tests.real.gitea_runner import Runner
from tests.real.mastra import running_mastra
from tests.real.scripted_model import MODEL_ERROR, RIGHT, WRONG, Case


def test_a_required_status_from_a_job_decides_the_merge(gitea, tmp_path):
    repository = gitea.create_repository()
    runner = Runner(repository)
    repository.protect("evals")
    sha = repository.commit("change", {"prompt.txt": "Be brief."}, rename={"README.md": "docs/README.md"})
    number = repository.open_pull_request("change")
    job = runner.take("pull_request", sha)
    assert job.variables(tmp_path / "event.json")["GITHUB_HEAD_REF"] == "change"

    for state, answer in (("failure", 405), ("success", 200)):
        repository.call("POST", f"/statuses/{sha}", job.token, json={"context": "evals", "state": state})
        assert repository.statuses(sha, "evals")[0]["status"] == state
        assert repository.try_merge(number).status_code == answer


def test_a_job_leaves_its_artifact_and_its_conclusion(gitea):
    repository = gitea.create_repository()
    job = Runner(repository).take("push", repository.head())
    artifact = job.upload_artifact("history", {"history.json": "{}"})
    job.finish(success=False)
    assert repository.call("GET", f"/actions/artifacts/{artifact}")["name"] == "history"
    assert repository.call("GET", f"/actions/runs/{job.run_id}")["conclusion"] == "failure"


def grades(mastra, dataset):
    experiment = mastra.start_experiment(dataset)
    mastra.wait_for_experiment(experiment)
    names = {item.id: item.name for item in mastra.items(dataset)}
    return {(names[score["entityId"]], score["scorerId"]): score["score"] for score in mastra.scores(experiment)}


def test_answers_follow_the_attempt_and_the_instructions(mastra):
    dataset = mastra.create_dataset([Case("Flaky", (WRONG, RIGHT)), Case("Prompted", needs_instruction="30 days")])
    assert grades(mastra, dataset) == {("Flaky", "accuracy"): 0, ("Prompted", "accuracy"): 0}
    mastra.set_instructions("Returns take 30 days.")
    assert grades(mastra, dataset) == {("Flaky", "accuracy"): 1, ("Prompted", "accuracy"): 1}
    assert mastra.attempts(dataset) == {"Flaky": 2, "Prompted": 2}


def test_a_model_error_and_a_throwing_scorer_leave_no_score(mastra):
    cases = [Case("Error", (MODEL_ERROR,)), Case("Rude", ("No!!",), throwing_scorers=("accuracy",))]
    dataset = mastra.create_dataset(cases, scorers=("accuracy", "rudeness"))
    assert grades(mastra, dataset) == {("Rude", "rudeness"): 0.5}


def test_mastra_keeps_its_data_over_a_restart_and_stops_at_the_end(mastra_installed):
    with running_mastra(key=None) as server:
        dataset = server.create_dataset([Case("Slow", sleep_seconds=60)])
        experiment = server.start_experiment(dataset)
        server.restart()
        assert [record["id"] for record in server.experiments(dataset)] == [experiment]
    with pytest.raises(httpx.ConnectError):
        server.request("GET", "/agents")
