"""Checks through the gate's own loop, on a platform whose results are written out."""

from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal

from bench.checks import MemoryPlatform, Setup, check, comparison_of, history_of
from gate.history.model import SuiteHistory
from gate.model.policy import Policy
from gate.model.reason import Verdict
from gate.model.target import CiContext
from gate.rules.judge import Judgement

STEADY = "P" * 10
CHOSEN, WHOLE = Setup(chooses_cases=True, history=0), Setup(chooses_cases=False, history=0)
BESIDE_BASE, STAGING = replace(CHOSEN, runs_base=True), replace(WHOLE, runs_base=True)
LOCAL = replace(BESIDE_BASE, local=True)


@dataclass
class Checked:
    judgement: Judgement
    platform: MemoryPlatform
    new_runs: SuiteHistory | None

    @property
    def reason(self):
        return self.judgement.reason.code

    @property
    def green(self):
        return self.judgement.verdict is Verdict.PASS

    @property
    def first(self):
        """The first case's classification."""
        return self.judgement.cases[0].classification

    @property
    def remedy(self):
        return self.judgement.findings[0].remedy

    @property
    def cost(self):
        return self.platform.cases_run / self.platform.size

    @property
    def ran_base(self):
        return any(request.of_base for request in self.platform.requests)


def checked(setup, change, history=None, base=(), *, size=20, ci=None, known=None, platform=MemoryPlatform, **policy):
    """`change`, `history` and `base` give the first cases, and the others always pass.

    A case is a string of outcomes whose last one repeats, or a function of the request.
    `known` holds further fields of the comparison.
    """
    runs = Counter()

    def outcome(number, request):
        scripts = base if request.of_base else change
        script = scripts[number] if number < len(scripts) else "P"
        if callable(script):
            return script(request)
        runs[number, request.of_base] += 1
        return script[min(runs[number, request.of_base], len(script)) - 1]

    if not isinstance(history, SuiteHistory):
        rest = "P" * max(map(len, history or [""]))
        history = history_of([*history, *[rest] * (size - len(history))] if history else [])
    memory = platform(setup.capabilities, size, outcome)
    comparison = replace(comparison_of(history, runs_base=setup.runs_base, ci=ci), **known or {})
    policy = {"max_regressions": 0, "confirm_runs": setup.confirm_runs, **policy}
    policy["min_pass_rate"] = Decimal(policy.get("min_pass_rate", 0))
    result, new_runs = check(memory, comparison, Policy(**policy))
    return Checked(result.judgement, memory, new_runs)


class Main:
    """A base branch, whose checks add to its history."""

    def __init__(self, setup, size=20, runs=10):
        self.setup, self.size, self.history, self._pushes = setup, size, SuiteHistory(), 0
        self.push([], baseline_runs=runs)

    def push(self, change, commit=None, **policy):
        self._pushes += 1
        ci = CiContext(commit or f"commit {self._pushes}", on_base=True)
        done = checked(replace(self.setup, runs_base=False), change, self.history, size=self.size, ci=ci, **policy)
        self.history = self.history.merge(done.new_runs)
        return done

    def pull_request(self, change, base=(), **policy):
        return checked(self.setup, change, self.history, base, size=self.size, **policy)
