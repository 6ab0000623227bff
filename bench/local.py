"""What the gate adds to a local runner's own time: the same suite, run bare and under the gate."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.harness import table
from tests.real import install, runners
from tests.support.project import Project

PAIRS = 5
WAIT = 0.05
"""Seconds for which a case waits, in place of a model. The base is listed meanwhile."""
SUITE = """
    import time, pytest
    from agent import BROKEN

    @pytest.mark.parametrize("number", range({cases}))
    def test_answer(number, record_property):
        record_property("answer", "You can return it within 30 days. " * 6)
        time.sleep({seconds})
        assert number != BROKEN
"""
# Times each process from inside the command, so that the gate's share is what is left. No process overlaps another.
TIMED = 's=$(date +%s%N); {command}; echo $(($(date +%s%N) - s)) >> "$CALLS"'


def pytest_project(folder, cases, files=0, seconds=0):
    project = Project(folder, "pytest")
    filler = {f"src/{number // 50}/{number}.py": f"# {number}\n" * 500 for number in range(files)}
    project.commit(
        {"test_agent.py": SUITE.format(cases=cases, seconds=seconds), "agent.py": "BROKEN = None\n", **filler}
    )
    # As a clone has them.
    project.git("gc", "--quiet")
    return project, "pytest -q test_agent.py"


def promptfoo_project(folder, cases, seconds=0):
    project = Project(folder, "promptfoo", runners.promptfoo_environment(folder))
    tests = [{"vars": {"q": f"q{number}"}, "assert": [{"type": "contains", "value": "q"}]} for number in range(cases)]
    project.commit({"promptfooconfig.json": json.dumps({"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests})})
    return project, f"promptfoo eval --no-cache --no-table --no-progress-bar --delay {round(seconds * 1000)}"


def command_project(folder, cases):
    project = Project(folder, "command")
    rows = [json.dumps({"id": number, "passed": True, "answer": "30 days. " * 20}) for number in range(cases)]
    project.commit({"rows": "\n".join(rows)})
    return project, 'cp rows "${EVAL_GATE_RESULTS:-/dev/null}"'


def seconds_of(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def gate(project, command, exit_code):
    settings = {"command": command, "max_regressions": 0, "base_ref": "main", "json_report": None, "min_pass_rate": 90}
    process = project.spawn(**settings)
    log, _ = process.communicate()
    assert process.returncode == exit_code, log


def green(name, make, *sizes):
    """The plugin's work and the listing of the base count as the gate's."""
    with tempfile.TemporaryDirectory() as folder:
        project, command = make(Path(folder), *sizes)
        project.write({"prompt.md": "An edit."})

        def bare():
            subprocess.run(
                command, shell=True, cwd=project.root, env=project.environment, capture_output=True, check=True
            )

        bare()
        pairs = [(seconds_of(bare), seconds_of(lambda: gate(project, command, 0))) for _ in range(PAIRS)]
    return row(name, pairs)


def red(name, *sizes):
    """One case is broken, so it is repeated and the base is checked out."""
    with tempfile.TemporaryDirectory() as folder:
        project, command = pytest_project(Path(folder), *sizes)
        project.write({"agent.py": "BROKEN = 3\n"})
        pairs = []
        for _ in range(PAIRS):
            (project.folder / "calls").write_text("")
            whole = seconds_of(lambda: gate(project, TIMED.format(command=command), 1))
            pairs.append((sum(map(int, project.calls.elements())) / 1e9, whole))
        return row(f"{name} ({project.calls.total()} processes)", pairs)


def row(name, pairs):
    own, whole = (median(side) for side in zip(*pairs, strict=True))
    return [name, f"{own:.2f} s", f"{whole:.2f} s", f"{median(gated - bare for bare, gated in pairs):.2f} s"]


def rows():
    yield green("pytest, 100 cases", pytest_project, 100)
    yield green("pytest, 100 cases of 50 ms", pytest_project, 100, 0, WAIT)
    yield green("pytest, 10,000 cases", pytest_project, 10_000)
    yield green("command, 100 cases", command_project, 100)
    yield green("command, 10,000 cases", command_project, 10_000)
    if install.is_installed(install.node_home(), install.promptfoo_home()):
        yield green("promptfoo, 100 cases", promptfoo_project, 100)
        yield green("promptfoo, 100 cases of 50 ms", promptfoo_project, 100, WAIT)
    yield green("pytest, 100 cases of 50 ms, 20,000 files", pytest_project, 100, 20_000, WAIT)
    yield red("pytest, 100 cases, one broken", 100)
    yield red("pytest, 100 cases, one broken, 20,000 files", 100, 20_000)


def measure():
    table(["Suite", "The runner alone", "Under the gate", "Added"], rows())
