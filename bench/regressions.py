"""A seeded simulation of the regression rule, through the gate's own loop: `make simulate`.

It exits with 1 if an error rate misses its target by more than the margin of its trials.
"""

import argparse
import csv
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from bench import agents
from bench.checks import Setup
from bench.harness import table
from bench.sampling import Experiment, Figures, measure
from gate.history.model import PASS

# No constant of the rule was chosen on this seed. Tune with another.
SEED = "published"
MANY_TRIALS, FEW_TRIALS, ABLATION_TRIALS = 600, 200, 600

CHOSEN = Setup(chooses_cases=True, history=10)
BESIDE_BASE = Setup(chooses_cases=True, history=0, runs_base=True)
WHOLE = Setup(chooses_cases=False, history=10)
LONG_WHOLE = Setup(chooses_cases=False, history=30)
STAGING = Setup(chooses_cases=False, history=10, runs_base=True)
LOCAL = replace(BESIDE_BASE, local=True)


class Target(NamedTuple):
    """The most, in percent, and in suite-lengths for 20, 50 and 100 cases."""

    unchanged_red: float
    reword_red: float
    break_green: float
    costs: tuple[float, float, float]


TARGETS = {
    CHOSEN: Target(1, 5, 10, (1.7, 1.7, 1.7)),
    BESIDE_BASE: Target(1, 6, 8, (2.6, 2.6, 2.6)),
    WHOLE: Target(2, 10, 14, (3, 5, 6.5)),
    LONG_WHOLE: Target(1.5, 11, 11, (2.6, 4, 5.5)),
}
MILD_EDIT_RED, LOSSES_GREEN, THRESHOLD_RED = 3, 10, 4
MILD_STEP = 0.3
"""An edit is mild if it moves no case's measured pass rate by more."""

POPULATIONS = {
    "MCPMark, all 127 cases": (agents.whole_suite, agents.WHOLE_SIZE),
    "tau-bench, 20 kept cases": (agents.kept_tau_suite, 20),
    "tau-bench, all 50 cases": (agents.whole_tau_suite, 50),
    "Made up: 50 cases, a fifth flaky and the rest at 99.5%": (agents.steady_suite, 50),
    "Made up: 50 cases from Beta(8, 2)": (agents.shaky_suite, 50),
    "Made up: 50 cases with any chance equally likely": (agents.uniform_suite, 50),
}


@dataclass
class Simulation:
    pool: Executor
    seed: str
    scale: float
    misses: list[str] = field(default_factory=list)
    dearer: list[str] = field(default_factory=list)
    """The costs that are over their targets. Cost is given up first, so they fail nothing."""

    def trials(self, usual: int) -> int:
        return max(round(usual * self.scale), 1)

    def run(self, experiments: Iterable[Experiment], trials: int) -> list[Figures]:
        return list(self.pool.map(measure, experiments, repeat(self.trials(trials)), repeat(self.seed)))

    def sizes(self, setup: Setup, trials: int, **fields) -> list[Figures]:
        return self.run((Experiment(setup, size, **fields) for size in agents.KEPT_SIZES), trials)

    def require_share(self, what: str, found: float, most: float, trials: int) -> None:
        if found > most + 1.96 * sqrt(most * (100 - most) / self.trials(trials)):
            self.misses.append(f"{what} is {found:.1f}%, over {most}%")

    def heading(self, title: str, trials: int) -> None:
        print(f"\n## {title}\n\n{self.trials(trials):,} trials a figure.\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    edits = "a CSV file with a real agent's results under several prompts"
    parser.add_argument("--edits", type=Path, default=os.environ.get("REWORDED_PROMPTS"), help=edits)
    parser.add_argument("--seed", default=SEED)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="print only this section")
    parser.add_argument("--jobs", type=int, help="processes; by default, one a core")
    options = parser.parse_args()
    if options.edits and not options.edits.is_file():
        parser.error(f"{options.edits} is not a file")
    print("Shares are in percent. Three figures in a cell are for 20, 50 and 100 cases. Cost is in suite-lengths,")
    print("for an unchanged agent and with the first run.")
    with ProcessPoolExecutor(options.jobs) as pool:
        simulation = Simulation(pool, options.seed, options.scale)
        for name in options.only or USUAL_SECTIONS:
            SECTIONS[name](simulation, options)
    print("\n## Result\n")
    print(
        "\n".join(f"- Missed: {miss}" for miss in simulation.misses)
        or "No error rate misses its target by more than its margin."
    )
    for cost in simulation.dearer:
        print(f"- Given up: {cost}")
    return 1 if simulation.misses else 0


_COLUMNS = ["Set-up", "Unchanged is red", "Reword is red", "Break is green", "Break is inconclusive", "Cost", "Runs"]


def _targets(simulation: Simulation, _: argparse.Namespace) -> None:
    simulation.heading("The kept suites", MANY_TRIALS)
    table(_COLUMNS, (_row(simulation, setup, MANY_TRIALS) for setup in TARGETS))


