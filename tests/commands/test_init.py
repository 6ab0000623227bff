"""`eval-gate init`. The examples are its output too, and tests/test_examples.py runs those."""

import asyncio
import json
import os
import pty
import select
import signal
import subprocess

import pytest
import yaml

import gate
from tests.support.world import AGENT, GUARDED_PYTHON, ROOT, cases
from tools.examples import SAMPLES, example, make_repository

WORKFLOW = ".github/workflows/evals.yml"
PROMPTFOO, PYTEST = SAMPLES["promptfoo"][0], SAMPLES["pytest"][0]


@pytest.fixture
def world(real):
    return real()


def run_init(world, files, *flags, env=()):
    make_repository(world.workspace, files)
    return world.in_process(["init", *flags], dict(env), asyncio.new_event_loop)


def written(world, path=WORKFLOW):
    return yaml.load(world.read(path), yaml.BaseLoader)


def steps(world):
    return written(world)["jobs"]["evals"]["steps"]


@pytest.mark.parametrize("platform", ["promptfoo", "pytest"])
def test_a_workflow_that_needs_no_account_is_short(platform):
    assert len(example(platform).splitlines()) <= 25


@pytest.mark.parametrize(
    ("files", "install", "command"),
    [
        (PROMPTFOO, "npm ci", None),
        ({"promptfooconfig.yaml": ""}, "npm install --global promptfoo", None),
        (
            {"package.json": '{"promptfoo": ""}', "pnpm-lock.yaml": "", "my evals/promptfooconfig.yml": ""},
            "corepack enable && pnpm install --frozen-lockfile",
            "npx --no-install promptfoo eval --config 'my evals/promptfooconfig.yml'",
        ),
        (
            {"uv.lock": "", "tests/test_unit.py": "", "tests/evals/refunds/test_a.py": ""},
            "pip install uv && uv sync --locked",
            "uv run python -m pytest tests/evals",
        ),
        (
            {"pyproject.toml": "[project]", "tests/agent_test.py": ""},
            "python -m venv .venv && .venv/bin/pip install -e . pytest",
            ".venv/bin/python -m pytest",
        ),
        (
            {"pyproject.toml": "project.optional-dependencies.test = []\ndependency-groups.dev = []", "test_a.py": ""},
            "python -m venv .venv && .venv/bin/pip install -e '.[test]' --group dev pytest",
            ".venv/bin/python -m pytest",
        ),
    ],
)
def test_the_install_and_the_command_follow_from_the_files(world, files, install, command):
    assert run_init(world, files).code == 0
    *_, installing, gating = steps(world)
    assert (installing["run"], gating["with"].get("command")) == (install, command)
    assert "/native@" in gating["uses"]


@pytest.mark.parametrize(
    ("files", "typed", "command"),
    [
        ({"requirements.txt": ""}, "python evals.py", ".venv/bin/python evals.py"),
        ({"pyproject.toml": "", "poetry.lock": ""}, "pytest evals", "poetry run pytest evals"),
        ({"requirements.txt": ""}, "make evals", "make evals"),
    ],
)
def test_a_typed_command_runs_in_the_environment_that_is_installed(world, files, typed, command):
    run_init(world, files, "--platform=command", f"--command={typed}")
    assert steps(world)[-1]["with"]["command"] == command


def test_it_ends_with_what_is_left_to_do_and_the_cost(world):
    log = run_init(world, PROMPTFOO | PYTEST).log
    assert "For pytest, which is here too, pass --platform" in log
    assert "Store OPENAI_API_KEY" in log and "Require the status check `evals`" in log
    assert "at most 8 more runs of the suite" in log


def test_elevenlabs_files_name_the_agent_and_its_configuration(world):
    agents = {"agents": [{"id": "agent_1", "config": "agent_configs/support.json"}]}
    configuration = {"conversation_config": {"agent": {"prompt": {"prompt": "Be kind."}}}}
    files = {"agents.json": "\ufeff" + json.dumps(agents), "agent_configs/support.json": json.dumps(configuration)}
    assert "Store ELEVENLABS_API_KEY" in run_init(world, files).log
    inputs = steps(world)[-1]["with"]
    assert (inputs["agent-id"], inputs["agent-file"]) == ("agent_1", "agent_configs/support.json")
    assert inputs["paths"] == "agent_configs/**" and "history-branch" not in inputs


def test_flags_win_and_stay_text(world):
    flags = ["--platform=Retell", "--agent-id=12e4", "--critical=a: b", "--critical=0189", "--min-pass-rate=92.5"]
    assert run_init(world, {}, *flags, "--status-context=evals").code == 0
    workflow = yaml.safe_load(world.read(WORKFLOW))
    inputs = workflow["jobs"]["evals"]["steps"][-1]["with"]
    assert (inputs["agent-id"], inputs["critical"], inputs["min-pass-rate"]) == ("12e4", "a: b\n0189", "92.5")
    assert "'12e4'" in world.read(WORKFLOW)
    assert workflow["permissions"] == {"contents": "write", "pull-requests": "write", "statuses": "write"}


@pytest.mark.slow
def test_the_threshold_is_one_that_the_agent_clears_and_costs_no_run(world):
    for outcomes in ("P" * 13 + "F" * 7, "P" * 12 + "F" * 8):
        world.agent.cases = cases(outcomes)
        world.action()
    flags = ["--platform=chatvia", f"--base-url={world.url}", f"--agent-id={AGENT}"]
    ran = run_init(world, {}, *flags, env={"CHATVIA_API_KEY": world.simulator.key})
    assert (steps(world)[-1]["with"]["min-pass-rate"], world.starts) == ("50", 2)
    assert "last 2 runs passed 60%" in ran.log and world.simulator.key not in world.read(WORKFLOW)


