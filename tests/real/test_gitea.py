"""What only a real Gitea can show."""

import pytest

from gate.forge.github import artifacts
from gate.forge.github.artifacts import CorruptArtifact, Trust, artifact_name
from tests.forge.asking import ask, base_file, call, listed_artifacts
from tests.real.gitea_runner import Runner
from tests.real.gitea_world import OnGitea, point_at

NAME = artifact_name("Support", "main")


def test_the_status_links_to_the_jobs_page(gitea, real):
    # Another repository's run makes the id differ from the number.
    OnGitea(real(), gitea).start("push", "main")
    forge = OnGitea(real(), gitea)
    forge.start("push", "main")
    forge.world.action(status_context="evals")
    [status] = forge.repository.statuses(forge.job.commit, "evals")
    assert status["target_url"] == forge.repository.call("GET", f"/actions/runs/{forge.job.run_id}")["html_url"]


def test_neither_a_forks_main_nor_a_tag_is_the_base(gitea, real):
    world, repository, author = real(), gitea.create_repository(private=False), gitea.create_user()
    runner = Runner(repository)
    main = runner.take("push", repository.head())
    repository.add_collaborator(author)
    fork = repository.fork(author)
    sha = fork.commit("main", {"prompt.md": "forked"})
    repository.open_pull_request("main", fork=fork)
    runner.take("pull_request", sha).upload_artifact(NAME, {"history.json": "of the fork"})
    repository.call("POST", "/tags", json={"tag_name": "v1", "target": "main"})
    tag = runner.take("push", repository.head())
    tag.upload_artifact(NAME, {"history.json": "of the tag"})
    point_at(world, tag)
    event = ask(world, "locate")
    assert (event.on_base, event.base_branch) == (False, "main")
    point_at(world, main)
    listed = listed_artifacts(world, NAME, "main")
    assert [call(world, artifacts.trust, each, branch) for each in listed for branch in ("main", "v1")] == [
        Trust.NONE
    ] * 4


def test_the_newest_of_many_artifacts_is_first_and_may_be_corrupt_or_gone(gitea, real):
    forge = OnGitea(real(), gitea)
    forge.start("push", "main")
    for number in range(52):
        forge.upload(artifact_name(f"Suite {number}", "main"), "{}")
    last = forge.job.upload_archive(NAME, b"PK cut short")
    newest, *others = listed_artifacts(forge.world, None, "main")
    assert (newest.id, newest.job, len(others)) == (last, forge.job.run_id, 52)
    with pytest.raises(CorruptArtifact):
        call(forge.world, artifacts.download, newest, None)
    assert forge.repository.request("DELETE", f"/actions/artifacts/{last}").is_success
    assert call(forge.world, artifacts.download, newest, None) is None


def test_the_base_moves_when_the_pull_request_catches_up_with_it(gitea, real):
    forge = OnGitea(real(), gitea)
    forge.commit("main", {"prompt.md": "first"})
    forge.commit("change", {"other.md": "other"})
    number = forge.open_pull("change")
    forge.commit("main", {"prompt.md": "second"})
    assert forge.repository.request("POST", f"/pulls/{number}/update").is_success
    forge.start("pull_request", "change")
    assert base_file(forge.world, "prompt.md") == b"second"
    assert ask(forge.world, "changed_files") == ["other.md"]
