"""The gate builds and starts the servers of a change and of its base, with the real `mastra build`."""

import json
import os
from pathlib import Path

import pytest

from tests.real import install, process
from tests.real.mastra import OFFLINE
from tests.real.runners import FENCE
from tests.real.scripted_model import RIGHT, WRONG, Case, ScriptedModel
from tests.support.project import Project

START = "node .mastra/output/index.mjs"
SETTINGS = {
    "agent_id": "support-agent",
    "command": f'npx --no-install mastra build && echo "$PORT" >> "$CALLS" && {START}',
    "cases_file": "evals/cases.jsonl",
    "pass_when": "accuracy >= 1",
}
PROMPT = "src/mastra/instructions.ts"
CASES = [Case("Steady"), Case("Flaky", (WRONG, RIGHT)), Case("Refund window", needs_instruction="30 days")]


@pytest.fixture
def model():
    with ScriptedModel().serving() as served:
        yield served


def lines(model, cases):
    records = ({"name": case.name, "input": model.add(case), "groundTruth": case.expected} for case in cases)
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture
def project(tmp_path, model, mastra_installed):
    environment = {
        "PATH": os.pathsep.join([str(install.node_home() / "bin"), *os.get_exec_path()]),
        "HOME": str(tmp_path),
        "MODEL_URL": model.url,
        "NODE_OPTIONS": f'--require "{FENCE}"',
        # The build would otherwise install the output's packages anew. It then finds the project's own.
        "MASTRA_BUILD_SKIP_INSTALL": "1",
        "npm_config_offline": "true",
        # The gate must reach the server that it starts without it.
        "http_proxy": "http://127.0.0.1:9",
    }
    project = Project(tmp_path, "mastra", environment | OFFLINE)
    (project.root / "node_modules").symlink_to(install.mastra_home() / "node_modules")
    project.commit(
        {
            ".gitignore": "node_modules\n.mastra/\n",
            "package.json": (install.mastra_home() / "package.json").read_text(),
            "src/mastra/index.ts": Path(__file__).with_name("mastra_project.ts").read_text(),
            PROMPT: "export const instructions = 'Returns are free for 30 days.'\n",
            "evals/cases.jsonl": lines(model, CASES),
        }
    )
    return project


def assert_all_stopped(project):
    for port in project.calls:
        process.require_free(int(port))


def test_a_break_is_told_from_a_flake_on_the_bases_own_server(project):
    project.replace(PROMPT, "30 days", "a while")
    gated = project.compare(**SETTINGS, setup_command=f"ln -s {install.mastra_home()}/node_modules node_modules")
    assert gated.outcome == ("fail", "regressions"), gated.log
    assert "1 regression" in gated.log and RIGHT in gated.log and WRONG in gated.log
    assert len(project.calls) == 2 and project.git("status", "--short") == f"M {PROMPT}"
    assert_all_stopped(project)


def test_a_change_that_passes_starts_no_base_and_shows_the_case_that_it_removed(project):
    first, _, last = (project.root / "evals/cases.jsonl").read_text().splitlines(keepends=True)
    project.write({"evals/cases.jsonl": first + last})
    gated = project.compare(**SETTINGS)
    assert (gated.outcome, len(project.calls)) == (("pass", "threshold-met"), 1), gated.log
    assert "Flaky" in gated.log
    assert_all_stopped(project)


def test_a_base_that_was_never_built_excuses_nothing(project):
    project.replace(PROMPT, "30 days", "a while")
    project.shell("npx --no-install mastra build")
    gated = project.compare(**SETTINGS | {"command": START})
    assert gated.outcome[0] == "inconclusive" and "setup-command" in gated.log, gated.log


def test_a_server_on_a_port_of_its_own_is_noticed_at_once(project):
    project.replace("src/mastra/index.ts", "  agents:", f"  server: {{ port: {process.free_port()} }},\n  agents:")
    gated = project.gate(**SETTINGS)
    assert gated.outcome == ("inconclusive", "command-failed") and "server.port" in gated.log
