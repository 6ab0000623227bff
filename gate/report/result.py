"""Everything that a step found out: the one input of every report."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gate.history.model import SuiteHistory, Tally
from gate.history.trends import slipping
from gate.model.policy import Policy
from gate.model.reason import ALWAYS_RED, MISCONFIGURED, PASSED, Reason, Verdict
from gate.model.run import Run
from gate.model.target import Capabilities, Subject
from gate.rules.classify import Classification
from gate.rules.difference import Difference, SuiteChanges, suite_changes, with_base_policy
from gate.rules.evidence import Comparison, Evidence
from gate.rules.judge import Judgement
from gate.rules.threshold import CoinToss, Counts, coin_toss
from gate.rules.usage import Usage, usages


@dataclass(frozen=True)
class Skip:
    """Why `paths` started no run."""

    paths: tuple[str, ...]
    changed_files: tuple[str, ...]


@dataclass(frozen=True)
class SlippingCase:
    name: str
    before: Tally
    now: Tally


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
    ran_base: bool = False
    """Whether a run of the base gave any result."""
    tokens: int | None = None
    """Of all runs together."""
    notes: tuple[str, ...] = ()
    capabilities: Capabilities = field(default_factory=Capabilities)
    comparison: Comparison = field(default_factory=Comparison)
    coin_toss: CoinToss | None = None
    difference: Difference | None = None
    changes: SuiteChanges = field(default_factory=SuiteChanges)
    usage: tuple[Usage, ...] = ()
    slipping: tuple[SlippingCase, ...] = ()
    skip: Skip | None = None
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


def with_evidence(result: SuiteResult, evidence: Evidence, new_runs: SuiteHistory | None) -> SuiteResult:
    """With all that the runs show besides the verdict. `new_runs` are those that the check adds to the history."""
    judgement, comparison = result.judgement, evidence.comparison
    started = [rerun for rerun in evidence.reruns if rerun.run.total]
    runs = filter(None, [evidence.first, *(rerun.run for rerun in evidence.reruns)])
    return replace(
        result,
        run=evidence.run,
        reruns=tuple(rerun.run.id for rerun in started),
        rerun_cases=sum(map(evidence.cost, started)),
        ran_base=any(rerun.request.of_base and rerun.run.cases for rerun in evidence.reruns),
        tokens=sum(run.tokens or sum(case.tokens or 0 for case in run.cases) for run in runs) or None,
        capabilities=evidence.capabilities,
        # No report reads the stored runs, and redacting them would take longer than all else.
        comparison=replace(comparison, history=None),
        coin_toss=coin_toss(judgement.cases, comparison.baseline, result.policy) if comparison.baseline else None,
        changes=suite_changes(evidence, judgement, result.policy, result.subject.scope),
        usage=usages(evidence),
        slipping=_slipping(comparison.history.merge(new_runs), judgement) if comparison.history and new_runs else (),
    )


def with_changed_settings(result: SuiteResult, names: Iterable[str], base: Policy | None) -> SuiteResult:
    """With what the base's own workflow and config file show, which is surer than the history."""
    changes = replace(result.changes, settings=tuple(names))
    if base:
        changes = with_base_policy(changes, base, result.judgement, result.policy)
    return replace(result, changes=changes)


def _slipping(history: SuiteHistory, judgement: Judgement) -> tuple[SlippingCase, ...]:
    """Without the cases that the report calls broken."""
    broken = (Classification.REGRESSED, Classification.BROKEN_ON_BASE)
    names = {each.key: each.case.name for each in judgement.cases if each.classification not in broken}
    return tuple(
        SlippingCase(names[slip.key], slip.before, slip.now) for slip in slipping(history) if slip.key in names
    )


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
