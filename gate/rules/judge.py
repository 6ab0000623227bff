"""Makes the verdict from the evidence and the policy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gate.history.baseline import is_steady
from gate.history.model import Tally, name_in, total
from gate.model.policy import Policy
from gate.model.reason import ALWAYS_RED, Finding, Reason, Verdict, finding
from gate.model.run import Outcome, Run
from gate.model.text import plural
from gate.rules.case_test import State
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase, judged_cases
from gate.rules.evidence import Evidence
from gate.rules.matching import matcher
from gate.rules.suite_test import SuiteTest, suite_test
from gate.rules.threshold import Counts, Pool, counts_of, pool_of, threshold_rule
from gate.rules.usage import usage_rule


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    """What stands in the way of a pass, the deciding one first."""
    counts: Counts | None = None
    """Of the first run."""
    cases: tuple[JudgedCase, ...] = ()
    removed: tuple[str, ...] = ()
    compared: bool = False
    """Whether there was a history or a base to compare with."""
    pool: Pool | None = None
    """The runs that the threshold judged."""
    suite: SuiteTest = field(default_factory=SuiteTest)
    of_commit: bool = False
    """Whether anything that the commit changes was tested. If not, a regression is the deployed agent's."""
    unchecked: bool = False
    """Whether `max-regressions` is set, and was waived for want of anything to compare with."""

    def count(self, *classifications: Classification) -> int:
        return sum(each.classification in classifications and not each.quarantined for each in self.cases)

    @property
    def ungraded(self) -> list[JudgedCase]:
        return [each for each in self.cases if each.case.outcome is Outcome.UNGRADED and not each.quarantined]

    @property
    def failed_critical(self) -> list[JudgedCase]:
        return [each for each in self.cases if each.critical and each.case.outcome is Outcome.FAILED]

    @property
    def regressions(self) -> int | None:
        return self.count(Classification.REGRESSED, *UNDER_SUSPICION) if self.compared else None

    @property
    def reason(self) -> Reason:
        return self.findings[0].reason if self.findings else Reason.THRESHOLD_MET

    @property
    def verdict(self) -> Verdict:
        return self.reason.verdict


def judge(evidence: Evidence, policy: Policy) -> Judgement:
    run = evidence.run
    of_the_run = [run.finding] if run and run.finding else []
    findings = list(dict.fromkeys([*of_the_run, *evidence.findings]))
    if run is None or (findings and not run.total and not run.cases):
        return Judgement(tuple(findings))
    judgement = _examine(run, evidence, policy)
    if evidence.of_files and not run.tested:
        # A run that may be of other instructions says nothing about ours, not even that they fail.
        cases = tuple(JudgedCase(each.case, each.critical, each.quarantined) for each in judgement.cases)
        return Judgement(tuple(findings) or (finding(Reason.CHANGE_UNPROVEN),), judgement.counts, cases)
    # Whatever cut the run short already explains its gaps.
    whole = run.finished and not run.finding
    findings += [found for found in judgement.findings if whole or found.reason.verdict is Verdict.FAIL]
    if not run.finished and not findings:
        findings.append(finding(Reason.TIMEOUT))
    if policy.max_regressions is not None:
        of_regressions = _regression_rule(judgement, evidence, policy.max_regressions)
        if not findings or any(found.reason.verdict is Verdict.FAIL for found in of_regressions):
            findings += of_regressions
    if whole:
        findings += usage_rule(evidence, policy)
    if went_wrong := _of_reruns(evidence, findings):
        # What stopped the reruns is what must be put right, and not the time limit.
        remedies = {Reason.REGRESSIONS_UNKNOWN: went_wrong[0].remedy}
        findings = [*went_wrong, *(replace(each, remedy=remedies.get(each.reason, each.remedy)) for each in findings)]
    return _beside_the_base(replace(judgement, findings=tuple(sorted(findings, key=_rank))), evidence, policy)


def _examine(run: Run, evidence: Evidence, policy: Policy) -> Judgement:
    """The cases, and the findings of all rules but `max-regressions`."""
    comparison, gates = evidence.comparison, policy.max_regressions is not None
    cases = judged_cases(evidence, policy)
    outcomes = [each.case.outcome for each in cases if not each.quarantined]
    counts = counts_of(outcomes, len(outcomes) + run.missing)
    pool = pool_of(counts, cases, evidence, policy)
    removed = _removed_keys(run, evidence)
    # A command that broke off has not said how many cases it has.
    size_is_unknown = run.finding is not None and evidence.capabilities.runs_checkout and not run.missing
    findings = (
        *_critical_rule(run, cases, policy),
        *(() if size_is_unknown else threshold_rule(pool, policy)),
        *_size_rule(run, len(removed), evidence, policy),
    )
    return Judgement(
        findings,
        counts,
        cases,
        tuple(map(name_in, removed)),
        comparison.exists,
        pool,
        suite_test(cases, evidence, policy) if gates and comparison.exists else SuiteTest(),
        evidence.of_commit and not comparison.same_as_base,
        unchecked=gates and comparison.waived,
    )


