"""One pull request, checked by the gate's own loop on a platform that lives in memory."""

import asyncio
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

from gate.commands.context import Context
from gate.commands.suite import check_suite
from gate.history.baseline import baseline_of
from gate.history.model import ABSENT, AGENT_ERROR, FAIL, PASS, UNGRADED, StoredRun, SuiteHistory
from gate.model.policy import Policy
from gate.model.reason import Verdict
from gate.model.run import Case, Outcome, Run, RunRequest
from gate.model.target import Capabilities, CiContext, Revision
from gate.model.text import Redactor
from gate.report.result import SuiteResult
from gate.rules.evidence import Comparison
from gate.runtime.log import Log
from gate.settings.declarations import Step, Suite

DEFAULT_CONFIRM_RUNS = Policy().confirm_runs
_OUTCOMES = {PASS: Outcome.PASSED, FAIL: Outcome.FAILED, UNGRADED: Outcome.UNGRADED, AGENT_ERROR: Outcome.UNGRADED}

Agent = Callable[[int], bool]
"""Runs the case of this number once, and says whether it passed."""


@dataclass(frozen=True)
class Setup:
    chooses_cases: bool
    history: int
    confirm_runs: int = DEFAULT_CONFIRM_RUNS
    runs_base: bool = False
    local: bool = False
    """As on promptfoo and pytest, where cases live in the repository and may depend on each other."""

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            self.chooses_cases,
            most_repeats=20 if self.chooses_cases else 1,
            takes_turns=self.local or not self.chooses_cases,
            built_from_commit=True,
            runs_checkout=self.local,
            cases_in_repository=self.local,
            cases_share_state=self.local,
        )


class PullRequest(NamedTuple):
    history: Sequence[str]
    """Each case's outcomes on the base branch."""
    base: Agent
    change: Agent
    min_pass_rate: Decimal = Decimal(0)
    spoilt: Callable[[int, int], bool] | None = None
    """Whether a bad minute fails a case, by the number of the run and that of the case."""


class Decision(NamedTuple):
    verdict: Verdict
    cost: float
    """In suite-lengths, with the first run."""
    starts: int
    """Runs started, with the first."""


class MemoryPlatform:
    """Its cases are named by their numbers, and every run is over at once."""

    title = "a simulation"

    def __init__(self, capabilities: Capabilities, size: int, outcome: Callable[[int, RunRequest], str]) -> None:
        """`outcome` runs a case once. It gives ABSENT for one that this side does not have."""
        self.capabilities, self.size, self._outcome = capabilities, size, outcome
        self.requests: list[RunRequest] = []
        self.cases_run = 0

    async def prepare(self) -> None:
        pass

    async def start(self, request: RunRequest, revision: Revision) -> "_Finished":
        self.requests.append(request)
        run = self.run(request)
        self.cases_run += run.total
        return _Finished(run)

    def run(self, request: RunRequest) -> Run:
        numbers = map(int, request.keys) if self.capabilities.chooses_cases and request.keys else range(self.size)
        outcomes = ((number, self._outcome(number, request)) for number in numbers for _ in range(request.repeats))
        cases = tuple(_case(number, outcome) for number, outcome in outcomes if outcome != ABSENT)
        return Run(len(cases), cases, finished=True)


class _Finished:
    unfinished, cancelled = False, None

    def __init__(self, run: Run) -> None:
        self.run = run

    async def __aenter__(self) -> "_Finished":
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def wait(self, *_: object) -> Run:
        return self.run

    def wake(self) -> None:
        pass


def check(platform: MemoryPlatform, comparison: Comparison, policy: Policy) -> tuple[SuiteResult, SuiteHistory | None]:
    async def find(*_: object) -> Comparison:
        return comparison

    async def run() -> tuple[SuiteResult, SuiteHistory | None]:
        log = Log(io.StringIO(), Redactor([]), actions=False, live=False, colour=False, debug=False)
        context = Context(_SETTINGS, SimpleNamespace(ci=comparison.ci), None, None, log)
        return await check_suite(replace(_SUITE, policy=policy), platform, context, find)

    return _loop().run_until_complete(run())


def comparison_of(history: SuiteHistory, *, runs_base: bool, ci: CiContext | None = None, **fields) -> Comparison:
    ci = ci or CiContext(in_change=True)
    base = Revision(commit="base") if runs_base else None
    return Comparison(ci, history, baseline_of(history, commit=ci.commit), records=ci.on_base, base=base, **fields)


def history_of(strips: Sequence[str]) -> SuiteHistory:
    """One check for each run. A shorter strip is that of a case which came later."""
    length = max(map(len, strips), default=0)
    cases = {str(number): strip.rjust(length, ABSENT) for number, strip in enumerate(strips) if strip}
    return SuiteHistory(_stored_runs(length), cases)


def this_gate(setup: Setup, pull: PullRequest) -> Decision:
    def outcome(number: int, request: RunRequest) -> str:
        if pull.spoilt and pull.spoilt(len(platform.requests) - 1, number):
            return FAIL
        return PASS if (pull.base if request.of_base else pull.change)(number) else FAIL

    size = len(pull.history)
    platform = MemoryPlatform(setup.capabilities, size, outcome)
    policy = Policy(min_pass_rate=pull.min_pass_rate, max_regressions=0, confirm_runs=setup.confirm_runs)
    result, _ = check(platform, comparison_of(history_of(pull.history), runs_base=setup.runs_base), policy)
    assert platform.cases_run <= (1 + setup.confirm_runs) * size, "the budget was exceeded"
    assert result.judgement.counts, result.judgement.findings
    return Decision(result.judgement.verdict, platform.cases_run / size, len(platform.requests))


_SUITE = Suite(name="Simulated")
_SETTINGS = SimpleNamespace(step=replace(Step(), details="full"), access=SimpleNamespace(config=None), suites=(_SUITE,))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


@cache
def _stored_runs(count: int) -> tuple[StoredRun, ...]:
    return tuple(StoredRun(f"run {number}", f"commit {number}") for number in range(count))


@cache
def _case(number: int, outcome: str) -> Case:
    return Case(str(number), str(number), _OUTCOMES[outcome], agent_error=outcome == AGENT_ERROR)
