"""Everything that a step found out: the one input of every report."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gate.model.policy import Policy
from gate.model.reason import ALWAYS_RED, MISCONFIGURED, PASSED, Reason, Verdict
from gate.model.run import Run
from gate.model.target import Subject
from gate.rules.difference import Difference
from gate.rules.evidence import Comparison
from gate.rules.judge import Judgement
from gate.rules.threshold import CoinToss, Counts


@dataclass(frozen=True)
class SuiteResult:
    name: str
    subject: Subject
    policy: Policy
    judgement: Judgement
    run: Run | None = None
    reruns: tuple[str | None, ...] = ()
    """The ids of the runs after the first."""
    rerun_cases: int = 0
    """What those cost, in runs of a single case."""
    notes: tuple[str, ...] = ()
    comparison: Comparison = field(default_factory=Comparison)
    coin_toss: CoinToss | None = None
    difference: Difference | None = None
    said_hidden: bool = False
    """Whether a finding lost the platform's own sentences."""

    @property
    def severity(self) -> tuple[int, bool]:
        return [*Verdict].index(self.judgement.verdict), self.judgement.reason.exit_code == MISCONFIGURED

    def without_details(self) -> "SuiteResult":
        """Without the platform's own sentences. The cases lose their details as they arrive."""
        findings = tuple(replace(found, said="") for found in self.judgement.findings)
        run = replace(self.run, finding=None) if self.run else None
        said_hidden = findings != self.judgement.findings
        return replace(self, judgement=replace(self.judgement, findings=findings), run=run, said_hidden=said_hidden)


@dataclass(frozen=True)
class Result:
    title: str
    suites: tuple[SuiteResult, ...]
    fail_on: str
    details_hidden: bool = False
    commit: str | None = None
    in_change: bool = False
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
    def tested(self) -> str | None:
        return _shared(suite.run.tested if suite.run else None for suite in self._not_skipped)

    @property
    def agent_version(self) -> str | None:
        return _shared(suite.run.version if suite.run else None for suite in self._not_skipped)

    @property
    def _not_skipped(self) -> list[SuiteResult]:
        return [suite for suite in self.suites if suite.judgement.verdict is not Verdict.SKIPPED]

    @property
    def exit_code(self) -> int:
        reasons = [found.reason for suite in self.suites for found in suite.judgement.findings]
        if any(reason.exit_code == MISCONFIGURED for reason in reasons):
            return MISCONFIGURED
        let_through = self.fail_on == "never" or (self.fail_on == "fail" and self.verdict is not Verdict.FAIL)
        return PASSED if let_through and not set(reasons) & set(ALWAYS_RED) else self.reason.exit_code


def _shared(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
