"""Makes the verdict from the evidence and the policy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gate.history.baseline import Baseline
from gate.history.model import name_in
from gate.model.policy import Policy
from gate.model.reason import ALWAYS_RED, Finding, Reason, Verdict, finding
from gate.model.run import Outcome, Run
from gate.model.text import plural
from gate.rules.classify import UNDER_SUSPICION, Classification, Inquiry, JudgedCase, compare
from gate.rules.evidence import Evidence
from gate.rules.matching import matcher
from gate.rules.suite_test import Loss, Losses
from gate.rules.threshold import Counts, threshold_rule


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    """What stands in the way of a pass, the deciding one first."""
    counts: Counts | None = None
    cases: tuple[JudgedCase, ...] = ()
    removed: tuple[str, ...] = ()
    compared: bool = False
    """Whether there was a history or a base to compare with."""
    inquiry: Inquiry | None = None

    def count(self, *classifications: Classification) -> int:
        return sum(each.classification in classifications and not each.quarantined for each in self.cases)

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
    run = evidence.first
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
        of_regressions = regression_rule(judgement, evidence, policy.max_regressions)
        if not findings or any(found.reason.verdict is Verdict.FAIL for found in of_regressions):
            findings += of_regressions
    findings = [*_of_extra_runs(evidence, findings), *findings]
    return replace(judgement, findings=tuple(sorted(findings, key=_rank)))


def _examine(run: Run, evidence: Evidence, policy: Policy) -> Judgement:
    """The cases, and the findings of the rules that need only the first run."""
    cases, inquiry = _mark(run, policy), None
    tally = Counter(judged.case.outcome for judged in cases if not judged.quarantined)
    counts = Counts(tally[Outcome.PASSED], tally[Outcome.FAILED], tally[Outcome.UNGRADED] + run.missing)
    compared = bool(evidence.comparison.baseline) or evidence.comparison.runs_base or evidence.comparison.same_as_base
    if compared or policy.max_regressions is not None:
        cases, inquiry = compare(cases, evidence, policy)
    removed = removed_keys(run, cases, evidence.comparison.baseline)
    findings = (
        *critical_rule(run, cases, policy),
        *threshold_rule(counts, policy),
        *size_rule(run, len(removed), evidence, policy),
    )
    return Judgement(findings, counts, cases, tuple(map(name_in, removed)), compared, inquiry)


def _of_extra_runs(evidence: Evidence, findings: Sequence[Finding]) -> list[Finding]:
    """An extra run that went wrong matters only if it leaves a question open, or if the step itself was stopped."""
    needed = any(found.reason is Reason.REGRESSIONS_UNKNOWN for found in findings)
    by_reason = {rerun.run.finding.reason: rerun.run.finding for rerun in evidence.reruns if rerun.run.finding}
    return [
        replace(found, cause=f"A further run went wrong. {found.cause}")
        for reason, found in by_reason.items()
        if needed or reason in ALWAYS_RED
    ]


def _rank(found: Finding) -> int:
    return 0 if found.reason.verdict is Verdict.FAIL else 1


def _mark(run: Run, policy: Policy) -> tuple[JudgedCase, ...]:
    critical_names, quarantine = matcher(policy.critical), matcher(policy.quarantine)
    marked = []
    for case in run.cases:
        critical = critical_names.matches(case)
        marked.append(JudgedCase(case, critical, quarantined=not critical and quarantine.matches(case)))
    return tuple(marked)


def critical_rule(run: Run, cases: Sequence[JudgedCase], policy: Policy) -> Iterator[Finding]:
    critical = [judged.case for judged in cases if judged.critical]
    if failed := [case.name for case in critical if case.outcome is Outcome.FAILED]:
        yield finding(Reason.CRITICAL_FAILED, *failed)
    ungraded = [case.name for case in critical if case.outcome is Outcome.UNGRADED]
    if ungraded or (policy.critical and run.missing):
        yield finding(Reason.CRITICAL_UNGRADED, *ungraded)
    if run.cases and not run.missing and (unmatched := matcher(policy.critical).unmatched(critical)):
        yield finding(Reason.CRITICAL_UNMATCHED, *unmatched)


def removed_keys(run: Run, cases: Sequence[JudgedCase], baseline: Baseline | None) -> list[str]:
    if not baseline or run.missing or run.partial:
        return []
    return sorted(baseline.expected - {judged.key for judged in cases})


def size_rule(run: Run, removed: int, evidence: Evidence, policy: Policy) -> Iterator[Finding]:
    if policy.min_cases and 0 < run.total < policy.min_cases:
        cause = f"The run has {plural(run.total, 'case')}, and `min-cases` is {policy.min_cases}."
        yield finding(Reason.SUITE_TOO_SMALL, cause=cause)
    if policy.max_regressions is None or evidence.comparison.ci.on_base or not evidence.comparison.baseline:
        return
    expected = len(evidence.comparison.baseline.expected)
    if removed and 2 * removed >= expected:
        yield finding(Reason.SUITE_SHRANK, cause=f"The run lacks {removed} of the base branch's {expected} cases.")


UNSETTLED = (Reason.REGRESSIONS_UNKNOWN, Reason.TOO_LITTLE_EVIDENCE, Reason.BASE_UNSETTLED, Reason.NO_BASELINE)
"""The reasons for which this rule is inconclusive."""


def regression_rule(judgement: Judgement, evidence: Evidence, allowed: int) -> list[Finding]:
    return list(_proven(judgement, evidence, allowed)) or list(_unsettled(judgement, evidence, allowed))


def _proven(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    baseline, regressed = evidence.comparison.baseline, judgement.count(Classification.REGRESSED)
    again = "An earlier job confirmed that this commit {}, so it stays red."
    repair = "Push a commit that fixes or reverts it. Pull requests are not blamed for it meanwhile."
    known = [each for each in judgement.cases if baseline and each.key in baseline.broken_here and not each.quarantined]
    if len(known) > allowed:
        cause = again.format(f"broke {plural(len(known), 'case')}")
        yield finding(Reason.REGRESSIONS, *(each.case.name for each in known), cause=cause, remedy=repair)
    elif regressed > allowed:
        yield finding(
            Reason.REGRESSIONS, cause=f"{plural(regressed, 'case')} broke, and `max-regressions` is {allowed}."
        )
    if baseline and baseline.lost_here:
        yield finding(Reason.MANY_LOSSES, cause=again.format("made many cases worse"), remedy=repair)
    elif losses := _losses(judgement, Loss.CONVICTED, allowed):
        before, after = (100 * tally.passed // tally.runs for tally in (losses.before, losses.after))
        cause = (
            f"{losses.cases} cases passed {before}% of their runs on the base and {after}% here, too few for chance."
        )
        yield finding(Reason.MANY_LOSSES, cause=cause)


def _losses(judgement: Judgement, wanted: Loss, allowed: int) -> Losses | None:
    """The suite's losses, if they are as `wanted` and touch more cases than may break."""
    inquiry = judgement.inquiry
    if inquiry and inquiry.result.losses.finding is wanted and len(inquiry.result.classifications) > allowed:
        return inquiry.result.losses
    return None


