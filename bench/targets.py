"""What the regression rule must achieve on the kept suites. Shares are in percent, and costs in suite-lengths."""

from typing import NamedTuple

from bench.checks import Setup


class Target(NamedTuple):
    setup: Setup
    red: float
    missed: float | None
    cost: float


WITH_HISTORY = Target(Setup(chooses_cases=True, history=10), red=1, missed=7, cost=1.4)
WHOLE_RUNS = Target(Setup(chooses_cases=False, history=30, confirm_runs=5), red=1.5, missed=10, cost=3.2)
FEW_WHOLE_RUNS = Target(Setup(chooses_cases=False, history=30), red=1.5, missed=None, cost=1.7)
WITH_BASE = Target(Setup(chooses_cases=True, history=0, confirm_runs=4, runs_base=True), red=1, missed=8, cost=2.2)
TARGETS = (WITH_HISTORY, WHOLE_RUNS, FEW_WHOLE_RUNS, WITH_BASE)

# Of an unchanged agent, with any history and any budget.
MOST_FAILED = 2
# Where a third of the cases pass half as often.
LOSSES_SIZE, LOSSES_HISTORY, LOSSES_CAUGHT = 50, 30, 90
# How many times fewer cases than five repeats a side, with a history.
SAVING = 6
