"""A seeded simulation of the regression rule: `make simulate`. It exits with 1 if a target is missed.

Targets are held against the figures as measured, with no allowance for their margins.
"""

import argparse
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

from bench import agents, rivals, targets
from bench.checks import DEFAULT_CONFIRM_RUNS, Rule, Setup, this_gate
from bench.harness import table
from bench.replay import read_runs, replay
from bench.sampling import Estimate, Experiment, Figures, figures_of, measure

# No constant of the rule was chosen on this seed. Tune with another.
SEED = "for the manual"
MOST_TRIALS, MANY_TRIALS, FEW_TRIALS = 5_000, 2_500, 500

RULES: dict[Rule, str] = {
    this_gate: "This gate",
    rivals.steady_in_ten: "Steady in ten (909ee69)",
    rivals.gemini_cli: "Gemini CLI's",
    rivals.five_a_side: "Five a side, four passes fewer",
    rivals.five_a_side_strictly: "Five a side, five passes fewer",
}
POPULATIONS = {
    "MCPMark, whole": (agents.whole_suite, agents.WHOLE_SIZE),
    "tau-bench, kept": (agents.kept_tau_suite, 20),
    "tau-bench, whole": (agents.whole_tau_suite, 50),
    "Made up: steady, a fifth flaky": (agents.steady_suite, 50),
    "Made up: Beta(8, 2)": (agents.shaky_suite, 50),
    "Made up: uniform": (agents.uniform_suite, 50),
}
SETUP_COLUMNS = ["Runs", "History", "`confirm-runs`", "Cases"]
FIGURE_COLUMNS = ["Unchanged: red", "fail", "Cost", "Rounds", "Harm: missed", "silently", "Trials"]


