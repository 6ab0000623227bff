"""The native action under act, the real runners, a one-commit checkout, and a real Gitea that guards main."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from gate.simulator import shop
from tests.real import install, runners
from tests.real.conftest import require
from tests.real.gitea_runner import Runner
from tests.support.engine import require_engine
from tests.support.world import ROOT

pytestmark = pytest.mark.slow

# As actions/checkout with `persist-credentials: false`, which cannot be fetched here.
CHECK_OUT = """
git init --quiet
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
git -c http.extraHeader="Authorization: token ${{ github.token }}" fetch --quiet --depth 1 origin "$GITHUB_SHA"
git checkout --quiet FETCH_HEAD
test "$(git rev-list --count HEAD)" = 1
"""
PROVIDER = (
    "from agent import answer\n\ndef call_api(prompt, options, context):\n    return {'output': answer(prompt)}\n"
)
COMMANDS = {"pytest": "pytest -q test_agent.py", "promptfoo": "promptfoo eval -c evals.json -j 1"}


def shop_files():
    """With enough cases that a flake and a break leave the default pass rate met."""
    more = {f"shipping {number}": ("When is shipping free?", f"${str(75)[: number % 3]}") for number in range(14)}
    suite = shop.FILES["test_agent.py"].replace("\n}\n", f"\n}} | {more}\n")
    cases = {}
    exec(suite[suite.index("CASES") : suite.index("@pytest")], cases)
    tests = [
        {"description": name, "vars": {"q": question}, "assert": [{"type": "contains", "value": expected}]}
        for name, (question, expected) in cases["CASES"].items()
    ]
    config = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": tests}
    return shop.FILES | {"test_agent.py": suite, "provider.py": PROVIDER, "evals.json": json.dumps(config)}


def run_job(job, platform, folder):
    """act runs the job on this machine, where the runners are installed. Returns whether it was green, and its log."""
    for name in ("empty", "counts"):
        (folder / name).mkdir(parents=True)
    action = folder / "action"
    for name in ("gate", "native", "requirements"):
        shutil.copytree(ROOT / name, action / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "entrypoint.py", action)

    make = runners.promptfoo_environment if platform == "promptfoo" else runners.python_environment
    inputs = {"platform": platform, "command": COMMANDS[platform], "max-regressions": 0}
    environment = make(folder) | {shop.COUNTS: str(folder / "counts")}
    programs = environment.pop("PATH").split(os.pathsep)[:2]
    steps = [
        {"run": CHECK_OUT},
        {"run": "\n".join(f'echo "{each}" >> "$GITHUB_PATH"' for each in programs)},
        {"uses": "acme/agent-eval-gate/native@v1", "with": inputs, "env": environment | {"HOME": os.environ["HOME"]}},
    ]
    if platform == "promptfoo":
        steps[-1]["env"]["PROMPTFOO_CONFIG_DIR"] = str(folder / "promptfoo")
    workflow = {"on": "pull_request", "jobs": {"gate": {"runs-on": "ubuntu-latest", "steps": steps}}}
    (folder / "workflow.yml").write_text(yaml.dump(workflow))

    variables = job.variables(folder / "event.json") | {"SHA_REF": job.commit}
    del variables["GITHUB_EVENT_PATH"]
    command = ["act", "pull_request", "-P", "ubuntu-latest=-self-hosted", "-W", folder / "workflow.yml"]
    command += ["-e", folder / "event.json", f"--secret=GITHUB_TOKEN={job.token}", "--no-cache-server"]
    command += ["--action-offline-mode", f"--action-cache-path={folder}/act"]
    command += [f"--local-repository=acme/agent-eval-gate@v1={action}"]
    command += [f"--env={name}={value}" for name, value in variables.items()]
    done = subprocess.run(command, cwd=folder / "empty", text=True, timeout=900, capture_output=True)
    job.finish(success=done.returncode == 0)
    return done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("platform", COMMANDS)
def test_a_break_among_flaky_cases_is_refused_its_merge_and_a_harmless_change_merges(gitea, tmp_path, platform):
    require_engine()
    require("promptfoo and pytest", install.node_home(), install.promptfoo_home(), install.runners_home())
    repository = gitea.create_repository(True)
    runner = Runner(repository)
    repository.commit("main", shop_files())
    repository.protect("Evals / gate (pull_request)")

    def propose(branch, edit):
        commit = repository.commit(branch, {"agent.py": shop.FILES["agent.py"].replace(*edit)})
        number = repository.open_pull_request(branch)
        green, log = run_job(runner.take("pull_request", commit), platform, tmp_path / branch)
        comments = repository.comments(number)
        assert len(comments) == 1, log
        return green, comments[0]["body"], repository.try_merge(number)

    green, comment, merge = propose("break", shop.BREAKING_EDIT)
    assert (green, merge.status_code) == (False, 405), comment
    assert "1 regression" in comment and "refund window" in comment, comment
    assert "within **30** days" in comment and "within **14** days" in comment, comment

    green, comment, merge = propose("reword", shop.HARMLESS_EDIT)
    assert (green, merge.status_code) == (True, 200), comment
    assert "boot sizing" in comment and "flaky" in comment, comment
