"""The standard of proof for one check."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from gate.rules.losses import strays_from_history
from gate.rules.prior import Prior, fit_prior
from gate.rules.tally import Tally
from gate.rules.trial import Means, Trial

# The odds that a conviction needs. Each blocks an unchanged agent in about one check of a hundred.
# Where runs are plentiful, more proof costs little. Where they are few, bad luck has few tries.
HIGHEST_BAR, LOWEST_BAR = 27.0, 8.8
BAR_PER_WHOLE_RUN = 2.0
# A bar below the highest is safe as it stands only for a case whose history is this long.
LONG_HISTORY = 30
# The chance that a case's history no longer describes it: as a rule, and once many cases are seen to stray.
STALE_CHANCE, STALE_CHANCE_AFTER_DRIFT = 0.01, 0.99
# A case that drift has broken may still pass a few times on the base by luck.
BASE_PASSES_WITH_SINGLE_RUNS = 5


class Scales(NamedTuple):
    prior: Prior
    cases: int
    bar: float  # The odds that a conviction needs, before allowing for the case's history and runs.
    stale_chance: float
    base_passes: int  # The fewest fresh passes on the base that a conviction needs; 0 if the base cannot be run.

    def bar_for(self, history: Tally) -> float:
        shortness = max(LONG_HISTORY / max(history.runs, 1), 1)
        return min(self.bar * sqrt(shortness), HIGHEST_BAR)


def scales_for(trials: Sequence[Trial], means: Means) -> Scales:
    prior = fit_prior(_unbiased_record(trial, means) for trial in trials)
    cases = max(len(trials), 1)
    bar = _bar(trials, means)
    if not means.runs_base:
        return Scales(prior, cases, bar, stale_chance=0.0, base_passes=0)
    stale_chance = STALE_CHANCE_AFTER_DRIFT if strays_from_history(trials, prior) else STALE_CHANCE
    return Scales(prior, cases, bar, stale_chance, _base_passes(means))


def _unbiased_record(trial: Trial, means: Means) -> Tally:
    """Whole runs of the base show how flaky the suite is. Runs of chosen cases would show only the worst."""
    return trial.history if means.chooses_cases else trial.history.plus(trial.base)


def _bar(trials: Sequence[Trial], means: Means) -> float:
    if means.chooses_cases:
        return HIGHEST_BAR
    done = max((trial.base.runs + trial.change.runs for trial in trials), default=0)
    return max(BAR_PER_WHOLE_RUN * (done + means.affordable), LOWEST_BAR)


def _base_passes(means: Means) -> int:
    """No more than the default budget can pay for, which is little with whole runs or a tiny suite."""
    if not means.chooses_cases:
        return 1
    return min(BASE_PASSES_WITH_SINGLE_RUNS, max(means.size // 2, 1))
