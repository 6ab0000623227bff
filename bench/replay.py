"""Replays MCPMark's recorded runs in every order: one is the history, and three are an unchanged pull request's."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path

from bench import agents
from bench.checks import Decision, PullRequest, Rule, Setup

SETUP = Setup(chooses_cases=False, history=1, confirm_runs=2)


def read_runs(path: Path) -> list[list[str]]:
    """Each agent's cases. The file has the columns `agent` and `marks`, with one row a case and marks such as PPFP."""
    by_agent: dict[str, list[str]] = defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["agent"] in agents.AGENTS:
                by_agent[row["agent"]].append(row["marks"])
    return list(by_agent.values())


def replay(rule: Rule, suites: Sequence[Sequence[str]]) -> list[Decision]:
    orders = list(permutations(range(agents.RUNS)))
    return [rule(SETUP, _pull_request(suite, order)) for suite in suites for order in orders]


def _pull_request(suite: Sequence[str], order: Sequence[int]) -> PullRequest:
    left: list[Iterator[str]] = [iter([marks[run] for run in order]) for marks in suite]
    history = [next(marks) for marks in left]

    def agent(number: int) -> bool:
        return next(left[number]) == "P"

    return PullRequest(history, agent, agent)
