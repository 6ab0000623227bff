"""Chooses the reruns that are still worth their cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gate.history.baseline import PASSES_TO_RECOVER
from gate.model.policy import Policy
from gate.model.reason import Verdict
from gate.model.run import RunRequest
from gate.model.target import Capabilities
from gate.rules.case_test import Proof, RerunBudget, Trial, odds_broken
from gate.rules.classify import Classification, TestResult, results_of, runs_wanted
from gate.rules.evidence import Evidence, Rerun
from gate.rules.judge import UNSETTLED, Judgement, judge
from gate.rules.recording import mostly_graded
from gate.rules.suite_test import Loss

# The most repeats a side, round by round. Most suspects clear at once; those that remain are worth less waiting.
SINGLE_CASE_REPEATS = (2, 6, 12)
WHOLE_RUN_REPEATS = (1, 2, 12)


@dataclass(frozen=True)
class Round:
    """A side that is not run has no keys and no repeats. A platform that cannot choose cases runs them all."""

    change_keys: tuple[str, ...]
    change_repeats: int
    base_keys: tuple[str, ...]
    base_repeats: int

    def cost(self, budget: RerunBudget) -> int:
        if budget.chooses_cases:
            return len(self.change_keys) * self.change_repeats + len(self.base_keys) * self.base_repeats
        return budget.size * (self.change_repeats + self.base_repeats)


def next_round(trials: Sequence[Trial], result: TestResult, budget: RerunBudget) -> Round | None:
    wanted = _wanted_by_open_cases(trials, result, budget)
    if wanted:
        return _round_for_cases(wanted, budget)
    if result.losses.finding is Loss.OPEN:
        return _round_for_losses(trials, budget)
    return None


def _wanted_by_open_cases(trials: Sequence[Trial], result: TestResult, budget: RerunBudget) -> dict[str, Proof]:
    """The likeliest break comes first."""
    suspects = [trial for trial in trials if result.classifications.get(trial.key) is Classification.UNCONFIRMED]
    suspects.sort(key=lambda trial: odds_broken(result.parameters, results_of(trial)), reverse=True)
    wanted = {trial.key: runs_wanted(result.parameters, results_of(trial), budget) for trial in suspects}
    return {key: proof for key, proof in wanted.items() if proof}


def _round_for_cases(wanted: dict[str, Proof], budget: RerunBudget) -> Round:
    """The likeliest break sets the repeats. If the budget is short they shrink, and then the least likely wait."""
    schedule = SINGLE_CASE_REPEATS if budget.chooses_cases else WHOLE_RUN_REPEATS
    most = schedule[min(budget.rounds_done, len(schedule) - 1)]
    leader = next(iter(wanted.values()))
    for limit in range(most, 0, -1):
        planned = _round(wanted, min(leader.change, limit), min(leader.base, limit))
        if planned.cost(budget) <= budget.left:
            return planned
    if leader.change and leader.base and budget.affordable > 1:
        return _round(_first(wanted, budget.affordable // 2), 1, 1)
    if leader.base:
        return _round(_first(wanted, budget.affordable), 0, 1)
    return _round(_first(wanted, budget.affordable), 1, 0)


def _first(wanted: dict[str, Proof], count: int) -> dict[str, Proof]:
    return dict(list(wanted.items())[:count])


def _round(wanted: dict[str, Proof], change_repeats: int, base_repeats: int) -> Round:
    change_keys = tuple(key for key, proof in wanted.items() if proof.change) if change_repeats else ()
    base_keys = tuple(key for key, proof in wanted.items() if proof.base) if base_repeats else ()
    return Round(change_keys, change_repeats, base_keys, base_repeats)


def _round_for_losses(trials: Sequence[Trial], budget: RerunBudget) -> Round:
    """Every case once more: on both sides if that is affordable, else on the side that has had fewer runs."""
    keys = tuple(trial.key for trial in trials)
    if not budget.runs_base:
        return Round(keys, 1, (), 0)
    if budget.left >= 2 * budget.size:
        return Round(keys, 1, keys, 1)
    if min(trial.base.runs for trial in trials) < min(trial.change.runs for trial in trials):
        return Round((), 0, keys, 1)
    return Round(keys, 1, (), 0)


_FILLING_AT_ONCE = 5


def next_reruns(evidence: Evidence, judgement: Judgement, policy: Policy, room: int = 10**9) -> list[RunRequest]:
    """One round of runs, or none when no more money is to be spent.

    `room` is how many runs of a single case fit in the time that is left.
    """
    first = evidence.first
    sound = first and first.finished and not first.finding and not evidence.findings
    if not sound or not evidence.may_start or any(rerun.run.finding for rerun in evidence.reruns):
        return []
    filling = min(runs_to_fill(evidence, policy), _FILLING_AT_ONCE, room // max(evidence.size, 1))
    if filling:
        return [RunRequest(fills_history=True)] * filling
    if not judgement.inquiry or not _worth_confirming(evidence, judgement, policy):
        return []
    inquiry = judgement.inquiry
    budget = replace(inquiry.budget, left=min(inquiry.budget.left, room))
    planned = next_round(inquiry.trials, inquiry.result, budget)
    if not planned and evidence.comparison.records:
        planned = _round_for_recoveries(judgement, budget)
    if not planned or planned.cost(budget) > budget.left:
        return []
    return _requests(planned, judgement, evidence.capabilities)


def runs_to_fill(evidence: Evidence, policy: Policy) -> int:
    """How many more whole runs `baseline-runs` asks for. None are bought while the platform grades too little."""
    first = evidence.first
    fillers = [rerun.run for rerun in evidence.reruns if rerun.request.fills_history]
    if not first or not evidence.comparison.records or not all(map(mostly_graded, [first, *fillers])):
        return 0
    held = (
        evidence.comparison.baseline.runs(partial=first.partial or bool(first.missing))
        if evidence.comparison.baseline
        else 0
    )
    return max(0, policy.baseline_runs - held - 1 - len(fillers))


def decided(evidence: Evidence, policy: Policy, pending: Sequence[Rerun]) -> bool:
    """Whether the verdict stands, whatever the rest of an unfinished round brings.

    A case counts only once all its results are in, so that stopping early changes no verdict.
    """
    if evidence.comparison.records:
        return False
    history_keys = {case.key: case.history_key for case in evidence.first.cases} if evidence.first else {}
    awaited = set()
    for rerun in pending:
        arrived = evidence.results(rerun)
        ordered = (history_keys[key] for key in rerun.request.keys)
        awaited |= {key for key in ordered if len(arrived[key]) < rerun.request.repeats}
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
    if evidence.comparison.records:
        return True
    return bool(judgement.findings) and all(found.reason in UNSETTLED for found in judgement.findings)


def _round_for_recoveries(judgement: Judgement, budget: RerunBudget) -> Round | None:
    broken = (each for each in judgement.cases if each.record and each.record.awaits_recovery)
    hopeful = [each for each in broken if not each.quarantined and not each.tally.failed and each.tally.passed]
    wanted = {
        each.key: PASSES_TO_RECOVER - each.tally.passed for each in hopeful if each.tally.passed < PASSES_TO_RECOVER
    }
    if not wanted or not budget.affordable:
        return None
    price = len(wanted) if budget.chooses_cases else budget.size
    repeats = min(max(wanted.values()), budget.left // price)
    return Round(tuple(wanted), repeats, (), 0) if repeats else None


def _requests(planned: Round, judgement: Judgement, capabilities: Capabilities) -> list[RunRequest]:
    """The change's come first. More repeats than one run can hold become several runs."""
    platform_keys = {judged.key: judged.case.key for judged in judgement.cases}
    requests = []
    for of_base, keys, repeats in (
        (False, planned.change_keys, planned.change_repeats),
        (True, planned.base_keys, planned.base_repeats),
    ):
        chosen = tuple(dict.fromkeys(platform_keys[key] for key in keys))
        for done in range(0, repeats if keys else 0, capabilities.most_repeats):
            requests.append(RunRequest(chosen, min(repeats - done, capabilities.most_repeats), of_base))
    return requests
