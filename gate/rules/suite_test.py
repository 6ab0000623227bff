"""The test of the whole suite: do its cases pass less often, though none is shown to be broken?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from gate.history.model import Tally
from gate.model.policy import Policy
from gate.model.reason import Finding
from gate.rules.case_test import FIRST_REPEATS, State
from gate.rules.classify import SHARED_CHANGE, JudgedCase, Need, usable_history
from gate.rules.evidence import Evidence, tally_in

HARMLESS_DROP = 0.03
"""The fall in the pass rate that a harmless edit is allowed."""
VARIANCE = 1 / 8
"""Of one result, as among real agents. Were it estimated, another failure could lower the score."""
BLOCKING_Z, OPEN_Z = 2.0, 1.0
"""By how many standard errors the fall must exceed a harmless one to block, and to be worth another run."""
FEWEST_CASES = 3
"""Fewer than this are not "many"."""

Tallies = Mapping[str, Tally]
"""Results by case."""


@dataclass(frozen=True)
class Drop:
    """The mean pass rates of the cases that have results on both sides."""

    cases: int = 0
    before: float = 0
    after: float = 0
    z: float = 0
    """By how many standard errors the fall exceeds a harmless one."""


def drop_of(before: Tallies, runs: Sequence[Tallies], spared: int = 0) -> Drop:
    """`spared` leaves out that many cases, those that fell most."""
    pairs = [(before[key], tally) for key, tally in pooled(runs).items() if key in before]
    rates = [(old.passed / old.runs, new.passed / new.runs, old, new) for old, new in pairs if old.runs and new.runs]
    if spared:
        rates = sorted(rates, key=lambda rate: rate[1] - rate[0])[spared:]
    if not rates:
        return Drop()
    old_rate = sum(rate[0] for rate in rates) / len(rates)
    new_rate = sum(rate[1] for rate in rates) / len(rates)
    error = sqrt(VARIANCE * sum(1 / old.runs + 1 / new.runs for _, _, old, new in rates)) / len(rates)
    return Drop(len(rates), old_rate, new_rate, (old_rate - new_rate - HARMLESS_DROP) / error)


def pooled(runs: Sequence[Tallies]) -> Tallies:
    if len(runs) == 1:
        return runs[0]
    tallies: dict[str, Tally] = {}
    for run in runs:
        for key, tally in run.items():
            tallies[key] = tallies[key].plus(tally) if key in tallies else tally
    return tallies


@dataclass(frozen=True)
class SuiteTest:
    state: State = State.CLEARED
    drop: Drop = Drop()
    need: Need | None = None
    doubt: Finding | None = None
    """Why it is no excuse that the base does as badly."""


def suite_test(cases: Sequence[JudgedCase], evidence: Evidence, policy: Policy) -> SuiteTest:
    """It counts whole runs only, since repeats are chosen for their failures."""
    comparison, allowed = evidence.comparison, policy.max_regressions or 0
    regressed = sum(each.regressed for each in cases)
    tested = [each for each in cases if not each.quarantined and not each.regressed]
    # The cases that `max-regressions` still tolerates are left out, as those that fell most.
    spared = max(allowed - regressed, 0)
    if sum(each.tally.failed > 0 for each in tested) < max(FEWEST_CASES, spared + 1):
        return SuiteTest()
    history = {each.key: usable_history(each.record, comparison) for each in tested}
    runs, base_runs = (
        [{key: sample.tallies[key] for key in history if key in sample.results} for sample in samples]
        for samples in (evidence.whole_runs(of_base=False), evidence.whole_runs(of_base=True))
    )
    state, drop = _state(history, base_runs, runs, spared, runs_base=comparison.runs_base)
    doubt = evidence.base_doubt or (SHARED_CHANGE if comparison.other_changes else None)
    if doubt and base_runs and state in (State.CLEARED, State.POSSIBLE):
        by_history, drop_by_history = _state(history, [], runs, spared, runs_base=False)
        if by_history is State.BROKEN:
            return SuiteTest(State.LIKELY, drop_by_history, doubt=doubt)
    if state is State.CLEARED and len(runs) == 1 and _suspects_z(tested, history) >= BLOCKING_Z:
        state = State.POSSIBLE
    if state is State.BROKEN and any(each.need and not each.tally.passed for each in tested):
        # The fall may come from a few broken cases, so those are settled first.
        return SuiteTest(State.LIKELY, drop)
    may_rest = state is State.POSSIBLE and evidence.out_of_time
    if state in (State.CLEARED, State.BROKEN) or may_rest or evidence.budget(policy) < evidence.size:
        return SuiteTest(state, drop)
    has_history = 2 * sum(tally.runs > 0 for tally in history.values()) > len(history)
    lag = len(runs) - len(base_runs)
    if comparison.runs_base and not has_history:
        need = Need(1, max(lag + 1, 0), whole=True)
    elif comparison.runs_base and lag > 0 and len(runs) > 2 and drop.z >= BLOCKING_Z:
        # Beside a history, the base only confirms what that has shown.
        need = Need(base=lag, whole=True)
    else:
        need = Need(max(len(runs) - 1, 1), whole=True)
    return SuiteTest(state, drop, need)


def _state(
    history: Tallies, base_runs: Sequence[Tallies], runs: Sequence[Tallies], spared: int, *, runs_base: bool
) -> tuple[State, Drop]:
    before = pooled([history, *base_runs])
    drop = drop_of(before, runs, spared)
    if drop.z < OPEN_Z:
        return State.CLEARED, drop
    if len(runs) > 1:
        # A bad minute spoils one run, so the fall must show whichever run is left out.
        least = min(drop_of(before, [*runs[:place], *runs[place + 1 :]], spared).z for place in range(len(runs)))
        fresh = drop_of(pooled(base_runs), runs, spared).z
        if least < 0 or fresh < 0:
            return State.CLEARED, drop
        if least >= BLOCKING_Z and (fresh >= BLOCKING_Z or not runs_base):
            return State.BROKEN, drop
        if base_runs and fresh < OPEN_Z:
            return State.POSSIBLE, drop
    return State.LIKELY if drop.z >= BLOCKING_Z else State.POSSIBLE, drop


def _suspects_z(cases: Sequence[JudgedCase], history: Tallies) -> float:
    """The first repeats of the failing cases prove nothing, but tell for free whether a whole run is worth its cost."""
    suspects = [each for each in cases if each.repeats]
    before = {each.key: history[each.key].plus(tally_in(each.on_base[:FIRST_REPEATS])) for each in suspects}
    return drop_of(before, [{each.key: tally_in(each.repeats[:FIRST_REPEATS]) for each in suspects}]).z
