"""Chooses the runs that are still worth their cost."""

from collections.abc import Iterator, Sequence

from gate.history.model import Extent
from gate.model.policy import Policy
from gate.model.reason import Reason, Verdict
from gate.model.run import RunRequest
from gate.rules.case_test import EXCUSING_LEAD, FEWEST_FAILURES, FIRST_REPEATS
from gate.rules.classify import TRIES_FOR_A_GRADE, JudgedCase, Need
from gate.rules.evidence import Evidence, Rerun, mostly_graded
from gate.rules.judge import Judgement, judge
from gate.rules.threshold import runs_to_pool
from gate.rules.usage import usage_need

_FILLING_AT_ONCE = 5
_THRESHOLD_OR_CRITICAL = {Reason.BELOW_THRESHOLD, Reason.CRITICAL_FAILED}
_OVER_A_LIMIT = {Reason.TOKEN_INCREASE, Reason.LATENCY_INCREASE}
_FOR_WANT_OF_GRADES = {Reason.UNGRADED, Reason.CRITICAL_UNGRADED, Reason.NO_BASELINE, Reason.REGRESSIONS_UNKNOWN}
_OPEN = {*_FOR_WANT_OF_GRADES, Reason.TOO_LITTLE_EVIDENCE, Reason.USAGE_UNKNOWN}
"""The reasons that further runs can remove, or turn into a fail."""

Wanted = list[tuple[JudgedCase | None, Need]]
"""Needs, each with its case, or with None if it is the suite's."""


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
    if not policy.compares or not evidence.size:
        return []
    budget = min(evidence.budget(policy), room)
    rounds = (_requests(wanted, evidence, budget) for wanted in _questions(evidence, judgement, policy) if wanted)
    return next(filter(None, rounds), [])


def runs_to_fill(evidence: Evidence, policy: Policy) -> int:
    """How many more whole runs `baseline-runs` asks for. None are bought while the platform grades too little."""
    first, history = evidence.first, evidence.comparison.history
    fillers = [rerun.run for rerun in evidence.reruns if rerun.request.fills_history]
    if not first or not evidence.comparison.records or not all(map(mostly_graded, [first, *fillers])):
        return 0
    # Runs from before many losses count too, or one bad hour would have the whole history bought anew.
    extents = {Extent.WHOLE, Extent.PART} if first.partial or first.missing else {Extent.WHOLE}
    held = sum(run.extent in extents for run in history.runs) if history else 0
    return max(0, policy.baseline_runs - held - 1 - len(fillers))


def decided(evidence: Evidence, policy: Policy, pending: Sequence[Rerun]) -> bool:
    """Whether the verdict stands, whatever the rest of an unfinished round brings.

    A case counts only once all its results are in, so that stopping early changes no verdict.
    """
    if evidence.comparison.records or any(not rerun.request.keys for rerun in pending if not rerun.run.finished):
        return False
    after = evidence.after(pending)
    history_keys = {case.key: case.history_key for case in evidence.cases.values()}
    awaited = set()
    for rerun, sample in zip(pending, after.samples[len(after.samples) - len(pending) :], strict=True):
        if not rerun.run.finished:
            requested = (history_keys[key] for key in rerun.request.keys)
            awaited |= {key for key in requested if len(sample.results.get(key, ())) < rerun.request.repeats}
    judgement = judge(after, policy)
    if sum(each.regressed and each.key not in awaited for each in judgement.cases) > (policy.max_regressions or 0):
        return True
    return not awaited and judgement.verdict is Verdict.PASS


