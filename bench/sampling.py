"""Puts many simulated pull requests to the gate, and counts what it decides."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from decimal import Decimal
from math import sqrt
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple
from unittest.mock import patch

from bench import agents
from bench.checks import Agent, PullRequest, Setup, this_gate
from gate.history.model import FAIL, PASS
from gate.model.reason import Verdict
from gate.rules.case_test import likelihood_ratio

Population = Callable[[Random, int], list[float]]
Change = Callable[[Random, list[float]], list[float] | None]

SPOILT_SHARE = 1 / 4


@dataclass(frozen=True)
class Experiment:
    setup: Setup
    size: int
    change: Change = agents.unchanged
    """What the pull request does to the agent."""
    population: Population = agents.kept_suite
    drift: Change = agents.unchanged
    """What has happened to the base since its history was recorded."""
    bad_minute: bool = False
    """Whether a quarter of the cases fail in one run: half the time the first, and else one of the next three."""
    margin: int | None = None
    """By how many points the base's true pass rate exceeds `min-pass-rate`."""
    min_pass_rate: int = 0
    """Without a margin."""
    measured: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The pass chances of a real agent before and after an edit, in place of a population and a change."""
    constants: tuple[tuple[str, object], ...] = ()
    """Other values for constants of the rule, by their full names."""


class Figures(NamedTuple):
    """Shares are in percent."""

    red: float
    failed: float
    cost: float
    cost_margin: float
    """At 95%."""
    starts: float

    @property
    def green(self) -> float:
        return 100 - self.red


def measure(experiment: Experiment, trials: int, seed: str) -> Figures:
    """Each experiment has its own stream of numbers, so adding one moves no other's figures."""
    parts = (experiment.change, experiment.population, experiment.drift)
    name = f"{seed} {experiment.setup} {experiment.size} {[part.__name__ for part in parts]}"
    pulls = (_pull_request(Random(f"{name} {trial}"), experiment) for trial in range(trials))
    with ExitStack() as patches:
        for constant, value in experiment.constants:
            patches.enter_context(patch(constant, value))
            patches.callback(likelihood_ratio.cache_clear)
            likelihood_ratio.cache_clear()
        decisions = [this_gate(experiment.setup, pull) for pull in pulls]
    return Figures(
        red=100 * fmean(each.verdict.is_red for each in decisions),
        failed=100 * fmean(each.verdict is Verdict.FAIL for each in decisions),
        cost=fmean(each.cost for each in decisions),
        cost_margin=1.96 * pstdev(each.cost for each in decisions) / sqrt(trials),
        starts=fmean(each.starts for each in decisions),
    )


def _pull_request(random: Random, experiment: Experiment) -> PullRequest:
    past, base, change = _chances(random, experiment)
    runs = range(experiment.setup.history)
    history = ["".join([PASS if random.random() < chance else FAIL for _ in runs]) for chance in past]
    rate = experiment.min_pass_rate
    if experiment.margin is not None:
        rate = min(100 * fmean(base) - experiment.margin, 100)
    spoilt = _bad_minute(random, len(base)) if experiment.bad_minute else None
    return PullRequest(history, _agent(random, base), _agent(random, change), Decimal(f"{rate:.2f}"), spoilt)


def _chances(random: Random, experiment: Experiment) -> tuple[Sequence[float], Sequence[float], Sequence[float]]:
    """In the history, on the base and on the change. A suite with no case to break is drawn again."""
    if experiment.measured:
        return experiment.measured[0], *experiment.measured
    while True:
        past = experiment.population(random, experiment.size)
        base = experiment.drift(random, past)
        if base and (change := experiment.change(random, base)):
            return past, base, change


def _agent(random: Random, chances: Sequence[float]) -> Agent:
    return lambda number: random.random() < chances[number]


def _bad_minute(random: Random, size: int) -> Callable[[int, int], bool]:
    bad_run = random.choice([0, 0, 0, 1, 2, 3])
    victims = set(random.sample(range(size), round(size * SPOILT_SHARE)))
    return lambda run, number: run == bad_run and number in victims
