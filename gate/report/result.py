"""Everything that a step found out: the one input of every report."""

from dataclasses import dataclass

from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.model.subject import Subject
from gate.model.verdict import MISCONFIGURED, PASSED, Verdict
from gate.rules.difference import Difference
from gate.rules.judgement import Counts, Judgement

_ALWAYS_RED = (Reason.INTERRUPTED, Reason.INTERNAL_ERROR)


@dataclass(frozen=True)
class SuiteResult:
    name: str
    subject: Subject
    policy: Policy
    judgement: Judgement
    run: Run | None = None
    extra_runs: tuple[str | None, ...] = ()
    """The ids of the confirming runs that were started."""
    notes: tuple[str, ...] = ()
    unchecked: str | None = None
    """Why regressions were not checked, where the settings ask for a history."""
    trend: tuple[tuple[int, int], ...] = ()
    difference: Difference | None = None

    @property
    def severity(self) -> tuple[int, bool]:
        return [*Verdict].index(self.judgement.verdict), self.judgement.reason.exit_code == MISCONFIGURED


@dataclass(frozen=True)
class Result:
    title: str
    suites: tuple[SuiteResult, ...]
    fail_on: str
    details_hidden: bool = False
    commit: str | None = None
    job_url: str | None = None
    history_artifact: str | None = None

    @property
    def worst_first(self) -> list[SuiteResult]:
        return sorted(self.suites, key=lambda suite: suite.severity, reverse=True)

    @property
    def reason(self) -> Reason:
        return self.worst_first[0].judgement.reason

    @property
    def verdict(self) -> Verdict:
        return self.reason.verdict

    @property
    def counts(self) -> Counts | None:
        known = [suite.judgement.counts for suite in self.suites if suite.judgement.counts]
        return sum(known, Counts()) if known else None

    @property
    def regressions(self) -> int | None:
        known = [suite.judgement.regressions for suite in self.suites if suite.judgement.regressions is not None]
        return sum(known) if known else None

    @property
    def exit_code(self) -> int:
        reasons = [found.reason for suite in self.suites for found in suite.judgement.findings]
        if any(reason.exit_code == MISCONFIGURED for reason in reasons):
            return MISCONFIGURED
        let_through = self.fail_on == "never" or (self.fail_on == "fail" and self.verdict is not Verdict.FAIL)
        return PASSED if let_through and not set(reasons) & set(_ALWAYS_RED) else self.reason.exit_code
