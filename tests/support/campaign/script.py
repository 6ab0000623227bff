"""The agent of a trial. Each of its answers knows which text gave it."""

from dataclasses import dataclass

from gate.simulator.agent import Exchange
from tests.support.campaign.faults import CUSTOMER
from tests.support.campaign.scenario import BASE, CHANGE, OTHER

_RESULTS = {"P": "pass", "F": "fail", "?": "outage", "-": "lost"}


@dataclass(frozen=True)
class Answer(Exchange):
    text: str = OTHER


class Script:
    def __init__(self, world, scenario, generator):
        self._scenario, self._runs = scenario, world.simulator.runs
        self._seconds = [generator.uniform(0, 4) for _ in scenario.base]
        self._words = {
            "question": f"I said {CUSTOMER}",
            "expected": f"Not {CUSTOMER}",
            "answer": f"{CUSTOMER}, and my key is {world.simulator.key}",
            "reason": f"{CUSTOMER}, see {world.github.token}",
        }
        self._first = None

    def begin(self):
        """The history is made, and the next run is the one that is judged."""
        self._first = len(self._runs)

    def __call__(self, instructions):
        text = (instructions or "").strip()
        text = text if text in (BASE, CHANGE) else OTHER
        return [
            Answer(f"Case {index + 1}", _RESULTS[mark], seconds=self._seconds[index], text=text, **self._words)
            for index, mark in enumerate(self._marks(text))
        ]

    def _marks(self, text):
        scenario = self._scenario
        marks = list(scenario.marks(text))
        if self._first is None:
            return ["P"] * len(marks) if scenario.drifted else marks
        is_first = len(self._runs) == self._first
        if is_first and scenario.blip is not None:
            marks[scenario.blip] = "F"
        if scenario.outages_in in ("every run", "the first run" if is_first else "further runs"):
            for index, outage in enumerate(scenario.outages):
                marks[index] = outage.strip() or marks[index]
        return marks