def _setups(simulation: Simulation, _: argparse.Namespace) -> None:
    simulation.heading("Other set-ups", FEW_TRIALS)
    setups = (LOCAL, STAGING, replace(STAGING, history=0), replace(WHOLE, confirm_runs=2))
    table(_COLUMNS, (_row(simulation, setup, FEW_TRIALS) for setup in setups))


def _row(simulation: Simulation, setup: Setup, trials: int) -> list[str]:
    changes = (agents.unchanged, agents.reworded, agents.with_break)
    same, reworded, broken = (simulation.sizes(setup, trials, change=change) for change in changes)
    if target := TARGETS.get(setup):
        for place, size in enumerate(agents.KEPT_SIZES):
            where = f"{_name(setup)}, {size} cases:"
            simulation.require_share(f"{where} unchanged red", same[place].red, target.unchanged_red, trials)
            simulation.require_share(f"{where} reword red", reworded[place].red, target.reword_red, trials)
            simulation.require_share(f"{where} break green", broken[place].green, target.break_green, trials)
            if same[place].cost > target.costs[place] + same[place].cost_margin:
                simulation.dearer.append(f"{where} cost is {same[place].cost:.2f}, over {target.costs[place]}")
    return [
        _name(setup),
        _cell(each.red for each in same),
        _cell(each.red for each in reworded),
        _cell(each.green for each in broken),
        _cell(each.red - each.failed for each in broken),
        _cell((each.cost for each in same), digits=2),
        _cell(each.starts for each in same),
    ]


def _suites(simulation: Simulation, _: argparse.Namespace) -> None:
    simulation.heading("Other suites: unchanged is red / break is green / cost", FEW_TRIALS)
    setups = (CHOSEN, BESIDE_BASE, LONG_WHOLE)

    def cell(experiment: Experiment) -> str:
        same, broken = simulation.run([experiment, replace(experiment, change=agents.with_break)], FEW_TRIALS)
        return f"{same.red:.1f} / {broken.green:.0f} / {same.cost:.1f}"

    rows = (
        [name, *(cell(Experiment(setup, size, population=population)) for setup in setups)]
        for name, (population, size) in POPULATIONS.items()
    )
    table(["Suite", *map(_name, setups)], rows)


def _events(simulation: Simulation, _: argparse.Namespace) -> None:
    simulation.heading("Other events, on 50 cases: red (of which fail)", FEW_TRIALS)
    events = {
        "Many small losses": {"change": agents.with_small_losses},
        "A case falls to 15%": {"change": agents.with_partial_break},
        "A bad minute": {"bad_minute": True},
        "The base broke a case unseen": {"drift": agents.with_break},
    }

    def row(setup: Setup) -> list[str]:
        found = simulation.run((Experiment(setup, 50, **event) for event in events.values()), FEW_TRIALS)
        if setup.history:
            simulation.require_share(f"{_name(setup)}: many losses green", found[0].green, LOSSES_GREEN, FEW_TRIALS)
        return [_name(setup), *(f"{each.red:.1f} ({each.failed:.1f})" for each in found)]

    table(["Set-up", *events], map(row, (*TARGETS, replace(CHOSEN, runs_base=True), STAGING)))


def _threshold(simulation: Simulation, _: argparse.Namespace) -> None:
    simulation.heading("The whole verdict: how often an unchanged agent is red", FEW_TRIALS)

    def row(setup: Setup) -> list[str]:
        thresholds = ({"margin": 5}, {"margin": -5}, {"min_pass_rate": 70}, {"min_pass_rate": 90})
        found = [simulation.sizes(setup, FEW_TRIALS, **threshold) for threshold in thresholds]
        for size, each in zip(agents.KEPT_SIZES, found[0], strict=True):
            what = f"{_name(setup)}, {size} cases: red five points above the threshold"
            simulation.require_share(what, each.red, THRESHOLD_RED, FEW_TRIALS)
        return [_name(setup), *(_cell(each.red for each in figures) for figures in found)]

    columns = ["Set-up", "Five points above the threshold", "Five points below", "At 70", "At 90"]
    table(columns, map(row, (CHOSEN, LOCAL, WHOLE)))


def _edits(simulation: Simulation, options: argparse.Namespace) -> None:
    simulation.heading("Well-meant edits of a real agent's prompt: red", MANY_TRIALS)
    if not options.edits:
        print("Not run: it needs the measured results. Name their CSV file in --edits or REWORDED_PROMPTS.")
        return
    edits = read_edits(options.edits)
    base = edits.pop("base")

    def row(name: str) -> list[str]:
        step = max(abs(before - after) for before, after in zip(base, edits[name], strict=True))
        experiments = (Experiment(setup, len(base), measured=(base, edits[name])) for setup in TARGETS)
        found = simulation.run(experiments, MANY_TRIALS)
        for setup, each in zip(TARGETS, found, strict=True):
            if round(step, 2) <= MILD_STEP:
                simulation.require_share(f"{_name(setup)}: {name} red", each.red, MILD_EDIT_RED, MANY_TRIALS)
        return [name, f"{100 * step:.0f}", *(f"{each.red:.1f}" for each in found)]

    table(["Edit", "Largest move of a case", *map(_name, TARGETS)], map(row, edits))