def _unsettled(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    unconfirmed, ungraded = judgement.count(Classification.UNCONFIRMED), _ungraded(judgement, evidence)
    uncompared = 0 if evidence.comparison.records else judgement.count(Classification.NO_BASELINE)
    possible = judgement.count(Classification.REGRESSED, *UNDER_SUSPICION) + ungraded + uncompared
    losses_open = _losses(judgement, Loss.OPEN, allowed) is not None
    if possible <= allowed and not losses_open:
        return
    if uncompared or not judgement.compared:
        yield finding(Reason.NO_BASELINE)
    elif unconfirmed or ungraded or losses_open:
        yield _unknown(unconfirmed, ungraded, evidence)
    if judgement.count(Classification.UNPROVEN):
        yield finding(Reason.TOO_LITTLE_EVIDENCE)
    if judgement.count(Classification.DOUBTED):
        yield finding(Reason.BASE_UNSETTLED)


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
    comparison, baseline = evidence.comparison, evidence.comparison.baseline
    if comparison.same_as_base or (comparison.records and not judgement.compared):
        return 0
    missing = evidence.first.missing if evidence.first else 0
    silent = [each for each in judgement.cases if not each.quarantined and not each.tally.runs]
    if not baseline:
        return len(silent) + missing
    absent = baseline.records.keys() - {judged.key for judged in judgement.cases}
    count = sum(each.record.reliable if each.record else comparison.runs_base for each in silent)
    return count + min(missing, sum(baseline.records[key].reliable for key in absent))