def _of_reruns(evidence: Evidence, findings: Sequence[Finding]) -> list[Finding]:
    """A rerun that went wrong matters only if it leaves a question open, or if the step itself was stopped."""
    needed = any(found.reason in (Reason.REGRESSIONS_UNKNOWN, Reason.USAGE_UNKNOWN) for found in findings)
    by_reason = {rerun.run.finding.reason: rerun.run.finding for rerun in evidence.reruns if rerun.run.finding}
    return [
        replace(found, cause=f"A further run went wrong. {found.cause}")
        for reason, found in by_reason.items()
        if needed or reason in ALWAYS_RED
    ]


def _rank(found: Finding) -> int:
    return 0 if found.reason.verdict is Verdict.FAIL else 1


def _critical_rule(run: Run, cases: Sequence[JudgedCase], policy: Policy) -> Iterator[Finding]:
    critical = [judged.case for judged in cases if judged.critical]
    if failed := [case.name for case in critical if case.outcome is Outcome.FAILED]:
        yield finding(Reason.CRITICAL_FAILED, *failed)
    ungraded = [case.name for case in critical if case.outcome is Outcome.UNGRADED]
    if ungraded or (policy.critical and run.missing):
        yield finding(Reason.CRITICAL_UNGRADED, *ungraded)
    if run.cases and not run.missing and (unmatched := matcher(policy.critical).unmatched(critical)):
        yield finding(Reason.CRITICAL_UNMATCHED, *unmatched)


def _expected_keys(evidence: Evidence) -> frozenset[str]:
    """The cases that the base has."""
    if evidence.base_keys is not None:
        return evidence.base_keys
    return evidence.comparison.baseline.expected if evidence.comparison.baseline else frozenset()


def _removed_keys(run: Run, evidence: Evidence) -> list[str]:
    if run.missing or run.partial or run.finding:
        return []
    return sorted(_expected_keys(evidence) - evidence.cases.keys())


def _size_rule(run: Run, removed: int, evidence: Evidence, policy: Policy) -> Iterator[Finding]:
    if policy.min_cases and 0 < run.total < policy.min_cases:
        cause = f"The run has {plural(run.total, 'case')}, and `min-cases` is {policy.min_cases}."
        yield finding(Reason.SUITE_TOO_SMALL, cause=cause)
    if policy.max_regressions is None or evidence.comparison.ci.on_base:
        return
    expected = len(_expected_keys(evidence))
    if removed and 2 * removed >= expected and policy.min_cases != run.total:
        cause = f"The run lacks {removed} of the base branch's {expected} cases."
        remedy = f"Restore the cases. If the cut is planned, say so with `min-cases: {run.total}`."
        yield finding(Reason.SUITE_SHRANK, cause=cause, remedy=remedy)


def _regression_rule(judgement: Judgement, evidence: Evidence, allowed: int) -> list[Finding]:
    return list(_confirmed(judgement, evidence, allowed)) or list(_unsettled(judgement, evidence, allowed))