def test_a_wrong_key_is_said_and_stops_nothing(world):
    flags = ["--platform=chatvia", f"--base-url={world.url}", f"--agent-id={AGENT}"]
    ran = run_init(world, {}, *flags, env={"CHATVIA_API_KEY": "wrong-key"})
    assert ran.code == 0 and "does not accept the key" in ran.log


def test_the_history_is_kept_by_the_repositorys_own_default_branch(world):
    make_repository(world.workspace, {})
    subprocess.run(["git", "-C", world.workspace, "checkout", "--quiet", "-b", "trunk"], check=True)
    world.in_process(["init", "--platform=retell", "--agent-id=a"], {}, asyncio.new_event_loop)
    assert written(world)["on"]["push"] == {"branches": ["trunk"]}


def test_giteas_folder_is_used_where_it_would_hide_githubs(world):
    assert run_init(world, PYTEST | {".gitea/workflows/ci.yml": ""}).code == 0
    assert written(world, ".gitea/workflows/evals.yml") and not (world.workspace / ".github").exists()


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        ({}, [], "Pass --platform"),
        ({}, ["--platform=chatvia"], "agent-id: it is required"),
        ({}, ["--platform=chatvai"], "Did you mean 'chatvia'"),
        (PYTEST, ["--history-file=h.json"], "Use history-branch"),
        (PYTEST, ["--min-pass-rate=0.9"], "ambiguous"),
        (PYTEST, ["--treshold=90"], "is not a flag"),
        (PYTEST | {"pyproject.toml": "["}, [], "pyproject.toml is not valid"),
        (PYTEST | {".github": ""}, [], "which is a file"),
    ],
)
def test_nothing_is_written_if_something_is_wrong(world, files, flags, said):
    ran = run_init(world, files, *flags)
    assert ran.code == 2 and said in ran.log and "no key" not in ran.log
    assert not (world.workspace / ".github").is_dir()


def test_it_overwrites_nothing(world):
    assert run_init(world, PYTEST | {WORKFLOW: "mine"}).code == 2
    assert world.read(WORKFLOW) == "mine"


def test_it_needs_the_top_of_a_repository(world):
    make_repository(world.folder, {})
    ran = world.in_process(["init", "--platform=pytest"], {}, asyncio.new_event_loop)
    assert ran.code == 2 and "top folder" in ran.log


@pytest.mark.parametrize(
    ("url", "uses"),
    [
        ("https://github.com/acme/gate.git", "acme/gate/native@v1"),
        ("ssh://git@github.com/acme/gate", "acme/gate/native@v1"),
        ("http://me:hunter2@git.example:3000/acme/gate", "http://git.example:3000/acme/gate/native@v1"),
        ("https://git.example/not/a/repository", "OWNER/agent-eval-gate/native@main"),
    ],
)
def test_the_action_is_the_repository_that_pip_installed_from(world, monkeypatch, url, uses):
    record = world.folder / "agent_eval_gate-1.0.0.dist-info/direct_url.json"
    record.parent.mkdir()
    record.write_text(json.dumps({"url": url, "vcs_info": {"requested_revision": "v1"}}))
    monkeypatch.setattr(gate, "__file__", str(world.folder / "gate/__init__.py"))
    log = run_init(world, PYTEST).log
    assert steps(world)[-1]["uses"] == uses
    assert ("replace OWNER" in log) == uses.startswith("OWNER")


def test_a_clone_names_its_origin(world, monkeypatch):
    make_repository(clone := world.folder / "clone", {})
    subprocess.run(["git", "-C", clone, "remote", "add", "origin", "git@github.com:acme/gate.git"], check=True)
    monkeypatch.setattr(gate, "__file__", str(clone / "gate/__init__.py"))
    run_init(world, PYTEST)
    assert steps(world)[-1]["uses"] == "acme/gate/native@main"


@pytest.fixture
def in_terminal(world):
    make_repository(world.workspace, {"prompt.md": "Be kind."})
    keyboard, terminal = pty.openpty()
    command = [*GUARDED_PYTHON, ROOT / "tests/support/command.py", "init"]
    environment = {"PATH": os.environ["PATH"]}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, cwd=world.workspace, env=environment, **streams) as process:
        yield process, keyboard
        process.kill()
    os.close(keyboard)
    os.close(terminal)


def test_in_a_terminal_it_asks_for_what_is_missing(world, in_terminal):
    process, keyboard = in_terminal
    os.write(keyboard, b"Chatvia\nhttps://chat.example.com\n a3f9 \nb71e\n\n")
    assert process.wait(60) == 0
    job = written(world)["jobs"]["evals"]
    inputs = job["steps"][-1]["with"]
    assert (inputs["agent-id"], inputs["staging-agent-id"], inputs["instructions-file"]) == (
        "a3f9",
        "b71e",
        "prompt.md",
    )
    assert job["concurrency"]["queue"] == "max"


def test_ctrl_c_at_a_question_ends_it(world, in_terminal):
    process, keyboard = in_terminal
    assert select.select([keyboard], [], [], 60)[0] and os.read(keyboard, 100).startswith(b"The platform")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT and not (world.workspace / ".github").exists()
