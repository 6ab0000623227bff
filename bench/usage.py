"""How often the limits on tokens and latency block, on MCPMark's recorded runs: `python -m bench.usage --runs FILE`.

FILE is a CSV with the columns agent, case, seconds and tokens. The last two hold the figures of four runs, with spaces
between them. docs/budgets.md names their source.
"""

import argparse
import csv
import random
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import NamedTuple

from bench.checks import MemoryPlatform, check, comparison_of
from gate.history.model import PASS, StoredRun, SuiteHistory
from gate.model.policy import Policy
from gate.model.run import Case, Outcome, Run, RunRequest
from gate.model.target import Capabilities
from gate.rules.usage import Measure

LIMIT = Decimal(20)
RECORDED_RUNS = 4
GROWTHS = {"Blocked: unchanged": 1, "Blocked: up by half": 1.5, "Blocked: doubled": 2}


class Setup(NamedTuple):
    """No recorded run is used twice in a check, so the history gets those that the fresh runs leave."""

    history: int
    runs_base: bool = False
    confirm_runs: int = Policy().confirm_runs


SETUPS = {
    "History of 2": Setup(2),
    "The base, no history": Setup(0, runs_base=True),
    "History of 3, `confirm-runs: 0`": Setup(3, confirm_runs=0),
}


class Replay(MemoryPlatform):
    """Each start plays the next recorded run. The change's figures are multiplied by `growth`."""

    def __init__(self, recorded: list[list[float]], measure: Measure, growth: float) -> None:
        super().__init__(Capabilities(built_from_commit=True), len(recorded[0]), lambda *_: PASS)
        self._recorded, self._measure, self._growth = recorded, measure, growth

    def run(self, request: RunRequest) -> Run:
        growth = 1 if request.of_base else self._growth
        field = "tokens" if self._measure is Measure.TOKENS else "latency_ms"
        cases = tuple(
            Case(str(number), str(number), Outcome.PASSED, **{field: round(figure * growth)})
            for number, figure in enumerate(self._recorded.pop())
        )
        return Run(len(cases), cases, finished=True)


def read(path: Path, measure: Measure) -> list[list[list[float]]]:
    """For each agent, the figures of each case that has one in all four runs."""
    column, scale = ("tokens", 1) if measure is Measure.TOKENS else ("seconds", 1000)
    agents = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            figures = [float(figure) * scale for figure in row[column].split()]
            if len(figures) == RECORDED_RUNS and all(figures):
                agents[row["agent"]].append(figures)
    return list(agents.values())


def trial(recorded: list[list[float]], measure: Measure, growth: float, setup: Setup) -> Counter[str]:
    platform = Replay(recorded, measure, growth)
    limit = "max_token_increase" if measure is Measure.TOKENS else "max_latency_increase"
    policy = Policy(confirm_runs=setup.confirm_runs, **{limit: LIMIT})
    runs = [platform.run(RunRequest(of_base=True)) for _ in range(setup.history)]
    stored = tuple(StoredRun(None, f"commit {number}").describing(run, policy) for number, run in enumerate(runs))
    history = SuiteHistory(stored, {str(number): PASS * len(runs) for number in range(platform.size) if runs})
    result, _ = check(platform, comparison_of(history, runs_base=setup.runs_base), policy)
    return Counter(red=result.judgement.verdict.is_red, clear=any(usage.is_clear for usage in result.usage))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    print(f"| Compared with | Limit on | {' | '.join(GROWTHS)} | Unchanged, but reported as changed |")
    print("| --- " * (len(GROWTHS) + 3) + "|")
    for (name, setup), measure in product(SETUPS.items(), Measure):
        agents = [cases for cases in read(arguments.runs, measure) if len(cases) >= arguments.cases]
        chance = random.Random(arguments.seed)
        counts = {growth: Counter[str]() for growth in GROWTHS.values()}
        for _ in range(arguments.trials):
            cases = chance.sample(chance.choice(agents), arguments.cases)
            # Whole runs are shuffled, so that what the cases of one run share, such as a slow hour, stays in.
            recorded = [[case[run] for case in cases] for run in chance.sample(range(RECORDED_RUNS), RECORDED_RUNS)]
            for growth, count in counts.items():
                count.update(trial(list(recorded), measure, growth, setup))
        shares = [*(count["red"] for count in counts.values()), counts[1]["clear"]]
        print(
            f"| {name} | {measure} | {' | '.join(f'{share / arguments.trials:.1%}' for share in shares)} |", flush=True
        )


if __name__ == "__main__":
    main()
