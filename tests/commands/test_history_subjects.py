"""A history belongs to one subject, and follows it through a move or an edit."""

import pytest

from gate.simulator.agent import Agent
from tests.support.repository import Repository
from tests.support.world import cases

SOUND, BROKEN = "P" * 5, "F" + "P" * 4
STORES = {"artifacts": {}, "branch": {"history_file": None, "history_branch": "eval-history"}}


@pytest.fixture(params=STORES)
def repository(request, virtual):
    return Repository(virtual(SOUND), name="Support", baseline_runs=10, **STORES[request.param])


def turn(repository, marks):
    repository.world.agent.cases = cases(marks)
    return repository


def with_prompt(repository, path):
    """On Chatvia the file must hold the live prompt, and only the history can judge."""
    return {path: repository.world.agent.instructions}


def second_leg(repository, job, **inputs):
    """In the same workflow run, whose first upload is replaced if the second has its name."""
    first_upload, job.artifact = job.artifact, None
    repository.run(job, **inputs)
    if first_upload and first_upload["listed"]["name"] == job.ran.outputs["history-artifact"]:
        repository.github.artifacts.remove(first_upload)
    return job


@pytest.mark.slow
def test_two_agents_under_one_name_have_a_history_each(repository):
    sales = repository.world.simulator.agents["sales"] = Agent(cases(BROKEN))
    repository.push()
    first_of_sales = repository.push(agent_id="sales")
    assert (first_of_sales.ran.code, len(first_of_sales.runs)) == (0, 10)
    assert repository.pull_request(agent_id="sales").ran.code == 0
    assert turn(repository, BROKEN).pull_request().reason == "regressions"
    sales.cases = cases("FFPPP")
    assert repository.pull_request(agent_id="sales").reason == "regressions"


@pytest.mark.slow
def test_legs_that_differ_only_in_their_file_have_a_history_each(repository):
    prompts = with_prompt(repository, "en.md") | with_prompt(repository, "de.md")
    for _ in range(2):
        job = turn(repository, SOUND).push(prompts, instructions_file="en.md")
        assert second_leg(turn(repository, BROKEN), job, instructions_file="de.md").ran.code == 0
    assert len(job.runs) == 1
    assert repository.pull_request(instructions_file="de.md").ran.code == 0
    assert repository.pull_request(instructions_file="en.md").reason == "regressions"


@pytest.mark.slow
def test_a_leg_that_is_added_later_is_not_judged_by_the_other(repository):
    repository.push(with_prompt(repository, "en.md"), instructions_file="en.md")
    job = turn(repository, BROKEN).pull_request(with_prompt(repository, "de.md"), instructions_file="de.md")
    assert job.reason == "no-baseline"


@pytest.mark.slow
def test_a_moved_file_keeps_its_history(repository):
    repository.push(with_prompt(repository, "v1.md"), instructions_file="v1.md")
    for old, new in [("v1.md", "v2.md"), ("v2.md", "v3.md"), ("v3.md", "v4.md")]:
        (repository.world.workspace / old).unlink()
        moved = {old: None, **with_prompt(repository, new)}
        assert turn(repository, BROKEN).pull_request(moved, instructions_file=new).reason == "regressions"
        assert len(turn(repository, SOUND).push(moved, instructions_file=new).runs) == 1
    assert turn(repository, BROKEN).pull_request(instructions_file="v4.md").reason == "regressions"


@pytest.mark.slow
def test_a_preview_is_judged_by_the_live_agent_of_its_name_unless_there_are_two(repository):
    repository.world.simulator.agents |= {"preview": Agent(cases(BROKEN)), "sales": Agent(cases(SOUND))}
    job = repository.push()
    assert repository.pull_request(agent_id="preview").reason == "regressions"
    second_leg(repository, job, agent_id="sales")
    assert repository.pull_request(agent_id="preview").reason == "no-baseline"


@pytest.mark.parametrize("name", ["Help desk", None])
def test_a_renamed_suite_keeps_its_history(repository, name):
    repository.push()
    assert turn(repository, BROKEN).pull_request(name=name).reason == "regressions"
    assert len(turn(repository, SOUND).push(name=name).runs) == 1
