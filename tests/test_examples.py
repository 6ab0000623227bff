"""Runs the gate's step of each hosted platform's example, with its own settings, against stand-ins.

The examples that run a repository's own code are tested with the real tools, in tests/real.
"""

import re
from dataclasses import replace

import pytest
import yaml

from gate.report.outputs import DESCRIPTIONS
from gate.settings.resolve import resolve
from gate.simulator.agent import Agent
from gate.simulator.support_suite import PROMPT, support_suite
from tests.support import vapi
from tests.support.repository import Repository
from tests.support.world import ROOT

WORKFLOWS = sorted(ROOT.glob("examples/*.yml"))
HOSTED_WORKFLOWS = [path for path in WORKFLOWS if "/native@" not in path.read_text()]
CONFIG = re.sub(r"suite-id: .*", f"suite-id: {vapi.SUITE}", (ROOT / "examples/config/evals.yml").read_text())
FILES = {".github/evals.yml": CONFIG, "agent/instructions.md": PROMPT}


def load(path):
    text = path.read_text(encoding="utf-8")
    assert set(re.findall(r"steps\.gate\.outputs\.([\w-]+)", text)) <= DESCRIPTIONS.keys()
    return yaml.load(re.sub(r"\$\{\{.*?}}", "value", text), yaml.BaseLoader)


def gate_step(workflow):
    [step] = [step for step in workflow["jobs"]["evals"]["steps"] if "agent-eval-gate" in step.get("uses", "")]
    return step


def serve_what_it_names(world, inputs, env):
    """Starts a stand-in for each platform, and returns the agents."""
    for name, text in FILES.items():
        (world.workspace / name).parent.mkdir(exist_ok=True)
        world.write(name, text)
    settings = resolve(inputs, env, in_actions=True)
    assert settings.errors == ()
    by_platform = {}
    for suite in settings.suites:
        for agent_id in filter(None, (suite.agent_id, suite.target.options.overwrites)):
            agent = Agent(support_suite(seconds=0), instructions=PROMPT, name="Support staging")
            by_platform.setdefault(suite.platform, {})[agent_id] = agent
    for platform, agents in by_platform.items():
        simulator, _, url = world.serve(platform, agents)
        world.env |= {f"{platform.upper()}_BASE_URL": url, f"{platform.upper()}_API_KEY": simulator.key}
    return [agent for agents in by_platform.values() for agent in agents.values()]


def as_the_token_allows(world, workflow):
    granted = workflow["jobs"]["evals"].get("permissions") or workflow["permissions"]
    for scope in ("actions", "contents", "pull-requests", "statuses"):
        levels = {"write": [], "read": ["write"]}.get(granted.get(scope), ["read", "write"])
        world.github.denied |= {f"{scope}: {level}" for level in levels}


@pytest.mark.parametrize("path", HOSTED_WORKFLOWS, ids=lambda path: path.name)
def test_an_example_is_green_for_a_good_agent_and_red_for_a_bad_one(virtual, monkeypatch, path):
    workflow, world = load(path), virtual()
    step = gate_step(workflow)
    monkeypatch.chdir(world.workspace)
    agents = serve_what_it_names(world, step["with"], workflow.get("env", {}) | step.get("env", {}))
    as_the_token_allows(world, workflow)
    unset = dict.fromkeys(("platform", "agent-id", "history-file", "max-regressions", "min-pass-rate"))
    inputs = unset | step["with"] | {"api-key": None, "base-url": None}
    if inputs["platform"] == "vapi":
        inputs["suite-id"] = vapi.SUITE
    repository = Repository(world, **{name.replace("-", "_"): value for name, value in inputs.items()})
    repository.github.commit(FILES, branch="main")

    def check():
        if "pull_request" in workflow["on"]:
            return repository.pull_request({"agent/notes.md": "A change"}).ran
        return repository.start("push", ref="refs/tags/v1").ran

    if "push" in workflow["on"] and "pull_request" in workflow["on"]:
        assert repository.push().ran.code == 0
    good = check()
    assert (good.outcome, good.warnings) == ((0, "pass", "threshold-met"), [])
    assert bool(good.outputs["tested"]) == ("instructions-file" in inputs)
    for agent in agents:
        agent.cases = [replace(case, result="fail") for case in agent.cases]
    assert check().outcome[:2] == (1, "fail")


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_an_example_cannot_be_skipped_and_hides_no_upload(path):
    workflow = load(path)
    job = workflow["jobs"]["evals"]
    assert not {"if", "needs"} & {*job, *gate_step(workflow)} and "paths" not in str(workflow["on"])
    assert ("merge_group" in workflow["on"]) == ("pull_request" in workflow["on"])
    # upload-artifact leaves out whatever is in a dot-folder.
    uploads = [step["with"]["path"] for step in job["steps"] if "upload-artifact" in step.get("uses", "")]
    assert not [upload for upload in uploads if re.search(r"(^|/)\.\w", upload)]
