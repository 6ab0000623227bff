"""A stand-in for promptfoo, pytest and any command: a real process, whose results come from the trial's agent.

It writes what the gate's plugins write. The plugins themselves are tested with the real tools.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from gate.runtime import process
from gate.simulator.agent import Simulator
from gate.simulator.server import Reply, Server
from tests.support.campaign.faults import CUSTOMER
from tests.support.world import AGENT, Front, World

PROMPT, SUITE = "agent/prompt.md", "evals/cases.json"
TROUBLES = ("crashes halfway", "ends with an error", "writes half a line", "hangs", "writes nothing")
_PASSED = {"pass": True, "fail": False}


@dataclass
class Runner(Simulator):
    lists_cases: bool = True
    outage: str = "judge error"
    ignores_choice: bool = False
    fails_alone: str | None = None
    """The name of a case that needs the others to have run."""
    troubles: dict = field(default_factory=dict)
    """By the run's number."""
    read_suite: Callable | None = None
    """Makes the cases from the text of SUITE, where a checkout has that file. The agent gets it after the prompt."""
    environments: list = field(default_factory=list)

    def __call__(self, request):
        asked = request.json
        threading.current_thread().name = f"process-{asked['process']}"
        variables = asked["environment"]
        self.environments.append(variables)
        chosen = None
        if "EVAL_GATE_CASES" in variables and not self.ignores_choice:
            chosen = json.loads(Path(variables["EVAL_GATE_CASES"]).read_text())
        text, cases = Path(asked["folder"], PROMPT).read_text(), self.agents[AGENT].cases
        if (suite := Path(asked["folder"], SUITE)).exists():
            text += f"\n{suite.read_text()}"
            cases = self.read_suite(suite.read_text())
        if self.lists_cases:
            listed = [self._listed(case) for case in cases if not chosen or case.id in chosen]
            _append(variables["EVAL_GATE_PLAN"], [{"cases": listed}])
        code = 0
        if chosen != []:
            code = self._run(text, chosen, variables["EVAL_GATE_RESULTS"])
        return Reply(200, {"code": code, "output": f"Asked {CUSTOMER} with {self.key}"})

    def _run(self, text, chosen, results):
        trouble = self.troubles.get(len(self.runs))
        run = self._begin(text, chosen)
        run.ended_well = not trouble
        if trouble == "writes nothing":
            return 0
        rows = [self._row(case) for case in run.cases if case.result != "lost" or not self.lists_cases]
        half = len(rows) // 2
        _append(results, rows[:half])
        if trouble == "crashes halfway":
            return 1
        self.sleep(9999 if trouble == "hangs" else run.end - run.began)
        _append(results, rows[half:])
        if trouble == "writes half a line":
            with Path(results).open("a") as file:
                file.write(f'{{"id": "{CUSTOMER}", "pas')
        return 2 if trouble == "ends with an error" else 0

    def _begin(self, text, chosen):
        if chosen is None:
            return self.begin(AGENT, instructions=text)
        wanted = list(chosen)

        def choose(cases):
            taken = [case for case in cases if case.id in wanted]
            for case in taken:
                wanted.remove(case.id)
            return [replace(case, result="fail") if case.name == self.fails_alone else case for case in taken]

        return self.begin(AGENT, choose, instructions=text, repeats=max(map(chosen.count, chosen)))

    def _listed(self, case):
        return {"id": case.id, "name": case.name, "fingerprint": hashlib.sha256(case.question.encode()).hexdigest()}

    def _row(self, case):
        words = {name: getattr(case, name) for name in ("id", "name", "question", "expected", "answer", "reason")}
        remark = self.outage if case.result == "outage" else None
        return words | {"passed": _PASSED.get(case.result), "remark": remark}


def _append(path, records):
    with Path(path).open("a") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)


class LocalWorld(World):
    """Its jobs use the native action, with the stand-in runner as `command`."""

    def __init__(self, folder, platform, **options):
        super().__init__(folder, platform, **options)
        self.variables = {"PATH": os.environ["PATH"], "MODEL_API_KEY": self.simulator.key}

        def start(*arguments, **named):
            return self.clock.watch(subprocess.Popen(*arguments, **named))

        watched = SimpleNamespace(Popen=start, DEVNULL=subprocess.DEVNULL)
        # Looking a hundred times in each virtual second would take most of a trial's time.
        self.enter_context(mock.patch.multiple(process, subprocess=watched, _POLL_SECONDS=0.5))

    def serve(self, platform, agents, tls=None):
        runner = Runner(agents, "sk-Kx9fT2mQ7vLp4Rz8Wc3Yb6Nd", self.now, self.sleep, lists_cases=platform != "command")
        front = Front(runner, self.now)
        return runner, front, self.enter_context(Server(front)).url

    def settings(self, inputs):
        script, address = Path(__file__).with_name("runner_command.py"), self.url.removeprefix("http://")
        command = shlex.join([sys.executable, "-I", "-S", str(script), address])
        return super().settings({"command": command, "agent_id": None, "base_url": None, "api_key": None, **inputs})

    def environment(self, inputs):
        variables = {name: value for name, value in super().environment({}).items() if not name.startswith("INPUT_")}
        given = self.settings({"github-token": self.github.token, **inputs})
        return variables | self.variables | {"EVAL_GATE_INPUTS": json.dumps(given)}

    def flags(self, command, inputs):
        return super().flags(command, inputs)[0], self.variables
