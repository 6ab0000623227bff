"""A short, seeded `make simulate`. So few trials catch only a gross fault, so each limit allows for the margin."""

from math import comb

import pytest

from bench import agents, rivals, targets
from bench.checks import Setup, this_gate
from bench.replay import read_runs, replay
from bench.sampling import Experiment, measure

SEED, TRIALS, SIZE = "quick", 200, 20


def at_most(found, limit):
    return found.value - found.margin <= limit


@pytest.mark.parametrize("target", targets.TARGETS, ids=lambda target: str(target.setup))
def test_the_rule_is_within_reach_of_its_targets(target):
    unchanged = measure(Experiment(target.setup, SIZE, TRIALS), SEED)
    broken = measure(Experiment(target.setup, SIZE, TRIALS, agents.with_break), SEED)
    assert at_most(unchanged.red, target.red)
    assert at_most(unchanged.cost, target.cost)
    assert at_most(broken.not_failed, target.missed or 25)


def test_many_small_losses_are_caught():
    setup = Setup(chooses_cases=False, history=targets.LOSSES_HISTORY)
    found = measure(Experiment(setup, targets.LOSSES_SIZE, 100, agents.with_small_losses), SEED)
    assert at_most(found.not_failed, 100 - targets.LOSSES_CAUGHT)


def test_a_short_history_on_few_whole_runs_seldom_convicts_an_unchanged_agent():
    found = measure(Experiment(Setup(False, history=6, confirm_runs=5), SIZE, 1000), SEED)
    assert found.failed.value <= targets.MOST_FAILED


def test_the_simulation_tells_a_bad_rule_from_a_good_one():
    old = measure(
        Experiment(targets.WITH_HISTORY.setup, SIZE, TRIALS, agents.with_break, rule=rivals.steady_in_ten), SEED
    )
    assert not at_most(old.not_failed, targets.WITH_HISTORY.missed)


def test_a_replay_tries_every_order_of_the_recorded_runs(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("agent,marks\no3,PFFF\no3,PPPP\nunknown,PFFF\n")
    for rule in (rivals.steady_in_ten, this_gate):
        red = [decision.verdict.is_red for decision in replay(rule, read_runs(path))]
        assert red == [True] * 6 + [False] * 18


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("gpt-4o, tool calling", (0.380, 0.237, 0.185, 0.160)),
        ("gpt-4o, Act", (0.365, 0.217, 0.160, 0.140)),
        ("gpt-4o, ReAct", (0.325, 0.233, 0.185, 0.160)),
    ],
)
def test_the_tau_bench_counts_give_its_published_figures(name, published):
    counts = agents.TAU_BENCH_AGENTS[name]
    for k, figure in enumerate(published, 1):
        all_pass = sum(cases * comb(passes, k) for passes, cases in enumerate(counts)) / comb(agents.RUNS, k)
        assert round(all_pass / sum(counts), 3) == figure
