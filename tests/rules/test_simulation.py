"""A short, seeded `make simulate`. So few trials catch only a gross fault."""

import time
from math import comb

import pytest

from bench import agents
from bench.regressions import LONG_WHOLE, TARGETS, read_edits
from bench.sampling import Experiment, measure
from tests.rules.scripted import BESIDE_BASE, STEADY, checked

SEED, TRIALS, SIZE = "quick", 100, 20
LEEWAY = 8
"""In points: about three standard errors of so few trials."""


@pytest.mark.slow
@pytest.mark.parametrize("setup", TARGETS, ids=str)
def test_the_rule_is_within_reach_of_its_targets(setup):
    same, broken = (
        measure(Experiment(setup, SIZE, how), TRIALS, SEED) for how in (agents.unchanged, agents.with_break)
    )
    target = TARGETS[setup]
    assert same.red <= target.unchanged_red + LEEWAY / 2 and broken.green <= target.break_green + LEEWAY
    assert same.cost <= target.costs[0] + 2 * same.cost_margin


def test_many_small_losses_are_caught():
    assert measure(Experiment(LONG_WHOLE, 50, agents.with_small_losses), 30, SEED).green <= 10


@pytest.mark.slow
def test_the_time_to_judge_grows_linearly_with_the_suite():
    def seconds(size):
        began = time.process_time()
        assert (
            checked(BESIDE_BASE, ["F", *["FP"] * (size // 10)], ["PPPPPPPPFP", STEADY], size=size).reason
            == "regressions"
        )
        return time.process_time() - began

    assert seconds(10_000) < 8 * seconds(2_500)


def test_measured_edits_are_read_case_by_case_in_any_order(tmp_path):
    path = tmp_path / "edits.csv"
    path.write_text("prompt,case,marks\nbase,1,PP\nbase,2,PF\nedit,2,FF\nedit,1,PPPF\n")
    assert read_edits(path) == {"base": (1, 0.5), "edit": (0.75, 0)}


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
