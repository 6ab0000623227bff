"""Judges a run. Pure: no I/O, no clock, and exact arithmetic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gate.model.case import Outcome
from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import ALWAYS_RED, Reason
from gate.model.run import Run
from gate.model.verdict import Verdict
from gate.rules.comparison import compare
from gate.rules.critical import critical_rule
from gate.rules.evidence import Evidence
from gate.rules.judgement import Counts, JudgedCase, Judgement
from gate.rules.marks import name_in
from gate.rules.names import matcher
from gate.rules.regressions import regression_rule
from gate.rules.suite_size import removed_keys, size_rule
from gate.rules.threshold import threshold_rule


def judge(evidence: Evidence, policy: Policy) -> Judgement:
    run = evidence.first
    of_the_run = [run.finding] if run and run.finding else []
    findings = list(dict.fromkeys([*of_the_run, *evidence.findings]))
    if run is None or (findings and not run.total and not run.cases):
        return Judgement(tuple(findings))
    judgement = _examine(run, evidence, policy)
    if evidence.situation.of_files and not run.tested:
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
    compared = bool(evidence.baseline) or evidence.situation.runs_base or evidence.situation.same_as_base
    if compared or policy.max_regressions is not None:
        cases, inquiry = compare(cases, evidence, policy)
    removed = removed_keys(run, cases, evidence.baseline)
    findings = (
        *critical_rule(run, cases, policy),
        *threshold_rule(counts, policy),
        *size_rule(run, len(removed), evidence, policy),
    )
    return Judgement(findings, counts, cases, tuple(map(name_in, removed)), compared, inquiry)


def _of_extra_runs(evidence: Evidence, findings: Sequence[Finding]) -> list[Finding]:
    """An extra run that went wrong matters only if it leaves a question open, or if the step itself was stopped."""
    needed = any(found.reason is Reason.REGRESSIONS_UNKNOWN for found in findings)
    by_reason = {extra.run.finding.reason: extra.run.finding for extra in evidence.extra_runs if extra.run.finding}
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
