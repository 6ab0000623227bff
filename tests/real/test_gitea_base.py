"""The base on a real Gitea: real commits, its own events and job tokens, and a checkout of one commit."""

import base64
import json
import os

import pytest

from tests.forge.layouts import BAD, GOOD, LAYOUTS, deploy, prompts_run
from tests.forge.test_checkout import EVALS, PROMPT, REGRESSION, Project, snapshot
from tests.real import install, process
from tests.real.conftest import require
from tests.real.gitea_world import OnGitea
from tests.support.git import ENVIRONMENT, Git, check_out
from tests.support.github import Submodule, Symlink

GATED = {"max_regressions": 0, "min_pass_rate": 0}


def login(token):
    return "-c", f"http.extraHeader=Authorization: Basic {base64.b64encode(f'x:{token}'.encode()).decode()}"


class Developer(Git):
    def __init__(self, repository, top):
        super().__init__(Git.create(top).top)
        self.repository, self._login = repository, login(repository.owner.token)
        self("remote", "add", "origin", repository.url)
        self(*self._login, "pull", "--quiet", "origin", "main")

    def push(self, files, branch="main"):
        commit = self.commit(files, branch=branch)
        self(*self._login, "push", "--quiet", "origin", branch)
        process.wait_for(lambda: self.repository.has_announced(commit), "Gitea to announce the push")
        return commit


class Forge(OnGitea):
    def __init__(self, world, gitea):
        super().__init__(world, gitea)
        self.gitea, self.developer = gitea, Developer(self.repository, world.folder / "developer")
        world.env |= ENVIRONMENT

    def submodules(self):
        """Turns files into a commit of a second repository."""
        other = Developer(self.gitea.create_repository(private=False), self.world.folder / "other")
        return lambda files: Submodule(other.push(files), f"../../{other.repository.name}.git")

    def pull_request(self, files, later=()):
        """`later` reaches main after the branch has left it. A person's token fetches the submodules."""
        head = self.developer.push(files, "change")
        if later:
            self.developer.push(later)
        self.open_pull("change")
        self.start("pull_request", "change")
        clone = check_out(self.world.workspace, self.repository.url, head, login=login(self.job.token))
        clone(*login(self.repository.owner.token), "submodule", "update", "--init", "--depth=1")
        return clone


@pytest.fixture
def forge(real, gitea):
    forge = Forge(real("", "elevenlabs"), gitea)
    deploy(forge.world)
    return forge


def without_git(forge, **inputs):
    """As in the container's image."""
    forge.world.env["PATH"] = str(forge.world.folder)
    return forge.world.action(**GATED | inputs)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_swapped_prompt_is_run_and_compared_with_the_one_that_main_ran(forge, name):
    layout = LAYOUTS[name]
    layout = layout.committed(forge.submodules() if layout.has_submodule else None)
    forge.developer.push(layout.main)
    forge.pull_request(layout.change)
    if layout.has_submodule:
        forge.use_a_persons_token()
    ran = without_git(forge, paths="agent/*.md", **layout.inputs)
    assert (ran.outcome, prompts_run(forge.world)) == (REGRESSION, {GOOD, BAD})


def test_a_submodule_that_the_job_cannot_read_excuses_nothing(forge):
    """A job's token reads no other repository through the API, not even a public one."""
    layout = LAYOUTS["submodule"].committed(forge.submodules())
    forge.developer.push(layout.main)
    forge.pull_request(layout.change)
    assert without_git(forge, **layout.inputs).outputs["reason"] == "base-untrusted"


def test_a_template_is_not_run_as_it_is(forge):
    forge.developer.push({"prompt.md": "Returns take {{ days }}."})
    forge.pull_request({"values.yml": "days: 14"})
    ran = without_git(forge, instructions_file=forge.world.write("prompt.md", BAD))
    assert (ran.outputs["reason"], prompts_run(forge.world)) == ("base-untrusted", {BAD})


def test_a_readme_edit_is_not_blamed_for_what_main_has_fixed_since(forge):
    forge.developer.push({"prompt.md": BAD})
    forge.pull_request({"README.md": "Hello"}, later={"prompt.md": GOOD})
    assert without_git(forge, instructions_file="prompt.md").code == 0


@pytest.mark.parametrize(("changed", "verdict"), [("docs/a.md", "skipped"), ("zz/a.md", "pass")])
def test_a_link_on_a_later_page_of_the_tree_is_found(forge, changed, verdict):
    forge.developer.push({f"docs/{number}.md": "A" for number in range(1100)} | {"zzz": Symlink("zz"), "zz/a.md": "A"})
    forge.pull_request({changed: "B"})
    assert without_git(forge, paths="zzz/*.md", max_regressions=None).outputs["verdict"] == verdict


def test_the_base_commit_is_fetched_with_a_token_that_is_seen_nowhere(forge):
    project, submodule = Project(forge.world), forge.submodules()
    forge.developer.push({"evals.py": EVALS, "prompts": submodule({"prompt.md": GOOD})})
    forge.pull_request({"prompts": submodule({"prompt.md": BAD})})
    trace, kept = forge.world.folder / "trace", forge.world.folder / "kept"
    forge.world.env["GIT_TRACE"] = str(trace)
    before = snapshot(forge.world.workspace)
    ran = project.job(f"mkdir -p {kept} && cp -R . {kept}/$$ && ", github_token=forge.job.token)
    assert (ran.outcome, project.answers) == (REGRESSION, {GOOD, BAD})
    assert (snapshot(forge.world.workspace), snapshot(project.temp)) == (before, {})
    written = [trace.read_bytes(), json.dumps(project.runs).encode(), *(each for _, each in snapshot(kept).values())]
    secrets = (forge.job.token.encode(), base64.b64encode(f"x-access-token:{forge.job.token}".encode()))
    assert b"git fetch" in written[0]
    assert not [secret for secret in secrets for content in written if content and secret in content]


def test_the_base_has_the_content_of_its_lfs_files(forge, monkeypatch):
    require("git-lfs", install.git_lfs_home())
    path = f"{install.git_lfs_home() / 'bin'}{os.pathsep}{ENVIRONMENT['PATH']}"
    monkeypatch.setitem(ENVIRONMENT, "PATH", path)
    forge.world.env["PATH"] = path
    project = Project(forge.world)
    forge.developer("lfs", "install", "--local")
    forge.developer.push({".gitattributes": "prompts/* filter=lfs -text", "evals.py": EVALS, PROMPT: GOOD})
    clone = forge.pull_request({PROMPT: BAD})
    clone("lfs", "install", "--local")
    clone(*login(forge.job.token), "lfs", "pull")
    assert (project.job(github_token=forge.job.token).outcome, project.answers) == (REGRESSION, {GOOD, BAD})
    ran = without_git(forge, instructions_file=PROMPT)
    assert (ran.outputs["reason"], prompts_run(forge.world)) == ("base-untrusted", {BAD})
