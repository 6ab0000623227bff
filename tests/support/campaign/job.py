"""Sets a scenario up in a world, runs the gate, and gathers what it left."""

import hashlib
import json
import random

from gate.simulator.agent import Agent
from tests.support import vapi
from tests.support.campaign import faults, quirks, runner
from tests.support.campaign.agent import ScriptedAgent
from tests.support.campaign.observed import FILE_SECRET, Observed
from tests.support.campaign.quirks import STAGING
from tests.support.campaign.scenario import BASE, OTHER
from tests.support.repository import HISTORY, HISTORY_BRANCH, GitRepository, Repository
from tests.support.world import AGENT

_PROMPT, _CONFIGURATION, _BASE_FILE, _REPORT = "prompt.md", "agent.json", "base.txt", "r.json"
_PUBLIC_CI = {"CI": "true", "CIRCLECI": "true", "CIRCLE_PULL_REQUEST": "https://forge.example/pull/7"}
_PRIVATE_CI = {"CI": "true", "CI_MERGE_REQUEST_IID": "7", "CI_PROJECT_VISIBILITY": "private"}


class TrialJob:
    def __init__(self, world, scenario):
        self._world, self._scenario, self._simulator = world, scenario, world.simulator
        self._generator = random.Random(f"stage {scenario.seed}")
        self._agent = ScriptedAgent(world, scenario, self._generator)
        self._repository = GitRepository(world) if scenario.is_local else Repository(world)
        self._repository.inputs, self._repository.private = self._subject(), scenario.private

    def play(self):
        world, scenario, simulator = self._world, self._scenario, self._simulator
        self._make_agents()
        old_history = self._make_base()
        history_runs = list(simulator.runs)
        self._agent.begin()
        earlier = self._make_earlier_run()
        self._deploy(BASE if scenario.chooses_text or scenario.stale else scenario.text)
        inputs = self._inputs() | {"run_id": earlier and earlier.id} | self._add_trouble()
        runs, statuses, writes = len(simulator.runs), len(world.github.statuses), len(simulator.writes)
        had_rival = getattr(simulator, "rival", None)
        ran, history = self._in_another_ci(inputs, old_history) if scenario.place == "another CI" else self._job(inputs)
        for name in (_PROMPT, _CONFIGURATION, _BASE_FILE):
            (world.workspace / name).unlink(missing_ok=True)
        paid = [run for run in simulator.runs[runs:] if run not in getattr(simulator, "auto_runs", ())]
        return Observed(
            scenario,
            simulator,
            inputs,
            ran,
            report=json.loads(world.read(_REPORT)),
            statuses=[status["state"] for status in world.github.statuses[statuses:]],
            written=world.everything_written(ran) + (history or ""),
            given_to_command=json.dumps(getattr(simulator, "environments", [])),
            keys=(simulator.key,) if scenario.place == "another CI" else (simulator.key, world.github.token),
            digest=hashlib.sha256("".join(self._files(scenario.text).values()).encode()).hexdigest(),
            first=earlier or next(iter(paid), None),
            paid=paid,
            history_runs=history_runs,
            writes=simulator.writes[writes:],
            met_rival=bool(had_rival and paid),
            history_branch="".join(self._repository.history_branch.values()),
            histories=(old_history, history),
        )

    def _make_agents(self):
        agents = self._simulator.agents
        if self._scenario.delivery == "staged":
            agents[STAGING] = Agent([], instructions=OTHER, name="Support staging")
        for agent in agents.values():
            agent.cases, agent.behaviour = self._agent(BASE), self._agent
            agent.workers = self._generator.choice([1, 4])
        self._deploy(BASE)

    def _deploy(self, text):
        """With a pause on each side, as between two jobs."""
        self._world.clock.elapsed += 100
        if self._world.agent.instructions != text:
            if hasattr(self._simulator, "edit"):
                self._simulator.edit(AGENT, text)
            elif hasattr(self._simulator, "publish"):
                self._simulator.publish(self._world.agent, text)
            else:
                self._world.agent.instructions = text
        self._world.clock.elapsed += 100

    def _make_base(self):
        """Returns its history."""
        scenario, github = self._scenario, self._world.github
        files, history = self._files(BASE), None
        if scenario.history_runs:
            keeping = self._store() | {"baseline_runs": scenario.history_runs}
            history = self._history(self._repository.push(files, min_pass_rate=0, timeout=3600, **keeping))
        github.commit(dict.fromkeys(files) if scenario.new_file else files, branch="main")
        return history

    def _make_earlier_run(self):
        text = self._scenario.earlier_run
        if not text:
            return None
        self._deploy(BASE if self._scenario.chooses_text else text)
        self._write(self._files(text))
        self._world.cli(**self._subject())
        return self._simulator.runs[-1]

    def _add_trouble(self):
        world, scenario, generator = self._world, self._scenario, self._generator
        inputs = quirks.add(world, scenario, generator) if scenario.quirks else {}
        if scenario.is_local:
            for _ in range(scenario.faults):
                number = len(self._simulator.runs) + generator.choice([0, 1, 1, 2, 2, 3])
                self._simulator.troubles[number] = generator.choice(runner.TROUBLES)
        else:
            faults.add_platform_faults(world, generator, scenario.faults)
        if scenario.forge_fault:
            faults.add_forge_fault(world, generator)
        return inputs

    def _job(self, inputs):
        scenario = self._scenario
        start = self._repository.push if scenario.place == "push" else self._repository.pull_request
        files = self._files(scenario.text) | {scenario.touched: "New."}
        job = start(files, status_context="evals", **inputs)
        return job.ran, self._history(job)

    def _store(self):
        if self._scenario.history_branch:
            return {"history_branch": HISTORY_BRANCH}
        return {"history_file": HISTORY} if self._scenario.keeps_history else {}

    def _history(self, job):
        return job.history or self._repository.history_branch.get("history.json")

    def _in_another_ci(self, inputs, history):
        world, scenario = self._world, self._scenario
        if scenario.is_local:
            self._repository.check_out(world.github.commit(self._files(scenario.text), branch="change"))
            inputs["base_ref"] = "main" if scenario.can_run_base else None
        self._write(self._files(scenario.text) | ({HISTORY: history} if history else {}))
        if scenario.can_run_base and not scenario.is_local:
            inputs["base_file"] = world.write(_BASE_FILE, self._base_file())
        ran = world.cli(env=_PRIVATE_CI if scenario.private else _PUBLIC_CI, **self._subject(), **inputs)
        return ran, world.read(HISTORY) if (world.workspace / HISTORY).exists() else None

    def _write(self, files):
        for name, content in files.items():
            self._world.write(name, content)

    def _subject(self):
        files = self._files(BASE)
        return {
            "instructions_file": _PROMPT if _PROMPT in files else None,
            "agent_file": _CONFIGURATION if _CONFIGURATION in files else None,
            "staging_agent_id": STAGING if self._scenario.delivery == "staged" else None,
        }

    def _inputs(self):
        scenario = self._scenario
        compares = scenario.max_regressions is not None
        return {
            "min_pass_rate": scenario.threshold,
            "max_regressions": scenario.max_regressions,
            "confirm_runs": scenario.confirm_runs if compares else None,
            "baseline_runs": scenario.baseline_runs,
            **self._store(),
            "paths": "agent/**" if scenario.paths else None,
            "fail_fast": "true" if scenario.fail_fast else None,
            "timeout": scenario.timeout,
            "json_report": _REPORT,
            "junit_report": "r.xml",
        }

    def _files(self, text):
        """In the order in which they are hashed."""
        delivery = self._scenario.delivery
        if delivery == "checkout":
            return {runner.PROMPT: f"{text}\n"}
        if delivery == "agent-file":
            return {_CONFIGURATION: self._configuration(text)}
        if delivery == "both files":
            return {_CONFIGURATION: self._configuration("Replaced by the other file."), _PROMPT: f"{text}\n"}
        return {} if delivery == "deployed" else {_PROMPT: f"{text}\n"}

    def _base_file(self):
        return self._configuration(BASE) if _CONFIGURATION in self._files(BASE) else f"{BASE}\n"

    def _configuration(self, text):
        if self._scenario.platform == "elevenlabs":
            llm = {"url": "https://llm.example/v1", "request_headers": {"X-Other-Key": FILE_SECRET}}
            return json.dumps({"conversation_config": {"agent": {"prompt": {"prompt": text, "custom_llm": llm}}}})
        model = {"provider": "openai", "model": "gpt-4o", "messages": [{"role": "system", "content": text}]}
        server = {"url": "https://hooks.example/vapi", "headers": {"X-Key": FILE_SECRET}}
        return json.dumps({"firstMessage": "Hello", "model": {**model, "toolIds": [vapi.TOOL]}, "server": server})
