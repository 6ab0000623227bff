"""What a trial left behind, and what the platform's own records say really happened."""

from dataclasses import dataclass

from gate.simulator.agent import SimulatedRun, Simulator
from tests.support.campaign.scenario import BASE, Scenario
from tests.support.world import Ran

FILE_SECRET = "whsec-file-6b90a4e3"
"""A header in `agent-file`."""
_AGENT_ERRORS = ("Agent run failed", "agent_returned_no_reply", "timeout", "error")


@dataclass
class Observed:
    scenario: Scenario
    simulator: Simulator
    inputs: dict
    ran: Ran
    report: dict
    statuses: list
    written: str
    """Everything that the gate printed, posted or saved."""
    given_to_command: str
    """The environments of a local platform's processes."""
    keys: tuple
    """The platform's, and then the forge's."""
    digest: str
    first: SimulatedRun | None
    """The run that was to be judged."""
    paid: list
    """The runs that the job started."""
    history_runs: list
    """The runs that made the history."""
    writes: list
    met_rival: bool
    history_branch: str
    """All its files, as the job left them."""
    histories: tuple
    """Before the job, and as the job left it."""

    @property
    def verdict(self):
        return self.report["verdict"]

    @property
    def reason(self):
        return self.report["reason"]

    @property
    def runs(self):
        return self.paid or ([self.first] if self.first else [])

    @property
    def text(self):
        """The text that the verdict must be about. Without a file, that is whatever the first run met."""
        if self.scenario.delivery != "deployed" or not self.first or not self.first.cases:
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

    def cases_that_ever(self, result):
        """How many had this result in some run of the text."""
        return len({case.name for run in self.runs for case in self.graded(run, result)})

    def on_change(self, index):
        return _results(self.runs, index, self.text)

    def on_base(self, index):
        """In fresh runs."""
        return _results(self.runs[1:], index, BASE)

    def in_history(self, index):
        return _results(self.history_runs, index, BASE)

    @property
    def broken(self):
        """The cases that the text truly broke."""
        pairs = list(zip(self.scenario.base, self.scenario.outcomes(self.text), strict=True))[: self.size]
        return {index for index, (before, after) in enumerate(pairs) if before in "Pf" and after in "FE"}

    @property
    def plainly_broken(self):
        """Without those for which the base's runs, by bad luck or an outage, gave a true excuse."""
        return {index for index in self.broken if not self._looks_weak_on_base(index)}

    def _looks_weak_on_base(self, index):
        history, fresh = self.in_history(index), self.on_base(index)
        if self.scenario.dead_base and self.cases_that_ever("pass"):
            fresh = []
        bad = fresh.count("fail")
        if "outage" in self.on_change(index) or "lost" in self.on_change(index):
            bad = len(fresh) - fresh.count("pass")
        return 5 * history.count("fail") > len(history) or bad >= max(1, fresh.count("pass"))

    @property
    def blameable(self):
        """Also the cases whose outage looks like the change's error: it lasts, and the base did not share it."""
        erring = set()
        for index in range(self.size):
            lasts = "outage" in self.on_change(index) and "pass" not in self.on_change(index)
            on_base = set(self.on_base(index))
            differs = "pass" in on_base or (not on_base and self._agent_errs(index))
            if lasts and differs and self.scenario.base[index] != "E":
                erring.add(index)
        return self.broken | erring

    def _agent_errs(self, index):
        """Whether the platform says that the agent was at fault, and not the judge or itself."""
        if self.scenario.platform == "mastra":
            return index % 2 == 0
        return getattr(self.simulator, "outage", "").startswith(_AGENT_ERRORS)


def _results(runs, index, text):
    return [case.result for run in runs for case in run.cases if (case.name, case.text) == (f"Case {index + 1}", text)]