def _confirmed(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    opening = remedy = ""
    if not judgement.of_commit:
        opening = "The deployed agent is worse than the base branch's record. "
    if evidence.comparison.records and evidence.comparison.ci.commit:
        remedy = "Fix the agent or revert what broke it. Pull requests are not blamed for it meanwhile."
    elif not judgement.of_commit:
        remedy = "Find what changed in the deployed agent, and fix that. If it is intended, `quarantine` the cases."
    if (regressed := judgement.count(Classification.REGRESSED)) > allowed:
        cause = f"{opening}{plural(regressed, 'case')} broke, and `max-regressions` is {allowed}."
        yield finding(Reason.REGRESSIONS, cause=cause, remedy=remedy)
    if judgement.suite.state is State.BROKEN:
        drop = judgement.suite.drop
        rates = f"{drop.before:.0%} of their runs on the base and {drop.after:.0%} here"
        cause = f"{opening}{drop.cases} cases passed {rates}, too few for chance."
        yield finding(Reason.MANY_LOSSES, cause=cause, remedy=remedy)


def _unsettled(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    if judgement.unchecked:
        return
    suite = judgement.suite
    unconfirmed, ungraded = judgement.count(Classification.UNCONFIRMED), _ungraded(judgement, evidence)
    uncompared = 0 if evidence.comparison.records else judgement.count(Classification.NO_BASELINE)
    possible = judgement.count(Classification.REGRESSED, *UNDER_SUSPICION) + ungraded + uncompared
    if possible > allowed:
        if uncompared or not judgement.compared:
            yield finding(Reason.NO_BASELINE)
        elif unconfirmed or ungraded:
            yield _unknown(unconfirmed, ungraded, evidence)
        if judgement.count(Classification.UNPROVEN):
            yield finding(Reason.TOO_LITTLE_EVIDENCE)
        yield from dict.fromkeys(each.doubt for each in judgement.cases if each.doubt)
    elif suite.doubt:
        yield suite.doubt
    elif suite.need:
        yield _unknown(0, 0, evidence)
    elif suite.state is State.LIKELY:
        cause = "More cases failed than usual, and the budget ended before chance was ruled out."
        yield finding(Reason.TOO_LITTLE_EVIDENCE, cause=cause)


def _unknown(unconfirmed: int, ungraded: int, evidence: Evidence) -> Finding:
    parts = []
    if unconfirmed:
        parts.append(f"{plural(unconfirmed, 'case')} failed and could not be confirmed.")
    if ungraded:
        parts.append(f"{plural(ungraded, 'case')} that may have broken had no grade.")
    cause = " ".join(parts) or "More cases failed than usual, and that could not be confirmed."
    remedy = "" if evidence.may_start else "Re-run this job without `run-id`, so that it can start confirming runs."
    return finding(Reason.REGRESSIONS_UNKNOWN, cause=cause, remedy=remedy)


def _ungraded(judgement: Judgement, evidence: Evidence) -> int:
    """How many cases have no grade at all, though a break in them would count."""
    baseline, missing = evidence.comparison.baseline, evidence.run.missing if evidence.run else 0
    if baseline and missing and not evidence.comparison.runs_base:
        absent = (record for key, record in baseline.records.items() if key not in evidence.cases)
        missing = min(missing, sum(not record.broken and record.tally.passed > 0 for record in absent))
    return missing + sum(each.classification is None for each in judgement.ungraded)


_NO_BETTER = "The base does no better: "


def _beside_the_base(judgement: Judgement, evidence: Evidence, policy: Policy) -> Judgement:
    """Before an author is told to fix a critical case or the rate, this says whether the base does any better."""
    if evidence.comparison.ci.on_base or judgement.verdict is not Verdict.FAIL:
        return judgement
    findings = []
    for found in judgement.findings:
        remedy = None
        if found.reason is Reason.CRITICAL_FAILED:
            remedy = _critical_on_base(judgement, evidence)
        elif found.reason is Reason.BELOW_THRESHOLD:
            remedy = _rate_on_base(judgement, evidence, policy)
        findings.append(replace(found, remedy=remedy) if remedy else found)
    return replace(judgement, findings=tuple(findings))


def _on_base(judged: JudgedCase, evidence: Evidence) -> Tally:
    """Its fresh results on a base that can be trusted, or else its history."""
    if judged.base_tally.runs and not evidence.base_doubt and not judged.doubt:
        return judged.base_tally
    if judged.record and judged.record.broken:
        return Tally(failed=1)
    return judged.record.tally if judged.record else Tally()


def _critical_on_base(judgement: Judgement, evidence: Evidence) -> str | None:
    failed = judgement.failed_critical
    tallies = [_on_base(each, evidence) for each in failed]
    if all(tally.failed > tally.passed for tally in tallies):
        return f"{_NO_BETTER}it fails the same critical cases. Fix them there, or take them out of `critical`."
    if all(
        each.classification is Classification.FLAKY and tally.failed
        for each, tally in zip(failed, tallies, strict=True)
    ):
        both = total(tallies)
        return (
            f"{_NO_BETTER}the same critical cases failed {both.failed} of {both.runs} runs there, and passed here "
            "when run again. Make them steady, or take them out of `critical`."
        )
    return None


def _rate_on_base(judgement: Judgement, evidence: Evidence, policy: Policy) -> str | None:
    counted = [each for each in judgement.cases if not each.quarantined]
    tallies = [_on_base(each, evidence) for each in counted]
    # A case that the base lacks must not count against it.
    rate = 100 - 100 * sum(tally.failed / tally.runs for tally in tallies if tally.runs) / len(counted)
    if round(rate, 6) >= policy.min_pass_rate:
        return None
    remedy = "Fix the failing cases there, `quarantine` them, or lower `min-pass-rate`."
    pairs = zip(counted, tallies, strict=True)
    own = any(each.tally.failed and not each.tally.passed and is_steady(tally) for each, tally in pairs)
    if own or judgement.suite.state is not State.CLEARED:
        return f"The base misses it too, with about {rate:.0f}%, but start with the cases that fail only here."
    return f"{_NO_BETTER}it passes about {rate:.0f}%, so this change is not at fault. {remedy}"
