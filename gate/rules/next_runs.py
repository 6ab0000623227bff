"""Chooses the runs that are still worth their cost."""

from gate.model.order import Order
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.rules.evidence import Evidence
from gate.rules.judgement import Judgement
from gate.rules.regressions import suspects


def next_runs(evidence: Evidence, judgement: Judgement, policy: Policy) -> list[Order]:
    """Empty when no more money is to be spent."""
    if judgement.reason is not Reason.REGRESSIONS_UNKNOWN or len(evidence.confirming) >= policy.confirm_runs:
        return []
    suspected = suspects(judgement.cases)
    if len(suspected) <= (policy.max_regressions or 0):
        return []
    return [Order(tuple(judged.case.key for judged in suspected))]
