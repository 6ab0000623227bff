"""`eval-gate demo`: the real gate, over real HTTP, against a simulated Chatvia."""

import tempfile
from contextlib import chdir
from dataclasses import dataclass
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


async def demo(log: Log, signals: Signals) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-gate-demo-"))
    log.line("This demo is simulated: the gate is real, but the platform runs on this machine and nothing is billed.")
    with chdir(folder):
        files.write(Path(_BASE_FILE), [PROMPT])
        files.write(Path(_HISTORY_FILE), [dump_history((_history(),))])
        for number, scene in enumerate(_SCENES, 1):
            log.line()
            log.line(f"── {number} of {len(_SCENES)}. {scene.story}")
            result = await _play(scene, log, signals)
            files.write(Path(f"{scene.name}.md"), [markdown.render(result, markdown.COMMENT_BYTES)])
            if result.reason is not scene.expected:
                return UNDECIDED
    log.line()
    log.line("The Markdown that each pull request would get:")
    for scene in _SCENES:
        log.line(f"  {folder / scene.name}.md")
    return PASSED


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
        settings, redactor = resolve(inputs, {}, in_actions=False), Redactor([])
        forge = OtherCi(CiContext(in_change=True, private=True))
        context = Context(settings, forge, stores.choose(settings, forge, redactor, log), Network.of({}), log)
        return await run(context, redactor, signals)


def _history() -> SuiteHistory:
    cases = {case.name: _FLAKY.get(case.name, PASS * 10) for case in support_suite()}
    return SuiteHistory((StoredRun(None, None),) * 10, cases, _NAME)
