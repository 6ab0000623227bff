"""The history's branch at its fullest, read by a pull request and written by a push. The platform takes no time."""

import random
from datetime import UTC, datetime, timedelta
from statistics import median

from bench.harness import run, table, uncapped, world_of
from bench.ways import ways
from gate.history.format import dump_history
from gate.history.model import KEPT_RUNS, StoredRun, SuiteHistory, outcomes_of
from gate.history.ownership import Owners
from gate.model.policy import Policy
from gate.model.run import Case, Outcome, Run, fingerprint
from gate.model.target import Subject
from gate.simulator.agent import Exchange
from tests.support import github
from tests.support.world import AGENT

SIZES = (100, 1000, 5000, 10_000)
NAME, BRANCH = "Support", "eval-history"
GATED = {"history_branch": BRANCH, "max_regressions": 0}
REPEATS = 3


def case_name(number):
    return f"What happens to order {number} if I return it late?"


def full_history(size):
    """Every tenth case fails one time in five. Each has a fingerprint, tokens and a latency."""
    generator = random.Random(size)

    def case(number):
        name = case_name(number)
        outcome = Outcome.FAILED if number % 10 == 0 and generator.random() < 0.2 else Outcome.PASSED
        usage = {"tokens": generator.randint(300, 3000), "latency_ms": generator.uniform(400, 9000)}
        return Case(name, name, outcome, fingerprint=fingerprint(name), **usage)

    history = Owners({NAME: Subject("chatvia", AGENT, host="127.0.0.1")}).blank(NAME)
    for day in range(KEPT_RUNS):
        results = Run(size, tuple(map(case, range(size))))
        stored = StoredRun(f"run-{day}", f"{day:040x}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day))
        history = history.merge(SuiteHistory((stored.describing(results, Policy()),), outcomes_of(results)))
    return dump_history((history,))


def trial(way, size, history, *, push):
    """The measurement, and the number of requests to the forge. Without a history, the job only runs the suite."""
    with world_of([Exchange(case_name(number)) for number in range(size)]) as world:
        if history:
            world.github.commit({"history.json": history}, parents=[], branch=BRANCH)
        if push:
            world.on("push", {"before": github.OLDER}, sha=world.github.commit(branch="main"))
        inputs = {"name": NAME, "comment_mode": "never", **uncapped(world), **(GATED if history else {})}
        measured = run(way, world, watch_memory=True, **inputs)
        if push:
            assert world.simulator.runs[0].id in world.github.files[world.github.branches[BRANCH]]["history.json"]
        return measured, len(world.github_front.requests)


def rows(way):
    for size in SIZES:
        history = full_history(size)
        jobs = [("No history", None, False), ("Reads", history, False), ("Reads and writes", history, True)]
        for job, stored, push in jobs:
            trials, requests = zip(*(trial(way, size, stored, push=push) for _ in range(REPEATS)), strict=True)
            yield [
                f"{size:,}",
                job,
                f"{len(stored) / 2**20:.2f} MiB" if stored else "",
                str(max(requests)),
                f"{median(each.seconds for each in trials):.2f} s",
                f"{median(each.cpu for each in trials):.2f} s",
                f"{median(each.megabytes for each in trials):.0f} MB",
            ]


def measure():
    way = ways()[-1]
    table(["Cases", "Job", "History", "Forge requests", f"Time ({way.name})", "CPU", "Memory"], rows(way))