def _constants(simulation: Simulation, _: argparse.Namespace) -> None:
    """Each constant is taken out, or given the value of its neighbour, on the experiment that it is there for."""
    simulation.heading("The rule without each constant", ABLATION_TRIALS)
    reword, broken = {"change": agents.reworded}, {"change": agents.with_break}
    losses, drift = {"change": agents.with_small_losses}, {"drift": agents.with_break}
    both = replace(CHOSEN, runs_base=True)
    ablations = [
        ("case_test.PRIOR", (1, 1), "Break is green", Experiment(WHOLE, 50, **broken), "green"),
        ("case_test.WORKING_CHANCE", 0, "Cost", Experiment(CHOSEN, 50), "cost"),
        ("case_test.REWORD_DEVIATION", 0, "Reword is red", Experiment(CHOSEN, 50, **reword), "red"),
        ("case_test.BLOCKING_ODDS", 0.7, "Reword fails", Experiment(CHOSEN, 50, **reword), "failed"),
        ("case_test.UNSETTLED_ODDS", 10, "Break is green", Experiment(WHOLE, 50, **broken), "green"),
        ("case_test.CLEARING_RATIO_ALONE", 1.5, "Break is green", Experiment(CHOSEN, 50, **broken), "green"),
        ("case_test.CLEARING_RATIO_WHOLE", 0.1, "Cost", Experiment(WHOLE, 20), "cost"),
        ("case_test.FEWEST_FAILURES", 1, "Reword fails", Experiment(LONG_WHOLE, 20, **reword), "failed"),
        ("case_test.CONFIRMING_LEAD", 0, "Drift fails", Experiment(STAGING, 20, **drift), "failed"),
        ("case_test.EXCUSING_LEAD", 2, "Break is green", Experiment(both, 20, **broken), "green"),
        ("suite_test.HARMLESS_DROP", 0, "Cost", Experiment(CHOSEN, 100), "cost"),
        ("suite_test.OPEN_Z", 2, "Many losses are green", Experiment(CHOSEN, 50, **losses), "green"),
        ("suite_test.BLOCKING_Z", 1, "Reword is red", Experiment(CHOSEN, 20, **reword), "red"),
        (
            "threshold._LUCKY_DEVIATIONS",
            100,
            "Cost with many losses",
            Experiment(CHOSEN, 50, min_pass_rate=80, **losses),
            "cost",
        ),
    ]

    def row(constant: str, value: object, what: str, experiment: Experiment, figure: str) -> list[str]:
        without = replace(experiment, constants=((f"gate.rules.{constant}", value),))
        found = (getattr(each, figure) for each in simulation.run([experiment, without], ABLATION_TRIALS))
        where = f"{_name(experiment.setup)}, {experiment.size} cases"
        return [f"`{constant.partition('.')[2]}`", str(value), where, what, *(f"{each:.1f}" for each in found)]

    table(["Constant", "Set to", "Set-up", "Figure", "With", "Without"], (row(*each) for each in ablations))


def read_edits(path: Path) -> dict[str, tuple[float, ...]]:
    """Each prompt's pass rates. The columns are `prompt`, `case` and `marks`, and one prompt is called `base`."""
    rates: dict[str, dict[str, float]] = defaultdict(dict)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rates[row["prompt"]][row["case"]] = row["marks"].count(PASS) / len(row["marks"])
    return {prompt: tuple(cases[case] for case in rates["base"]) for prompt, cases in rates.items()}


def _name(setup: Setup) -> str:
    runs = "promptfoo or pytest" if setup.local else "Chosen cases" if setup.chooses_cases else "Whole runs"
    parts = [f"{runs} and the base" if setup.runs_base else runs]
    parts.append(f"history {setup.history}" if setup.history else "no history")
    if setup.confirm_runs != WHOLE.confirm_runs:
        parts.append(f"`confirm-runs: {setup.confirm_runs}`")
    return ", ".join(parts)


def _cell(figures: Iterable[float], digits: int = 1) -> str:
    return ", ".join(f"{figure:.{digits}f}" for figure in figures)


SECTIONS: dict[str, Callable[[Simulation, argparse.Namespace], None]] = {
    "targets": _targets,
    "setups": _setups,
    "edits": _edits,
    "events": _events,
    "threshold": _threshold,
    "suites": _suites,
    "constants": _constants,
}
USUAL_SECTIONS = [name for name in SECTIONS if name != "constants"]

if __name__ == "__main__":
    raise SystemExit(main())
