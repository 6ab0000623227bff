"""`critical`: cases that must pass whatever the rate."""

from collections.abc import Iterator, Sequence

from gate.model.case import Outcome
from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.rules.judgement import JudgedCase
from gate.rules.names import fold, glob, names_of


def critical_rule(run: Run, cases: Sequence[JudgedCase], policy: Policy) -> Iterator[Finding]:
    critical = [judged.case for judged in cases if judged.critical]
    if failed := [case.name for case in critical if case.outcome is Outcome.FAILED]:
        yield finding(Reason.CRITICAL_FAILED, *failed)
    ungraded = [case.name for case in critical if case.outcome is Outcome.UNGRADED]
    if ungraded or (policy.critical and run.missing):
        yield finding(Reason.CRITICAL_UNGRADED, *ungraded)
    names = names_of(critical)
    unmatched = [
        each for each in policy.critical if fold(each) not in names and not any(map(glob([each]).match, names))
    ]
    if unmatched and run.cases and not run.missing:
        yield finding(Reason.CRITICAL_UNMATCHED, *unmatched)