def _questions(evidence: Evidence, judgement: Judgement, policy: Policy) -> Iterator[Wanted]:
    """What the open questions need, the most pressing first. A round serves one of them."""
    reasons = {found.reason for found in judgement.findings}
    failed = {reason for reason in reasons if reason.verdict is Verdict.FAIL}
    if failed <= _OVER_A_LIMIT and (need := usage_need(evidence, policy)):
        yield [(None, need)]
    if policy.max_regressions is None:
        return
    # The base branch settles every case, red or not, so that no pull request is blamed for one.
    records = evidence.comparison.records
    doubts = {each.doubt.reason for each in judgement.cases if each.doubt}
    if judgement.pool and (records or reasons <= {Reason.BELOW_THRESHOLD, *_OPEN}):
        yield [(None, Need(runs_to_pool(judgement.pool, judgement.cases, policy), whole=True))]
    if records or (reasons and reasons <= _OPEN | doubts):
        if _in_outage(evidence):
            return
        open_cases: Wanted = [(each, each.need) for each in judgement.cases if each.need]
        suite: Wanted = [(None, judgement.suite.need)] if judgement.suite.need else []
        # Whole runs serve the single cases too, but the first repeats of those may decide the check for less.
        if any(each and not each.tally.passed and each.tally.failed < FEWEST_FAILURES for each, _ in open_cases):
            yield open_cases
        yield suite
        yield open_cases
        if reasons & _FOR_WANT_OF_GRADES:
            yield _grades(evidence, judgement)
    elif reasons <= _THRESHOLD_OR_CRITICAL | _OPEN and evidence.comparison.runs_base:
        yield _consulting_the_base(evidence, judgement)
        # Where it is cheap, the author also learns which of the failing cases the change broke.
        if evidence.chooses_cases:
            yield [(each, each.need) for each in judgement.cases if each.need]


def _in_outage(evidence: Evidence) -> bool:
    """Whether the first run and its retry both had few grades, with no base to show that the change is the cause."""
    if evidence.comparison.runs_base or not evidence.first or not evidence.reruns:
        return False
    return not mostly_graded(evidence.first) and not mostly_graded(evidence.reruns[-1].run)


def _grades(evidence: Evidence, judgement: Judgement) -> Wanted:
    """For the rules that only count grades. Which cases a run lost is not known, so those take a whole run."""
    if evidence.run and evidence.run.missing and len(evidence.whole_runs(of_base=False)) < TRIES_FOR_A_GRADE:
        return [(None, Need(1, whole=True))]
    return [(each, Need(1)) for each in judgement.ungraded if 1 + len(each.repeats) < TRIES_FOR_A_GRADE]


def _consulting_the_base(evidence: Evidence, judgement: Judgement) -> Wanted:
    """The verdict is a fail already. These runs only tell whether the base does any better."""
    reasons = {found.reason for found in judgement.findings}
    if Reason.BELOW_THRESHOLD in reasons and not evidence.whole_runs(of_base=True):
        return [(None, Need(base=1, whole=True))]
    need = Need(FIRST_REPEATS, EXCUSING_LEAD) if evidence.chooses_cases else Need(base=1)
    return [(each, need) for each in judgement.failed_critical if not each.on_base and not each.added]


def _requests(wanted: Wanted, evidence: Evidence, budget: int) -> list[RunRequest]:
    """The likeliest break sets the repeats. If the budget is short, the least likely wait, and then repeats shrink."""
    wanted = sorted(wanted, key=lambda pair: pair[1].odds, reverse=True)
    alone = [(each, need) for each, need in wanted if each and not need.whole]
    leader = wanted[0][1]
    if not evidence.chooses_cases or leader.whole or not alone:
        # A platform that cannot choose cases may still stop early, once it has run those that are named.
        named = not evidence.capabilities.chooses_cases and len(alone) == len(wanted)
        keys = [each.case.key for each, _ in alone if each and named]
        change = min(leader.change, budget // evidence.size)
        base = min(leader.base, budget // evidence.size - change)
        return [*_split(keys, change, 1, of_base=False), *_split(keys, base, 1, of_base=True)]
    change = next((need.change for _, need in alone if need.change), 0)
    base = next((need.base for _, need in alone if need.base), 0)
    if change + base > budget:
        change = min(change, (budget + 1) // 2 if base else budget)
        base = min(base, budget - change)
    change_keys, base_keys = [], []
    for each, need in alone:
        budget -= change * bool(need.change) + base * bool(need.base)
        if each is None or budget < 0:
            break
        change_keys += [each.case.key] if need.change else []
        base_keys += [each.case.key] if need.base else []
    most = evidence.capabilities.most_repeats
    return [
        *_split(change_keys, change if change_keys else 0, most, of_base=False),
        *_split(base_keys, base if base_keys else 0, most, of_base=True),
    ]


def _split(keys: Sequence[str], repeats: int, most: int, *, of_base: bool) -> list[RunRequest]:
    """More repeats than one run can hold become several runs."""
    chosen = tuple(dict.fromkeys(keys))
    return [RunRequest(chosen, min(repeats - done, most), of_base) for done in range(0, repeats, most)]
