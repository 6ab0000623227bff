"""`max-regressions`: whether what broke, or may have, is more than is allowed."""

from collections.abc import Iterator

from gate.model.finding import Finding, finding
from gate.model.reason import Reason
from gate.model.text import plural
from gate.rules.classification import UNDER_SUSPICION, Classification
from gate.rules.evidence import Evidence, Situation
from gate.rules.judgement import Judgement
from gate.rules.losses import Loss, Losses

UNSETTLED = (Reason.REGRESSIONS_UNKNOWN, Reason.TOO_LITTLE_EVIDENCE, Reason.BASE_UNSETTLED, Reason.NO_BASELINE)
"""The reasons for which this rule is inconclusive."""


def regression_rule(judgement: Judgement, evidence: Evidence, allowed: int) -> list[Finding]:
    return list(_proven(judgement, evidence, allowed)) or list(_unsettled(judgement, evidence, allowed))


def _proven(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    baseline, regressed = evidence.baseline, judgement.count(Classification.REGRESSED)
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
    if inquiry and inquiry.weighing.losses.finding is wanted and len(inquiry.weighing.standings) > allowed:
        return inquiry.weighing.losses
    return None


def _unsettled(judgement: Judgement, evidence: Evidence, allowed: int) -> Iterator[Finding]:
    unconfirmed, ungraded = judgement.count(Classification.UNCONFIRMED), _ungraded(judgement, evidence)
    uncompared = 0 if evidence.situation.records else judgement.count(Classification.NO_BASELINE)
    possible = judgement.count(Classification.REGRESSED, *UNDER_SUSPICION) + ungraded + uncompared
    losses_open = _losses(judgement, Loss.OPEN, allowed) is not None
    if possible <= allowed and not losses_open:
        return
    if uncompared or not judgement.compared:
        yield finding(Reason.NO_BASELINE)
    elif unconfirmed or ungraded or losses_open:
        yield _unknown(unconfirmed, ungraded, evidence.situation)
    if judgement.count(Classification.UNPROVEN):
        yield finding(Reason.TOO_LITTLE_EVIDENCE)
    if judgement.count(Classification.DOUBTED):
        yield finding(Reason.BASE_UNSETTLED)


def _unknown(unconfirmed: int, ungraded: int, situation: Situation) -> Finding:
    parts = []
    if unconfirmed:
        parts.append(f"{plural(unconfirmed, 'case')} failed and could not be confirmed.")
    if ungraded:
        parts.append(f"{plural(ungraded, 'case')} that may have broken had no grade.")
    cause = " ".join(parts) or "More cases failed than usual, and that could not be confirmed."
    remedy = "" if situation.may_start else "Re-run this job without `run-id`, so that it can start confirming runs."
    return finding(Reason.REGRESSIONS_UNKNOWN, cause=cause, remedy=remedy)


def _ungraded(judgement: Judgement, evidence: Evidence) -> int:
    """How many cases have no grade at all, though a break in them would count."""
    situation, baseline = evidence.situation, evidence.baseline
    if situation.same_as_base or (situation.records and not judgement.compared):
        return 0
    missing = evidence.first.missing if evidence.first else 0
    silent = [each for each in judgement.cases if not each.quarantined and not each.tally.runs]
    if not baseline:
        return len(silent) + missing
    absent = baseline.records.keys() - {judged.key for judged in judgement.cases}
    count = sum(each.record.reliable if each.record else situation.runs_base for each in silent)
    return count + min(missing, sum(baseline.records[key].reliable for key in absent))
