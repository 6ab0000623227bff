"""`critical`: cases that must pass whatever the rate."""

from collections.abc import Iterator, Sequence

from gate.model.case import Outcome
from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.rules.judgement import JudgedCase
from gate.rules.names import matcher


def critical_rule(run: Run, cases: Sequence[JudgedCase], policy: Policy) -> Iterator[Finding]:
    critical = [judged.case for judged in cases if judged.critical]
    if failed := [case.name for case in critical if case.outcome is Outcome.FAILED]:
        yield finding(Reason.CRITICAL_FAILED, *failed)
    ungraded = [case.name for case in critical if case.outcome is Outcome.UNGRADED]
    if ungraded or (policy.critical and run.missing):
        yield finding(Reason.CRITICAL_UNGRADED, *ungraded)
    if run.cases and not run.missing and (unmatched := matcher(policy.critical).unmatched(critical)):
        yield finding(Reason.CRITICAL_UNMATCHED, *unmatched)
