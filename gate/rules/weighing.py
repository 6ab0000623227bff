"""Where each case stands on the results so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from gate.rules.losses import Losses, weigh_losses
from gate.rules.odds import Proof, Results, convicts, odds_broken, shortest_proof
from gate.rules.scales import Scales, scales_for
from gate.rules.trial import Means, Trial

# The odds at which a case is worth a suite-length of runs. One case run alone needs only its share of them.
ODDS_WORTH_A_WHOLE_RUN = 0.03
ODDS_WORTH_A_SUITE_OF_SINGLE_RUNS = 0.25
# A case that cannot be pursued is still named at these odds.
SUSPICIOUS_ODDS = 0.15
# A proof that needs more runs of one case than this is not attempted.
LONGEST_PROOF = 24
# A case that cannot be convicted gets this many runs a side to show that it is only flaky.
RUNS_TO_SHOW_A_FLAKE = 10


class Standing(Enum):
    REGRESSED = "regressed"
    OPEN = "open"
    UNPROVEN = "unproven"
    SUSPECT = "suspect"
    FAILS_ON_BASE = "fails-on-base"
    CLEARED = "cleared"


@dataclass(frozen=True)
class Weighing:
    standings: Mapping[str, Standing]  # Of each case that failed at least once on the change.
    fixed: tuple[str, ...]
    losses: Losses
    scales: Scales


def weigh(trials: Sequence[Trial], means: Means) -> Weighing:
    scales = scales_for(trials, means)
    standings = {trial.key: _standing(scales, results_of(trial), means) for trial in trials if trial.change.failed}
    apart = {key for key, standing in standings.items() if standing in (Standing.OPEN, Standing.REGRESSED)}
    settled = [trial for trial in trials if trial.key not in apart]
    pending = [trial for trial in trials if standings.get(trial.key) is Standing.OPEN]
    return Weighing(standings, _fixed(trials, scales), weigh_losses(settled, pending, scales.prior, means), scales)


def results_of(trial: Trial) -> Results:
    return Results(trial.history, trial.base, trial.change)


def runs_wanted(scales: Scales, results: Results, means: Means) -> Proof | None:
    """The affordable runs that could change the verdict on a case that is not convicted, if it is worth them."""
    if means.affordable == 0:
        return None
    proof = shortest_proof(scales, results, min(means.affordable, LONGEST_PROOF))
    if _flipped(results):
        return proof or _runs_to_show_a_flake(results, means)
    worth = ODDS_WORTH_A_SUITE_OF_SINGLE_RUNS / scales.cases if means.chooses_cases else ODDS_WORTH_A_WHOLE_RUN
    if odds_broken(scales, results) < worth:
        return None
    return proof


def _standing(scales: Scales, results: Results, means: Means) -> Standing:
    if convicts(scales, results):
        return Standing.REGRESSED
    if runs_wanted(scales, results, means):
        return Standing.OPEN
    if _flipped(results):
        return Standing.UNPROVEN
    if results.base.failed > results.base.passed:
        return Standing.FAILS_ON_BASE
    if odds_broken(scales, results) >= SUSPICIOUS_ODDS:
        return Standing.SUSPECT
    return Standing.CLEARED


def _flipped(results: Results) -> bool:
    """It never failed before the change, and has never passed since."""
    return results.history.failed == 0 and results.base.failed == 0 and results.change.passed == 0


def _runs_to_show_a_flake(results: Results, means: Means) -> Proof | None:
    """One pass on the change, or one failure on the base, would turn inconclusive into a pass."""
    change = max(RUNS_TO_SHOW_A_FLAKE - results.change.runs, 0)
    base = max(RUNS_TO_SHOW_A_FLAKE - results.base.runs, 0) if means.runs_base else 0
    if change == 0 and base == 0:
        return None
    return Proof(change, base)


def _fixed(trials: Sequence[Trial], scales: Scales) -> tuple[str, ...]:
    """A fix is a conviction with passes and failures swapped."""
    mirror = scales._replace(prior=scales.prior.mirrored())
    repeated = (trial for trial in trials if trial.change.passed > 1)
    return tuple(trial.key for trial in repeated if convicts(mirror, results_of(trial).mirrored()))
