"""`eval-gate demo`: the real gate, first against a simulated Chatvia and then on a real repository with pytest."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from gate import stores
from gate.commands.context import Context
from gate.commands.run import run
from gate.forge.other_ci import OtherCi
from gate.history.format import dump_history
from gate.history.model import PASS, StoredRun, SuiteHistory
from gate.model.reason import PASSED, UNDECIDED, Reason
from gate.model.target import CiContext
from gate.model.text import Redactor
from gate.report import markdown
from gate.report.result import Result
from gate.runtime import files
from gate.runtime.log import Log
from gate.runtime.network import Network
from gate.runtime.signals import Signals
from gate.settings.resolve import resolve
from gate.simulator import shop
from gate.simulator.agent import Agent
from gate.simulator.chatvia import Chatvia
from gate.simulator.server import Server
from gate.simulator.support_suite import PROMPT, prompted_suite, support_suite

_LIVE, _STAGING = "a3f9c2e17b4d08", "b71e04c9d2a653"
_FLAKY = {"Boot sizing": "PFPPFPPPFP"}
_PROMPT_FILE, _BASE_FILE, _HISTORY_FILE = "prompt.md", "base-prompt.md", "history.json"
_NAME = "Simulated support agent"


@dataclass(frozen=True)
class _Scene:
    name: str
    story: str
    prompt: str
    expected: Reason


_SCENES = (
    _Scene(
        "flake",
        "A pull request rewords the prompt, and a flaky case happens to fail. It is excused.",
        PROMPT + "Be brief.\n",
        Reason.THRESHOLD_MET,
    ),
    _Scene(
        "regression",
        "A pull request changes one line, from 30 days to 14. The pass rate is met, but the break is caught.",
        PROMPT.replace("30 days", "14 days"),
        Reason.REGRESSIONS,
    ),
)


_LAST_STORY = (
    "The real thing: a git repository, pytest, and no history. One line is edited, from 30 days to 14, and a flaky "
    "test happens to fail too. The flake is excused, and the edit is caught."
)


async def demo(environ: Mapping[str, str], log: Log, signals: Signals) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-gate-demo-"))
    log.line("The gate in this demo is real. The agents and the hosted platform are simulated, so nothing is billed.")
    results: dict[str, Result] = {}
    count = len(_SCENES) + 1
    with chdir(folder):
        files.write(Path(_BASE_FILE), [PROMPT])
        files.write(Path(_HISTORY_FILE), [dump_history((_history(),))])
        for number, scene in enumerate(_SCENES, 1):
            log.line()
            log.line(f"── {number} of {count}. {scene.story}")
            results[scene.name] = await _play(scene, log, signals)
            if results[scene.name].reason is not scene.expected:
                return UNDECIDED
    log.line()
    log.line(f"── {count} of {count}. {_LAST_STORY}")
    if find_spec("pytest") and shutil.which("git", path=environ.get("PATH")) and os.name != "nt":
        results["pytest"] = await _play_with_pytest(folder, environ, log, signals)
        if results["pytest"].reason is not Reason.REGRESSIONS:
            return UNDECIDED
    else:
        log.line("This part was not run. It needs git, and pytest in the gate's own Python, on Linux or macOS.")
    log.line()
    log.line("The Markdown that each pull request would get:")
    for name, result in results.items():
        files.write(folder / f"{name}.md", [markdown.render(result, markdown.COMMENT_BYTES)])
        log.line(f"  {folder / name}.md")
    return PASSED


async def _play_with_pytest(folder: Path, environ: Mapping[str, str], log: Log, signals: Signals) -> Result:
    # The user's own settings for git and pytest have no part in this repository.
    environment = {
        "PATH": environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        shop.COUNTS: str(folder),
    }
    inputs = {
        "platform": "pytest",
        "command": f"{shlex.quote(sys.executable)} -m pytest",
        "base-ref": "main",
        "min-pass-rate": "70",
        "max-regressions": "0",
    }
    _make_shop(folder / "shop", environment)
    with chdir(folder / "shop"):
        return await _gate(inputs, environment, log, signals)


def _make_shop(folder: Path, environment: Mapping[str, str]) -> None:
    """A repository with one commit, and an edit that is not yet committed."""
    for name, content in shop.FILES.items():
        files.write(folder / name, [content])
    git = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.com"]
    for arguments in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message=Add the agent"]):
        subprocess.run([*git, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    files.write(folder / "agent.py", [shop.FILES["agent.py"].replace(*shop.BREAKING_EDIT)])


async def _play(scene: _Scene, log: Log, signals: Signals) -> Result:
    files.write(Path(_PROMPT_FILE), [scene.prompt])
    staging = Agent([], workers=10, name="Support (staging)", behaviour=prompted_suite(seconds=0.1))
    simulator = Chatvia({_LIVE: Agent([], instructions=PROMPT), _STAGING: staging})
    with Server(simulator) as server:
        inputs = {
            "name": _NAME,
            "platform": "chatvia",
            "base-url": server.url,
            "api-key": simulator.key,
            "agent-id": _LIVE,
            "staging-agent-id": _STAGING,
            "instructions-file": _PROMPT_FILE,
            "base-file": _BASE_FILE,
            "history-file": _HISTORY_FILE,
            "min-pass-rate": "80",
            "max-regressions": "0",
        }
        return await _gate(inputs, {}, log, signals)


async def _gate(inputs: Mapping[str, str], environment: Mapping[str, str], log: Log, signals: Signals) -> Result:
    settings, redactor = resolve(inputs, {}, in_actions=False), Redactor([])
    forge = OtherCi(CiContext(in_change=True, private=True), environment, settings.step.base_ref)
    store = stores.choose(settings, forge, redactor, log)
    return await run(Context(settings, forge, store, Network.of({}), log, environment), redactor, signals)


def _history() -> SuiteHistory:
    cases = {case.name: _FLAKY.get(case.name, PASS * 10) for case in support_suite()}
    return SuiteHistory((StoredRun(None, None),) * 10, cases, _NAME)
