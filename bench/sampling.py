"""Puts many simulated pull requests to a rule, and counts what it decides."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple

from bench import agents
from bench.checks import Agent, Decision, PullRequest, Rule, Setup, this_gate
from gate.history.model import FAIL, PASS
from gate.model.reason import Verdict

# Standard errors in a margin of 95%.
Z = 1.96

Population = Callable[[Random, int], list[float]]
Harm = Callable[[Random, list[float]], list[float] | None]


@dataclass(frozen=True)
class Experiment:
    setup: Setup
    size: int
    trials: int
    harm: Harm | None = None
    """What the pull request does to the agent."""
    population: Population = agents.kept_suite
    rule: Rule = this_gate
    drift: Harm | None = None
    """What has happened to the base since its history was recorded."""


class Estimate(NamedTuple):
    value: float
    margin: float


class Figures(NamedTuple):
    """Shares are in percent."""

    red: Estimate
    failed: Estimate
    not_failed: Estimate
    silent: Estimate  # Green, with no case named as under suspicion.
    cost: Estimate
    rounds: Estimate


def measure(experiment: Experiment, seed: str) -> Figures:
    """Each experiment has its own stream of numbers, so adding one moves no other's figures."""
    setup = experiment.setup
    parts = (experiment.harm, experiment.population, experiment.drift)
    random = Random(f"{seed} {setup} {experiment.size} {[part.__name__ for part in parts if part]}")
    return figures_of([experiment.rule(setup, _pull_request(random, experiment)) for _ in range(experiment.trials)])


def figures_of(decisions: Sequence[Decision]) -> Figures:
    return Figures(
        red=_share(each.verdict.is_red for each in decisions),
        failed=_share(each.verdict is Verdict.FAIL for each in decisions),
        not_failed=_share(each.verdict is not Verdict.FAIL for each in decisions),
        silent=_share(each.verdict is Verdict.PASS and not each.named for each in decisions),
        cost=_mean([each.cost for each in decisions]),
        rounds=_mean([each.rounds for each in decisions]),
    )


def _pull_request(random: Random, experiment: Experiment) -> PullRequest:
    """A suite with no reliable case to break is drawn again."""
    while True:
        past = experiment.population(random, experiment.size)
        base = experiment.drift(random, past) if experiment.drift else past
        change = experiment.harm(random, base) if experiment.harm and base else base
        if base and change:
            history = [_marks(random, chance, experiment.setup.history) for chance in past]
            return PullRequest(history, _agent(random, base), _agent(random, change))


def _marks(random: Random, chance: float, runs: int) -> str:
    return "".join([PASS if random.random() < chance else FAIL for _ in range(runs)])


def _agent(random: Random, chances: Sequence[float]) -> Agent:
    return lambda number: random.random() < chances[number]


def _share(events: Iterable[bool]) -> Estimate:
    """The margin is Agresti and Coull's, which does not vanish when nothing was seen."""
    seen = list(events)
    trials = len(seen) + Z**2
    centre = (sum(seen) + Z**2 / 2) / trials
    return Estimate(100 * sum(seen) / len(seen), 100 * Z * sqrt(centre * (1 - centre) / trials))


def _mean(values: Sequence[float]) -> Estimate:
    return Estimate(fmean(values), Z * pstdev(values) / sqrt(len(values)))
