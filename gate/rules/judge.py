"""Judges a run. Pure: no I/O, no clock, and exact arithmetic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gate.model.case import Outcome
from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.model.verdict import Verdict
from gate.rules.critical import critical_rule
from gate.rules.evidence import Evidence
from gate.rules.history import Past
from gate.rules.judgement import Counts, JudgedCase, Judgement
from gate.rules.marks import ABSENT, keys_of, name_in
from gate.rules.names import matcher
from gate.rules.regressions import absent, compare, regression_rule, suspects, unseen
from gate.rules.threshold import threshold_rule


def judge(evidence: Evidence, policy: Policy) -> Judgement:
    run = evidence.first
    of_the_run = [run.finding] if run and run.finding else []
    findings = list(dict.fromkeys([*of_the_run, *evidence.findings]))
    if run is None or (findings and not run.total and not run.cases):
        return Judgement(tuple(findings))
    cases = _mark(run, policy)
    tally = Counter(judged.case.outcome for judged in cases if not judged.quarantined)
    counts = Counts(tally[Outcome.PASSED], tally[Outcome.FAILED], tally[Outcome.UNGRADED] + run.missing)
    rules = [*critical_rule(run, cases, policy), *threshold_rule(counts, policy)]
    # Whatever cut the run short already explains its gaps.
    whole = run.finished and not run.finding
    findings += [found for found in rules if whole or found.reason.verdict is Verdict.FAIL]
    if not run.finished and not findings:
        findings.append(finding(Reason.TIMEOUT))
    judgement = Judgement(tuple(findings), counts, cases)
    if evidence.past:
        judgement = _against_history(judgement, run, evidence.past, evidence.confirming, policy)
    return replace(judgement, findings=tuple(sorted(judgement.findings, key=_rank)))


def _against_history(
    judgement: Judgement, run: Run, past: Past, confirming: Sequence[Run], policy: Policy
) -> Judgement:
    keys = keys_of(run.cases)
    cases, gone = compare(judgement.cases, keys, past, confirming), absent(past, keys)
    suspected = suspects(cases)
    findings = judgement.findings
    found = regression_rule(suspected, unseen(cases, run.missing, gone), policy, len(confirming))
    if found and (found.reason is Reason.REGRESSIONS or not findings):
        findings += (found,)
    removed = () if run.missing else tuple(name_in(key) for key, strip in gone.items() if strip[-1] != ABSENT)
    return Judgement(findings, judgement.counts, cases, removed, len(suspected))


def _rank(found: Finding) -> int:
    # A run on other instructions says nothing about ours, not even that they fail.
    if found.reason is Reason.INSTRUCTIONS_DIFFER:
        return 0
    return 1 if found.reason.verdict is Verdict.FAIL else 2


def _mark(run: Run, policy: Policy) -> tuple[JudgedCase, ...]:
    is_critical, is_quarantined = matcher(policy.critical), matcher(policy.quarantine)
    marked = []
    for case in run.cases:
        critical = is_critical(case)
        marked.append(JudgedCase(case, critical, quarantined=not critical and is_quarantined(case)))
    return tuple(marked)
