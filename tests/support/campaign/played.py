"""What a trial left behind, and what the platform's own records say really happened."""

from dataclasses import dataclass

from gate.simulator.agent import SimulatedRun, Simulator
from tests.support.campaign.scenario import Scenario
from tests.support.world import Ran

FILE_SECRET = "whsec-file-6b90a4e3"
"""A header in `agent-file`."""


@dataclass
class Played:
    scenario: Scenario
    simulator: Simulator
    inputs: dict
    ran: Ran
    report: dict
    statuses: list
    written: str
    """Everything that the gate printed, posted or saved."""
    keys: tuple
    digest: str
    first: SimulatedRun | None
    """The run that was to be judged."""
    paid: list
    """The runs that the job started."""
    writes: list
    met_rival: bool
    histories: tuple
    """Before the job, and as the job left it."""

    @property
    def verdict(self):
        return self.report["verdict"]

    @property
    def reason(self):
        return self.report["reason"]

    @property
    def text(self):
        """The text that the verdict must be about. Without a file, that is whatever the first run met."""
        if self.scenario.of_files or not self.first or not self.first.cases:
            return self.scenario.text
        return self.first.cases[0].text

    @property
    def text_ran(self):
        if not self.first or self.met_rival:
            return False
        return all(case.text == self.text for case in self.first.cases)

    @property
    def size(self):
        """How many cases the verdict must cover."""
        size = len(self.scenario.base)
        return min(size, self.inputs.get("limit") or size)

    @property
    def has_criteria(self):
        return getattr(self.simulator, "has_metrics", True) and getattr(self.simulator, "has_expected", True)

    def graded(self, run, result):
        """The cases that truly had this result under the text."""
        return [case for case in run.cases if self.has_criteria and (case.text, case.result) == (self.text, result)]

    @property
    def broken(self):
        """How many cases always pass on the base and always fail under the text."""
        pairs = zip(self.scenario.base, self.scenario.marks(self.text), strict=True)
        return list(pairs)[: self.size].count(("P", "F"))
