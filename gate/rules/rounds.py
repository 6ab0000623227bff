"""What to run next."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.rules.losses import Loss
from gate.rules.odds import Proof, odds_broken
from gate.rules.trial import Means, Trial
from gate.rules.weighing import Standing, Weighing, results_of, runs_wanted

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

    def cost(self, means: Means) -> int:
        if means.chooses_cases:
            return len(self.change_keys) * self.change_repeats + len(self.base_keys) * self.base_repeats
        return means.size * (self.change_repeats + self.base_repeats)


def next_round(trials: Sequence[Trial], weighing: Weighing, means: Means) -> Round | None:
    wanted = _wanted_by_open_cases(trials, weighing, means)
    if wanted:
        return _round_for_cases(wanted, means)
    if weighing.losses.finding is Loss.OPEN:
        return _round_for_losses(trials, means)
    return None


def _wanted_by_open_cases(trials: Sequence[Trial], weighing: Weighing, means: Means) -> dict[str, Proof]:
    """The likeliest break comes first."""
    suspects = [trial for trial in trials if weighing.standings.get(trial.key) is Standing.OPEN]
    suspects.sort(key=lambda trial: odds_broken(weighing.scales, results_of(trial)), reverse=True)
    wanted = {trial.key: runs_wanted(weighing.scales, results_of(trial), means) for trial in suspects}
    return {key: proof for key, proof in wanted.items() if proof}


def _round_for_cases(wanted: dict[str, Proof], means: Means) -> Round:
    """The likeliest break sets the repeats. If the budget is short they shrink, and then the least likely wait."""
    schedule = SINGLE_CASE_REPEATS if means.chooses_cases else WHOLE_RUN_REPEATS
    most = schedule[min(means.rounds_done, len(schedule) - 1)]
    leader = next(iter(wanted.values()))
    for limit in range(most, 0, -1):
        planned = _round(wanted, min(leader.change, limit), min(leader.base, limit))
        if planned.cost(means) <= means.budget:
            return planned
    if leader.change and leader.base and means.affordable > 1:
        return _round(_first(wanted, means.affordable // 2), 1, 1)
    if leader.base:
        return _round(_first(wanted, means.affordable), 0, 1)
    return _round(_first(wanted, means.affordable), 1, 0)


def _first(wanted: dict[str, Proof], count: int) -> dict[str, Proof]:
    return dict(list(wanted.items())[:count])


def _round(wanted: dict[str, Proof], change_repeats: int, base_repeats: int) -> Round:
    change_keys = tuple(key for key, proof in wanted.items() if proof.change) if change_repeats else ()
    base_keys = tuple(key for key, proof in wanted.items() if proof.base) if base_repeats else ()
    return Round(change_keys, change_repeats, base_keys, base_repeats)


def _round_for_losses(trials: Sequence[Trial], means: Means) -> Round:
    """Every case once more: on both sides if that is affordable, else on the side that has had fewer runs."""
    keys = tuple(trial.key for trial in trials)
    if not means.runs_base:
        return Round(keys, 1, (), 0)
    if means.budget >= 2 * means.size:
        return Round(keys, 1, keys, 1)
    if min(trial.base.runs for trial in trials) < min(trial.change.runs for trial in trials):
        return Round((), 0, keys, 1)
    return Round(keys, 1, (), 0)
