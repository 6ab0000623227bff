"""One simulated pull request, decided by the gate's own code in the order of gate/commands/conclusion.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import groupby
from typing import NamedTuple

from gate.history.baseline import baseline_of
from gate.history.model import StoredRun, SuiteHistory
from gate.model.policy import Policy
from gate.model.reason import Verdict
from gate.model.run import Case, Outcome, Run, RunRequest
from gate.model.target import Capabilities, Revision
from gate.rules.classify import Classification
from gate.rules.evidence import Comparison, Evidence, Rerun
from gate.rules.judge import judge
from gate.rules.reruns import decided, next_reruns

DEFAULT_CONFIRM_RUNS = Policy().confirm_runs
MOST_REPEATS = 10

Agent = Callable[[int], bool]
"""Runs the case of this number once, and says whether it passed."""


@dataclass(frozen=True)
class Setup:
    chooses_cases: bool
    history: int
    confirm_runs: int = DEFAULT_CONFIRM_RUNS
    runs_base: bool = False


class PullRequest(NamedTuple):
    history: Sequence[str]  # Each case's marks on the base branch.
    base: Agent
    change: Agent

    @property
    def size(self) -> int:
        return len(self.history)


class Decision(NamedTuple):
    verdict: Verdict
    cost: float  # In suite-lengths, with the first run.
    rounds: int  # Waits for the platform, with the first run.
    named: bool = False  # Whether the report names a case as still under suspicion.


Rule = Callable[[Setup, PullRequest], Decision]


def this_gate(setup: Setup, pull: PullRequest) -> Decision:
    policy = Policy(min_pass_rate=Decimal(0), max_regressions=0, confirm_runs=setup.confirm_runs)
    capabilities = Capabilities(setup.chooses_cases, MOST_REPEATS if setup.chooses_cases else 1)
    comparison = Comparison(baseline=baseline_of(_past(setup, pull)), base=Revision() if setup.runs_base else None)
    evidence = Evidence(_run(setup, pull, RunRequest()), comparison, capabilities)
    judgement, waits = judge(evidence, policy), 1
    while orders := next_reruns(evidence, judgement, policy):
        done: list[Rerun] = []
        for turn in _turns(setup, orders):
            if done and decided(evidence, policy, done):
                break
            done += [Rerun(order, _run(setup, pull, order)) for order in turn]
            waits += 1
        evidence = evidence.after(done)
        judgement = judge(evidence, policy)
    assert evidence.spent <= setup.confirm_runs * pull.size, "the budget was exceeded"
    named = judgement.count(Classification.SUSPECT) > 0
    return Decision(judgement.verdict, 1 + evidence.spent / pull.size, waits, named)


def _turns(setup: Setup, orders: list[RunRequest]) -> list[list[RunRequest]]:
    """Whole runs are Chatvia's, whose staging agent holds one side's text at a time."""
    if setup.chooses_cases:
        return [orders]
    return [list(side) for _, side in groupby(orders, lambda order: order.of_base)]


def _past(setup: Setup, pull: PullRequest) -> SuiteHistory:
    if not setup.history:
        return SuiteHistory()
    return SuiteHistory(_entries(setup.history), {str(number): marks for number, marks in enumerate(pull.history)})


def _run(setup: Setup, pull: PullRequest, order: RunRequest) -> Run:
    agent = pull.base if order.of_base else pull.change
    numbers = map(int, order.keys) if setup.chooses_cases and order.keys else range(pull.size)
    cases = tuple(_case(number, agent(number)) for number in numbers for _ in range(order.repeats))
    return Run(len(cases), cases, finished=True)


@cache
def _entries(count: int) -> tuple[StoredRun, ...]:
    return tuple(StoredRun(f"run {number}", f"commit {number}") for number in range(count))


@cache
def _case(number: int, passed: bool) -> Case:
    return Case(str(number), str(number), Outcome.PASSED if passed else Outcome.FAILED)
