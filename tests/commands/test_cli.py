"""`eval-gate` in a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gate import __version__
from gate.settings.declarations import all_settings
from tests.support.world import GUARDED_PYTHON, ROOT, cases

COMMAND = [*GUARDED_PYTHON, str(ROOT / "tests/support/command.py")]


def eval_gate(*arguments, **env):
    return subprocess.run([*COMMAND, *arguments], env=env, capture_output=True, text=True, timeout=60)


def test_run_writes_plain_lines_to_a_pipe(real):
    ran = real("PPF").cli("run", "--quarantine", "Case 1", "--quarantine=Case 2", "--fail-fast")
    assert ran.code == 1 and "0 of 1 passed" in ran.log and "3 of 3 cases done" in ran.log
    assert not re.search("^::|\x1b|\r", ran.log, re.MULTILINE)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_and_colour_unless_no_color(real, no_color):
    argv, env = real(cases("PP", seconds=0.1)).flags("run", {})
    reader, writer = pty.openpty()
    subprocess.run([*COMMAND, *argv], env={**env, "NO_COLOR": no_color}, stdout=writer, check=True, timeout=60)
    os.close(writer)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(reader, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert "█ 2/2" in shown.decode() and (b"\x1b[1;32m" in shown) == (not no_color)


@pytest.mark.slow
def test_help_and_version():
    assert eval_gate("--version").stdout == f"eval-gate {__version__}\n"
    flags = set(re.findall(r"^  --([\w-]+)", eval_gate("run", "--help").stdout, re.MULTILINE))
    assert flags == all_settings().keys() - {"api-key", "github-token"}
    bare = eval_gate()
    assert bare.returncode == 2 and "demo" in bare.stderr


def test_a_key_on_the_command_line_is_refused_and_not_repeated(virtual):
    ran = virtual().cli("run", "--api-key", "hunter22", "--min-pass-rat=5")
    assert ran.code == 2 and "hunter22" not in ran.log and "Did you mean --min-pass-rate?" in ran.log


def test_check_finds_wrong_settings_and_a_corrupt_history(virtual):
    world = virtual()
    assert world.cli("check", config=world.write("evals.yml", "limt: 3")).code == 2
    assert world.cli("check", history_file=world.write("h.json", "{")).code == 3


@pytest.mark.slow
def test_the_demo_excuses_a_flake_and_catches_an_edit_of_one_line(tmp_path):
    done = eval_gate("demo", TMPDIR=str(tmp_path))
    assert (done.returncode, done.stderr) == (0, "") and "simulated" in done.stdout.splitlines()[0]
    flake, regression, real = (
        Path(path).read_text() for path in re.findall(r"^  (\S+\.md)$", done.stdout, re.MULTILINE)
    )
    assert flake.startswith("### ✅") and "Boot sizing · flaky" in flake
    assert regression.startswith("### ❌ Simulated support agent: 1 regression; 18 of 20 passed")
    assert re.search(r"Before:.* \*\*30\*\* days.*\n- \*Now:.* \*\*14\*\* days", regression)
    assert real.startswith("### ❌ pytest: 1 regression; 6 of 8 passed") and re.search("boot sizing.* flaky", real)


def test_start_up_loads_no_more_than_it_needs():
    script = "import sys, gate.main, gate.platforms.hosted.chatvia; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split())
    assert not loaded & {"github", "requests", "gate.simulator", "gate.platforms.hosted.vapi"}
