"""How flaky this suite's cases tend to be, learnt from its own history."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import lgamma
from typing import NamedTuple

from gate.rules.tally import Tally

# Imagined cases that join every fit, so that a small suite or a short history is taken to be ordinarily flaky.
TYPICAL_CASES = (Tally(10, 0), Tally(10, 0), Tally(10, 0), Tally(10, 0), Tally(9, 1), Tally(7, 3), Tally(3, 7))
# From "each case always passes or always fails" to "the cases are much alike".
STRENGTHS = (0.5, 1, 2, 3, 5, 8)
# No suite, however clean, rules out a flaky case or a sound one.
LOWEST_MEAN, HIGHEST_MEAN = 0.05, 0.98
# Cases share few distinct tallies, so remembering answers makes a large suite cheap to weigh again.
REMEMBERED = 2**16


class Prior(NamedTuple):
    """A Beta distribution of pass chances, as the passes and failures that a case is credited with in advance."""

    passes: float
    failures: float

    def after(self, seen: Tally) -> "Prior":
        return Prior(self.passes + seen.passed, self.failures + seen.failed)

    def mirrored(self) -> "Prior":
        return Prior(passes=self.failures, failures=self.passes)


def fit_prior(histories: Iterable[Tally]) -> Prior:
    counts = Counter(TYPICAL_CASES)
    counts.update(histories)
    del counts[Tally()]
    mean = _mean_pass_rate(counts)
    candidates = [Prior(mean * strength, (1 - mean) * strength) for strength in STRENGTHS]
    return max(candidates, key=lambda prior: _log_fit(prior, counts))


@lru_cache(REMEMBERED)
def log_chance(prior: Prior, results: Tally) -> float:
    """The logarithm of the chance of these results, in one given order."""
    return _log_beta(prior.after(results)) - _log_beta(prior)


def _mean_pass_rate(counts: Counter[Tally]) -> float:
    mean = sum(cases * tally.passed / tally.runs for tally, cases in counts.items()) / counts.total()
    # Rounding lets like suites share remembered answers.
    return min(max(round(mean, 2), LOWEST_MEAN), HIGHEST_MEAN)


def _log_fit(prior: Prior, counts: Counter[Tally]) -> float:
    return sum(cases * log_chance(prior, tally) for tally, cases in counts.items())


def _log_beta(prior: Prior) -> float:
    return lgamma(prior.passes) + lgamma(prior.failures) - lgamma(prior.passes + prior.failures)
