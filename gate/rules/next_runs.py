"""Chooses the runs that are still worth their cost."""

from collections.abc import Sequence
from dataclasses import replace

from gate.model.order import Order
from gate.model.policy import Policy
from gate.model.verdict import Verdict
from gate.rules.classification import Classification
from gate.rules.evidence import Evidence, ExtraRun, Situation
from gate.rules.judge import judge
from gate.rules.judgement import Judgement
from gate.rules.record import PASSES_TO_MEND
from gate.rules.recording import mostly_graded
from gate.rules.regressions import UNSETTLED
from gate.rules.rounds import Round, next_round
from gate.rules.trial import Means

_FILLING_AT_ONCE = 5


def next_runs(evidence: Evidence, judgement: Judgement, policy: Policy, room: int = 10**9) -> list[Order]:
    """One round of runs, or none when no more money is to be spent.

    `room` is how many runs of a single case fit in the time that is left.
    """
    first = evidence.first
    sound = first and first.finished and not first.finding and not evidence.findings
    if not sound or not evidence.situation.may_start or any(extra.run.finding for extra in evidence.extra_runs):
        return []
    filling = min(runs_to_fill(evidence, policy), _FILLING_AT_ONCE, room // max(evidence.size, 1))
    if filling:
        return [Order(fills_history=True)] * filling
    if not judgement.inquiry or not _worth_confirming(evidence, judgement, policy):
        return []
    inquiry = judgement.inquiry
    means = replace(inquiry.means, budget=min(inquiry.means.budget, room))
    planned = next_round(inquiry.trials, inquiry.weighing, means)
    if not planned and evidence.situation.records:
        planned = _round_for_mends(judgement, means)
    if not planned or planned.cost(means) > means.budget:
        return []
    return _orders(planned, judgement, evidence.situation)


def runs_to_fill(evidence: Evidence, policy: Policy) -> int:
    """How many more whole runs `baseline-runs` asks for. None are bought while the platform grades too little."""
    first = evidence.first
    fillers = [extra.run for extra in evidence.extra_runs if extra.order.fills_history]
    if not first or not evidence.situation.records or not all(map(mostly_graded, [first, *fillers])):
        return 0
    held = evidence.baseline.runs(partial=first.partial or bool(first.missing)) if evidence.baseline else 0
    return max(0, policy.baseline_runs - held - 1 - len(fillers))


def decided(evidence: Evidence, policy: Policy, pending: Sequence[ExtraRun]) -> bool:
    """Whether the verdict stands, whatever the rest of an unfinished round brings.

    A case counts only once all its results are in, so that stopping early changes no verdict.
    """
    if evidence.situation.records:
        return False
    history_keys = {case.key: case.history_key for case in evidence.first.cases} if evidence.first else {}
    awaited = set()
    for extra in pending:
        arrived = evidence.results(extra)
        ordered = (history_keys[key] for key in extra.order.keys)
        awaited |= {key for key in ordered if len(arrived[key]) < extra.order.repeats}
    judgement = judge(evidence.after(pending), policy)
    regressed = (
        each for each in judgement.cases if each.classification is Classification.REGRESSED and not each.quarantined
    )
    if sum(each.key not in awaited for each in regressed) > (policy.max_regressions or 0):
        return True
    return not awaited and judgement.verdict is Verdict.PASS


def _worth_confirming(evidence: Evidence, judgement: Judgement, policy: Policy) -> bool:
    if policy.max_regressions is None:
        return False
    # The base branch settles every case, red or not, so that no pull request is blamed for one.
    if evidence.situation.records:
        return True
    return bool(judgement.findings) and all(found.reason in UNSETTLED for found in judgement.findings)


def _round_for_mends(judgement: Judgement, means: Means) -> Round | None:
    broken = (each for each in judgement.cases if each.record and each.record.awaits_mend)
    hopeful = [each for each in broken if not each.quarantined and not each.tally.failed and each.tally.passed]
    wanted = {each.key: PASSES_TO_MEND - each.tally.passed for each in hopeful if each.tally.passed < PASSES_TO_MEND}
    if not wanted or not means.affordable:
        return None
    price = len(wanted) if means.chooses_cases else means.size
    repeats = min(max(wanted.values()), means.budget // price)
    return Round(tuple(wanted), repeats, (), 0) if repeats else None


def _orders(planned: Round, judgement: Judgement, situation: Situation) -> list[Order]:
    """The change's come first. More repeats than one run can hold become several runs."""
    platform_keys = {judged.key: judged.case.key for judged in judgement.cases}
    orders = []
    for of_base, keys, repeats in (
        (False, planned.change_keys, planned.change_repeats),
        (True, planned.base_keys, planned.base_repeats),
    ):
        chosen = tuple(dict.fromkeys(platform_keys[key] for key in keys))
        for done in range(0, repeats if keys else 0, situation.most_repeats):
            orders.append(Order(chosen, min(repeats - done, situation.most_repeats), of_base))
    return orders
