"""Suites that are as flaky as real agents. A suite is the list of its cases' pass chances.

The counts are derived from the MCPMark team's published results (eval-sys/mcpmark-experiments at 8f674f0):
127 tool-use tasks, four runs each. The agents here are those that pass a quarter of their runs or more.
"""

from collections.abc import Mapping
from functools import cache
from itertools import product
from math import exp, lgamma
from random import Random

Counts = tuple[int, ...]

RUNS = 4
WHOLE_SIZE = 127
KEPT_SIZES = (20, 50, 100)
# A team keeps the cases that passed three or four times.
KEPT_PASSES = (3, 4)
ANY_PASSES = (0, 1, 2, 3, 4)
WORKING, BROKEN, PARTLY_BROKEN = 0.7, 0.05, 0.15
REWORD_DEVIATION = 0.7

# How many cases passed 0, 1, 2, 3 and 4 times.
AGENTS = {
    "claude-opus-4-5-high": (59, 14, 4, 7, 43),
    "claude-sonnet-4": (70, 16, 12, 13, 16),
    "claude-sonnet-4-5": (68, 11, 13, 14, 21),
    "claude-sonnet-4-high": (75, 11, 13, 5, 23),
    "claude-sonnet-4-low": (77, 15, 4, 8, 23),
    "deepseek-v3-2-chat": (68, 15, 13, 14, 17),
    "deepseek-v3-2-thinking": (62, 12, 11, 15, 27),
    "gemini-3-pro-high": (42, 8, 13, 16, 48),
    "gemini-3-pro-low": (41, 13, 13, 21, 39),
    "gpt-5-2-high": (42, 6, 8, 14, 57),
    "gpt-5-high": (43, 7, 18, 17, 42),
    "gpt-5-low": (47, 11, 14, 21, 34),
    "gpt-5-medium": (40, 12, 13, 19, 43),
    "gpt-5-mini-high": (68, 13, 18, 7, 21),
    "gpt-5-mini-medium": (69, 17, 13, 16, 12),
    "grok-4": (70, 13, 7, 14, 23),
    "o3": (72, 21, 10, 8, 16),
}

# Another benchmark, on which nothing was tuned: the 50 airline support tasks of tau-bench (sierra-research/tau-bench
# at 034a267). Its README gives pass^1 to pass^4, and these counts of four runs give exactly those figures.
TAU_BENCH_AGENTS = {
    "gpt-4o, tool calling": (16, 13, 8, 5, 8),
    "gpt-4o, Act": (17, 11, 11, 4, 7),
    "gpt-4o, ReAct": (26, 4, 7, 5, 8),
}


@cache
def fit_beta(counts: Counts) -> tuple[float, float]:
    """Maximum likelihood, by climbing in ever smaller steps."""
    best, step = (1.0, 1.0), 2.0
    while step > 1.0001:
        factors = product((1, step, 1 / step), repeat=2)
        nearby = [(best[0] * for_a, best[1] * for_b) for for_a, for_b in factors]
        better = max(nearby, key=lambda shape: _log_likelihood(counts, *shape))
        if better == best:
            step **= 0.5
        best = better
    return best


def kept_suite(random: Random, size: int) -> list[float]:
    return _suite(random, size, KEPT_PASSES, AGENTS)


def whole_suite(random: Random, size: int = WHOLE_SIZE) -> list[float]:
    return _suite(random, size, ANY_PASSES, AGENTS)


def kept_tau_suite(random: Random, size: int) -> list[float]:
    return _suite(random, size, KEPT_PASSES, TAU_BENCH_AGENTS)


def whole_tau_suite(random: Random, size: int) -> list[float]:
    return _suite(random, size, ANY_PASSES, TAU_BENCH_AGENTS)


def steady_suite(random: Random, size: int) -> list[float]:
    """Made up: a fifth of the cases are flaky, two always fail, and the rest hardly ever do."""
    unsteady = [random.uniform(0.4, 0.9) for _ in range(round(size / 5))] + [0.0, 0.0]
    return [0.995] * (size - len(unsteady)) + unsteady


def shaky_suite(random: Random, size: int) -> list[float]:
    """Made up: every case fails now and then."""
    return [random.betavariate(8, 2) for _ in range(size)]


def uniform_suite(random: Random, size: int) -> list[float]:
    """Made up: any pass chance is as likely as any other."""
    return [random.random() for _ in range(size)]


def with_break(random: Random, suite: list[float], chance: float = BROKEN) -> list[float] | None:
    """Any one case that works is broken. None if the suite has no such case."""
    working = [index for index, before in enumerate(suite) if before >= WORKING]
    if not working:
        return None
    changed = list(suite)
    changed[random.choice(working)] = chance
    return changed


def with_partial_break(random: Random, suite: list[float]) -> list[float] | None:
    return with_break(random, suite, PARTLY_BROKEN)


def unchanged(random: Random, suite: list[float]) -> list[float]:
    return suite


def reworded(random: Random, suite: list[float]) -> list[float]:
    """Each case's log-odds move by a draw of their own."""
    factors = [exp(random.gauss(0, REWORD_DEVIATION)) for _ in suite]
    return [chance * factor / (chance * factor + 1 - chance) for chance, factor in zip(suite, factors, strict=True)]


def with_small_losses(random: Random, suite: list[float], share: float = 1 / 3) -> list[float]:
    """This share of the cases passes half as often."""
    harmed = set(random.sample(range(len(suite)), round(len(suite) * share)))
    return [chance / 2 if index in harmed else chance for index, chance in enumerate(suite)]


def _suite(random: Random, size: int, allowed_passes: tuple[int, ...], agents: Mapping[str, Counts]) -> list[float]:
    counts = random.choice(list(agents.values()))
    a, b = fit_beta(counts)
    drawn = random.choices(allowed_passes, weights=[counts[passes] for passes in allowed_passes], k=size)
    return [random.betavariate(a + passes, b + RUNS - passes) for passes in drawn]


def _log_likelihood(counts: Counts, a: float, b: float) -> float:
    return sum(
        cases * (_log_beta(a + passes, b + RUNS - passes) - _log_beta(a, b)) for passes, cases in enumerate(counts)
    )


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
