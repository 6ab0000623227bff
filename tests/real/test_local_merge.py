"""The native action under act, the real runners, a one-commit checkout, and a real Gitea that guards main."""

import json
import os

import pytest
import yaml

from gate.simulator import shop
from tests.real import install, runners
from tests.real.act import CHECK_OUT, run_workflow
from tests.real.conftest import require
from tests.real.gitea_runner import Runner
from tests.support.engine import require_engine

pytestmark = pytest.mark.slow

PROVIDER = (
    "from agent import answer\n\ndef call_api(prompt, options, context):\n    return {'output': answer(prompt)}\n"
)
COMMANDS = {"pytest": "pytest -q test_agent.py", "promptfoo": "promptfoo eval -c evals.json -j 1"}


def shop_files():
    """With enough cases that a flake and a break leave the default pass rate met."""
    more = {f"shipping {number}": ("When is shipping free?", "free") for number in range(14)}
    cases = shop.CASES | more
    tests = [
        {"description": name, "vars": {"q": question}, "assert": [{"type": "contains", "value": expected}]}
        for name, (question, expected) in cases.items()
    ]
    config = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": tests}
    return shop.FILES | {"test_agent.py": shop.suite(cases), "provider.py": PROVIDER, "evals.json": json.dumps(config)}


def run_job(job, platform, folder):
    (folder / "counts").mkdir(parents=True)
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
    return run_workflow(job, yaml.dump(workflow), folder)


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