@dataclass
class Lab:
    pool: Executor
    seed: str
    scale: float
    misses: list[str] = field(default_factory=list)
    _started: dict[Experiment, Future[Figures]] = field(default_factory=dict)

    def trials(self, usual: int) -> int:
        return max(round(usual * self.scale), 1)

    def start(self, experiments: Iterable[Experiment]) -> None:
        for each in experiments:
            if each not in self._started:
                self._started[each] = self.pool.submit(
                    measure, replace(each, trials=self.trials(each.trials)), self.seed
                )

    def figures(self, experiment: Experiment) -> Figures:
        self.start([experiment])
        return self._started[experiment].result()

    def require(self, experiment: Experiment, what: str, found: Estimate, most: float | None) -> None:
        if most is not None and found.value > most:
            self.misses.append(f"{experiment.setup}, {experiment.size} cases: {what} is {_shown(found)}, over {most}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=os.environ.get("MCPMARK_RUNS"), help="a CSV file to replay")
    parser.add_argument("--seed", default=SEED)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--jobs", type=int, help="processes; by default, one a core")
    options = parser.parse_args()
    if options.runs and not options.runs.is_file():
        parser.error(f"{options.runs} is not a file")
    print("Shares are in percent and costs in suite-lengths, each with its 95% margin. Cost and rounds are an")
    print("unchanged agent's, with the first run. Missed is anything but fail; silently is green with no case named.")
    with ProcessPoolExecutor(options.jobs) as pool:
        lab = Lab(pool, options.seed, options.scale)
        sections = (_targets, _small_losses, _any_history, _rivals, _savings, _populations, _base, _drift)
        for section in sections:
            section(lab)
    _replay(options.runs)
    print("\n## Result\n")
    print("\n".join(f"- Missed: {miss}" for miss in lab.misses) or "Every target is met.")
    return 1 if lab.misses else 0


def _targets(lab: Lab) -> None:
    cells = {
        _broken(target.setup, size, MOST_TRIALS): target for target in targets.TARGETS for size in agents.KEPT_SIZES
    }
    _compare(lab, "One case broken, on the kept suites", [("", each) for each in cells])
    for experiment, target in cells.items():
        unchanged = lab.figures(_unchanged(experiment))
        lab.require(experiment, "red", unchanged.red, target.red)
        lab.require(experiment, "cost", unchanged.cost, target.cost)
        lab.require(experiment, "missed", lab.figures(experiment).not_failed, target.missed)


def _small_losses(lab: Lab) -> None:
    losses = partial(Experiment, size=targets.LOSSES_SIZE, trials=MANY_TRIALS, harm=agents.with_small_losses)
    cells = {
        losses(replace(target.setup, history=targets.LOSSES_HISTORY)): target
        for target in (targets.WITH_HISTORY, targets.FEW_WHOLE_RUNS)
    }
    with_base = [losses(Setup(True, history, runs_base=True), trials=FEW_TRIALS) for history in (0, 30)]
    _compare(lab, "A third of the cases pass half as often", [("", each) for each in (*cells, *with_base)])
    for experiment, target in cells.items():
        lab.require(experiment, "red", lab.figures(_unchanged(experiment)).red, target.red)
        lab.require(experiment, "losses missed", lab.figures(experiment).not_failed, 100 - targets.LOSSES_CAUGHT)


def _any_history(lab: Lab) -> None:
    histories = (0, 1, 3, 6, 10, 18, 30)
    budgets = ((False, 0), (False, 2), (False, 5), (False, 10), (True, 2), (True, 10))
    grid = [
        [Experiment(Setup(chooses, history, confirm), size, FEW_TRIALS) for history in histories]
        for (chooses, confirm), size in product(budgets, agents.KEPT_SIZES)
    ]
    lab.start(each for row in grid for each in row)
    grid = [[_closer_look(lab, each) for each in row] for row in grid]
    lab.start(each for row in grid for each in row)
    print("\n## Any history, any budget\n\nAn unchanged agent: fail (red).")
    print(f"{lab.trials(FEW_TRIALS):,} trials a cell, or {lab.trials(MANY_TRIALS):,} where marked with a dagger.\n")
    header = ["Runs", "`confirm-runs`", "Cases", *(f"History {history}" for history in histories)]
    table(header, (_grid_row(lab, row) for row in grid))
    for experiment in (each for row in grid for each in row):
        lab.require(experiment, "fail", lab.figures(experiment).failed, targets.MOST_FAILED)


def _closer_look(lab: Lab, experiment: Experiment) -> Experiment:
    """More trials for a cell that comes within half of the limit."""
    if lab.figures(experiment).failed.value > targets.MOST_FAILED / 2:
        return replace(experiment, trials=MANY_TRIALS)
    return experiment


def _grid_row(lab: Lab, row: Sequence[Experiment]) -> list[str]:
    runs, _, confirm, size = _setup_cells(row[0])
    cells = [runs, confirm, size]
    for each in row:
        found, mark = lab.figures(each), "†" if each.trials == MANY_TRIALS else ""
        cells.append(f"{_shown(found.failed)}{mark} ({found.red.value:.0f})")
    return cells


def _rivals(lab: Lab) -> None:
    setups = [
        *((rivals.steady_in_ten, Setup(True, history)) for history in (1, 3, 10)),
        (rivals.gemini_cli, Setup(True, rivals.NIGHTS * rivals.RUNS_A_NIGHT, runs_base=True)),
        (rivals.five_a_side, Setup(False, 0, runs_base=True)),
        (rivals.five_a_side_strictly, Setup(False, 0, runs_base=True)),
    ]
    rows = [
        (RULES[rule], replace(_broken(setup, size, MANY_TRIALS), rule=rule))
        for (rule, setup), size in product(setups, agents.KEPT_SIZES)
    ]
    _compare(lab, "Other rules, with one case broken", rows, "Rule")


def _savings(lab: Lab) -> None:
    print("\n## Cases paid for, beside five repeats a side\n")
    rows = []
    for target, size in product(targets.TARGETS, agents.KEPT_SIZES):
        experiment = Experiment(target.setup, size, MOST_TRIALS)
        cost = lab.figures(experiment).cost
        rows.append([*_setup_cells(experiment), _shown(cost), f"{2 * rivals.REPEATS / cost.value:.1f}"])
        if target is targets.WITH_HISTORY:
            lab.require(experiment, "cost beside five a side", cost, 2 * rivals.REPEATS / targets.SAVING)
    table([*SETUP_COLUMNS, "Cost", "Times fewer"], rows)


def _populations(lab: Lab) -> None:
    setups = [target.setup for target in (targets.WITH_HISTORY, targets.WHOLE_RUNS, targets.WITH_BASE)]
    rows = [
        (name, replace(_broken(setup, size), population=population))
        for (name, (population, size)), setup in product(POPULATIONS.items(), setups)
    ]
    _compare(lab, "Other suites, with one case broken", rows, "Suite")


def _base(lab: Lab) -> None:
    chosen = [Setup(True, 0, DEFAULT_CONFIRM_RUNS, True), Setup(True, 0, 3, True), Setup(True, 10, runs_base=True)]
    staging = [Setup(False, history, confirm, True) for history in (0, 30) for confirm in (2, 5, 10)]
    rows = [("", _broken(setup, size)) for setup, size in product(chosen, agents.KEPT_SIZES)]
    _compare(lab, "Beside the base, on other budgets", rows)
    _compare(lab, "Chatvia with a staging agent", [("", _broken(setup, 50)) for setup in staging])


def _drift(lab: Lab) -> None:
    drifts = {"One case broke": agents.with_break, "A third pass half as often": agents.with_small_losses}
    rows = [
        (name, replace(_broken(Setup(chooses, 30, runs_base=True), 50), drift=drift))
        for (name, drift), chooses in product(drifts.items(), (True, False))
    ]
    _compare(lab, "The base has drifted from its history, and the change breaks one more case", rows, "Drift")


def _replay(path: Path | None) -> None:
    print("\n## The recorded runs, replayed\n")
    if path is None:
        print("Not run: it needs MCPMark's results as a CSV file. Name one in --runs or MCPMARK_RUNS.")
        return
    suites, rows = read_runs(path), []
    for rule in (rivals.steady_in_ten, this_gate):
        decisions = replay(rule, suites)
        found = figures_of(decisions)
        rows.append([RULES[rule], f"{found.red.value:.1f}", f"{found.failed.value:.1f}", str(len(decisions))])
    print("Whole runs of all 127 cases, a history of one run, `confirm-runs` 2. Every order is tried, so no margin.\n")
    table(["Rule", "Unchanged: red", "fail", "Orders"], rows)


def _compare(lab: Lab, title: str, rows: Sequence[tuple[str, Experiment]], label: str = "") -> None:
    """A table of each experiment beside the same one with no harm done."""
    lab.start(each for _, harmed in rows for each in (_unchanged(harmed), harmed))
    print(f"\n## {title}\n")
    lines = ([name, *_setup_cells(each), *_figure_cells(lab, each)] for name, each in rows)
    first = 0 if label else 1
    table([label, *SETUP_COLUMNS, *FIGURE_COLUMNS][first:], (line[first:] for line in lines))


def _setup_cells(experiment: Experiment) -> list[str]:
    setup = experiment.setup
    runs = "Chosen cases" if setup.chooses_cases else "Whole"
    if setup.runs_base:
        runs += ", base too"
    has_budget = experiment.rule in (this_gate, rivals.steady_in_ten)
    return [runs, str(setup.history), str(setup.confirm_runs) if has_budget else "", str(experiment.size)]


def _figure_cells(lab: Lab, experiment: Experiment) -> list[str]:
    same, harmed = lab.figures(_unchanged(experiment)), lab.figures(experiment)
    return [
        *(_shown(same.red), _shown(same.failed), _shown(same.cost), _shown(same.rounds)),
        *(_shown(harmed.not_failed), _shown(harmed.silent), f"{lab.trials(experiment.trials):,}"),
    ]


def _broken(setup: Setup, size: int, trials: int = FEW_TRIALS) -> Experiment:
    return Experiment(setup, size, trials, agents.with_break)


def _unchanged(experiment: Experiment) -> Experiment:
    return replace(experiment, harm=None)


def _shown(found: Estimate) -> str:
    return f"{found.value:.2f} ± {found.margin:.2f}"


if __name__ == "__main__":
    raise SystemExit(main())
