"""`eval-gate demo`: the real gate, over real HTTP, against a simulated Chatvia."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from gate.commands.run import GateStep
from gate.forge import surroundings
from gate.model.censor import Censor
from gate.model.reason import Reason
from gate.model.verdict import PASSED, UNDECIDED
from gate.report import markdown
from gate.rules import history_format
from gate.rules.history import Entry, Past
from gate.rules.marks import PASS
from gate.runtime import files
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings.resolve import resolve
from gate.simulator.agent import Agent
from gate.simulator.chatvia import Chatvia
from gate.simulator.server import Server
from gate.simulator.support_suite import support_suite

_AGENT = "a3f9c2e17b4d08"
_FLAKY = {"Boot sizing": "PFPPFPPPFP"}
_SCENES = (
    (
        "failing",
        "A change breaks three answers.",
        ("Refund window", "Hands over to a person", "Shipping to Canada"),
        Reason.BELOW_THRESHOLD,
    ),
    ("passing", "The answers are fixed.", (), Reason.THRESHOLD_MET),
    (
        "regression",
        "The rate is met, but a steady case broke. With max-regressions: 0 it is caught; the flaky case is not blamed.",
        ("Refund window", "Boot sizing"),
        Reason.REGRESSIONS,
    ),
)


async def demo(log: Log, signals: Signals) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-gate-demo-"))
    agent = Agent([], workers=4)
    simulator = Chatvia({_AGENT: agent})
    log.line("This demo is simulated: the gate is real, but the platform runs on this machine and nothing is billed.")
    with Server(simulator) as server:
        inputs = {"platform": "chatvia", "base-url": server.url, "agent-id": _AGENT, "api-key": simulator.key}
        inputs["name"] = "Simulated support agent"
        for number, (scene, story, failing, expected) in enumerate(_SCENES, 1):
            log.line()
            log.line(f"── {number} of {len(_SCENES)}. {story}")
            agent.cases = support_suite(*failing, seconds=0.15 if number == 1 else 0.08)
            if expected is Reason.REGRESSIONS:
                inputs |= _with_history(folder / "history.json", inputs["name"])
            settings = resolve(inputs, {}, in_actions=False)
            result = await GateStep(settings, surroundings.read({}, in_actions=False), log, Censor([]), signals).run()
            files.write(folder / f"{scene}.md", [markdown.render(result, markdown.COMMENT_BYTES)])
            if result.reason is not expected:
                return UNDECIDED
    log.line()
    log.line("The Markdown that a pull request would get:")
    for scene, *_ in _SCENES:
        log.line(f"  {folder / scene}.md")
    return PASSED


def _with_history(path: Path, name: str) -> Mapping[str, str]:
    cases = {case.name: _FLAKY.get(case.name, PASS * 10) for case in support_suite()}
    files.write(path, [history_format.dump({name: Past((Entry(None, None),) * 10, cases)})])
    return {"history-file": str(path), "max-regressions": "0"}
