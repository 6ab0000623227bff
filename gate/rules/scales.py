"""The standard of proof for one check."""

from collections.abc import Sequence
from typing import NamedTuple

from gate.rules.losses import strays_from_history
from gate.rules.prior import Prior, fit_prior
from gate.rules.trial import Means, Trial

# Both block an unchanged agent in about one check of a hundred. Where runs are plentiful, more proof costs little.
BAR_WITH_FEW_RUNS = 8.8
BAR_WITH_MANY_RUNS = 22.0
# The first run and five more.
FEW_WHOLE_RUNS = 6
# The chance that a case's history no longer describes it: as a rule, and once many cases are seen to stray.
STALE_CHANCE, STALE_CHANCE_AFTER_DRIFT = 0.01, 0.99
# A case that drift has broken may still pass a few times on the base by luck.
BASE_PASSES_WITH_SINGLE_RUNS = 5


class Scales(NamedTuple):
    prior: Prior
    cases: int
    bar: float  # The odds that a conviction needs, before allowing for the number of runs.
    stale_chance: float
    base_passes: int  # The fewest fresh passes on the base that a conviction needs; 0 if the base cannot be run.


def scales_for(trials: Sequence[Trial], means: Means) -> Scales:
    prior = fit_prior(trial.history for trial in trials)
    cases = max(len(trials), 1)
    bar = BAR_WITH_MANY_RUNS if _runs_are_plentiful(trials, means) else BAR_WITH_FEW_RUNS
    if not means.runs_base:
        return Scales(prior, cases, bar, stale_chance=0.0, base_passes=0)
    stale_chance = STALE_CHANCE_AFTER_DRIFT if strays_from_history(trials, prior) else STALE_CHANCE
    return Scales(prior, cases, bar, stale_chance, _base_passes(means))


def _runs_are_plentiful(trials: Sequence[Trial], means: Means) -> bool:
    if means.chooses_cases:
        return True
    done = max((trial.base.runs + trial.change.runs for trial in trials), default=0)
    return done + means.affordable > FEW_WHOLE_RUNS


def _base_passes(means: Means) -> int:
    """No more than the default budget can pay for, which is little with whole runs or a tiny suite."""
    if not means.chooses_cases:
        return 1
    return min(BASE_PASSES_WITH_SINGLE_RUNS, max(means.size // 2, 1))
