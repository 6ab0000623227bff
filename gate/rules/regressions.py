"""`max-regressions`: cases that were steady on the base branch and now fail."""

from collections.abc import Mapping, Sequence

from gate.model.case import Outcome
from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.rules import classification
from gate.rules.classification import Classification
from gate.rules.history import Past
from gate.rules.judgement import JudgedCase
from gate.rules.marks import FAIL, MARKS, PASS, marks_of


def compare(
    cases: Sequence[JudgedCase], keys: Sequence[str], past: Past, extras: Sequence[Run]
) -> tuple[JudgedCase, ...]:
    trusted = [run for run in extras if not run.finding or run.finding.reason is not Reason.INCONSISTENT_REPLY]
    reruns = [marks_of(run) for run in trusted]
    compared = []
    for judged, key in zip(cases, keys, strict=True):
        before, mark = past.cases.get(key, ""), MARKS[judged.case.outcome]
        extra = "" if mark == PASS else "".join(marks.get(key, "") for marks in reruns)
        change = classification.classify(before, mark, extra)
        compared.append(JudgedCase(judged.case, judged.critical, judged.quarantined, change, before, extra))
    return tuple(compared)


def absent(past: Past, keys: Sequence[str]) -> dict[str, str]:
    present = set(keys)
    return {key: strip for key, strip in past.cases.items() if key not in present}


def suspects(cases: Sequence[JudgedCase]) -> list[JudgedCase]:
    return [each for each in cases if each.change is Classification.REGRESSED and not each.quarantined]


def unseen(cases: Sequence[JudgedCase], missing: int, gone: Mapping[str, str]) -> int:
    """How many steady cases have no grade."""
    gated = (each for each in cases if not each.quarantined)
    ungraded = [each for each in gated if each.case.outcome is Outcome.UNGRADED and PASS not in each.extra]
    count = sum(classification.is_steady(each.before) for each in ungraded)
    return count + min(missing, sum(map(classification.is_steady, gone.values())))


def regression_rule(suspected: Sequence[JudgedCase], ungraded: int, policy: Policy, spent: int) -> Finding | None:
    allowed = policy.max_regressions
    if allowed is None or len(suspected) + ungraded <= allowed:
        return None
    if spent < policy.confirm_runs:
        confirmed = 0
    elif spent:
        confirmed = sum(FAIL in each.extra for each in suspected)
    else:
        confirmed = len(suspected)
    if confirmed > allowed:
        cause = f"{confirmed} of the base branch's steady cases broke, and `max-regressions` is {allowed}."
        return finding(Reason.REGRESSIONS, cause=cause)
    cause = (
        f"Of the cases that pass steadily on the base branch, {len(suspected)} failed without confirmation "
        f"and {ungraded} had no grade. That could be more than the {allowed} allowed."
    )
    return finding(Reason.REGRESSIONS_UNKNOWN, cause=cause)
