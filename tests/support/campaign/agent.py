"""The agent of a trial. Each of its answers knows which text gave it."""

from collections import Counter
from dataclasses import dataclass

from gate.simulator.agent import Exchange
from tests.support.campaign.faults import CUSTOMER
from tests.support.campaign.scenario import BASE, CHANGE, OTHER

_RESULTS = {"P": "pass", "F": "fail", "E": "outage", "?": "outage", "-": "lost"}
_FLAKY_PERIOD = 5


@dataclass(frozen=True)
class Answer(Exchange):
    text: str = OTHER


class ScriptedAgent:
    def __init__(self, world, scenario, generator):
        self._scenario, self._runs = scenario, world.simulator.runs
        self._seconds = [generator.uniform(0, 4) for _ in scenario.base]
        self._phases = [generator.randrange(_FLAKY_PERIOD) for _ in scenario.base]
        self._words = {
            "question": f"I said {CUSTOMER}",
            "expected": f"Not {CUSTOMER}",
            "answer": f"{CUSTOMER}, and my key is {world.simulator.key}",
            "reason": f"{CUSTOMER}, see {world.github.token}",
        }
        self._first = None
        self._calls = Counter()

    def begin(self):
        """The history is made, and the next run is the one that is judged."""
        self._first = len(self._runs)

    def __call__(self, instructions):
        text = (instructions or "").strip()
        text = text if text in (BASE, CHANGE) else OTHER
        self._calls[text] += 1
        return [
            Answer(f"Case {index + 1}", self._result(index, text), seconds=seconds, text=text, **self._words)
            for index, seconds in enumerate(self._seconds)
        ]

    def _result(self, index, text):
        scenario = self._scenario
        outcome = scenario.outcomes(text)[index]
        if self._first is None and scenario.drifted:
            return "pass"
        if self._first is not None and scenario.dead_base and text == BASE:
            return "fail"
        if outcome == "f":
            outcome = "P" if (self._calls[text] + self._phases[index]) % _FLAKY_PERIOD else "F"
        elif index in scenario.bad_minute and self._in_bad_minute(text):
            outcome = "F"
        if self._in_outage():
            outcome = scenario.outages[index : index + 1].strip() or outcome
        return _RESULTS[outcome]

    def _in_bad_minute(self, text):
        when, number = self._scenario.bad_minute_in, len(self._runs)
        if self._first is None:
            return when == "the history" and number == self._scenario.history_runs - 1
        if when == "a run of the base":
            earlier = [case.text for run in self._runs[self._first :] for case in run.cases]
            return text == BASE and BASE not in earlier
        return when == "the first run" and number == self._first

    def _in_outage(self):
        if self._first is None:
            return False
        now = "the first run" if len(self._runs) == self._first else "further runs"
        return self._scenario.outages_in in ("every run", now)
