"""Random months of a repository's life, checked against a model: `python -m tests.support.months MONTHS`.

In the model a case breaks or is mended on main only with a push whose job runs, since nothing else could tell the gate.
"""

import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from gate.history.model import KEPT_RUNS, Extent
from gate.simulator.agent import Agent
from tests.support import loopback
from tests.support.repository import Repository
from tests.support.world import AGENT, World, cases

SIZE = 8
DAYS = 30


class Month:
    def __init__(self, world, generator):
        self.world, self.generator = world, generator
        self.repository = Repository(world, baseline_runs=10, config="evals.yml", agent_id=None)
        if world.platform == "chatvia":
            world.simulator.agents["sales"] = Agent(cases("P"))
        self.name, self.second_suite = "Support", False
        self.broken, self.red_commits, self.jobs = set(), set(), []
        self.paid = []
        """The ids of main's runs of the whole suite since the artifacts last expired."""
        self.harms, self.events = [], Counter()

    def play(self):
        events = {
            self.push: 4,
            self.overlap: 2,
            self.run_again: 2,
            self.innocent_pull_request: 4,
            self.guilty_pull_request: 5,
            self.break_main: 2,
            self.mend_main: 2,
            self.rename: 1,
            self.outage: 1,
            self.expire: 0.5,
        }
        self.push()
        for event in self.generator.choices(list(events), list(events.values()), k=DAYS):
            self.events[event.__name__] += 1
            event()

    def push(self, upload=True):
        self._behave(self.broken)
        return self._ran_on_main(self.repository.push(self._config(), upload=upload), whole=upload)

    def overlap(self):
        jobs = [self.push(upload=False), self.push(upload=False)]
        for job in self.generator.sample(jobs, 2):
            self.repository.upload(job)

    def run_again(self):
        """An old job has its commit's config, and meets today's agent."""
        job = self.generator.choice(self.jobs)
        self._behave(self.broken)
        self._ran_on_main(self.repository.run(job))
        if job.sha in self.red_commits and job.ran.code == 0:
            self.harms.append("a commit that broke main turned green")

    def innocent_pull_request(self):
        job = self._pull_request(self.broken)
        if job.ran.outputs["verdict"] == "fail" or (self.paid and job.ran.code):
            self.harms.append("a pull request was blamed for main")
        if len(self._own(job.runs)) > 1:
            self.harms.append("a pull request paid for main's break")

    def guilty_pull_request(self):
        if self._pull_request({*self.broken, self._sound_case()}).ran.code == 0:
            self.harms.append("green with a break")

    def break_main(self):
        if len(self.broken) < SIZE // 2:
            had_history = bool(self.paid)
            self.broken.add(self._sound_case())
            job = self.push()
            if had_history and job.ran.code == 0:
                self.harms.append("green with a break")
            if job.reason == "regressions":
                self.red_commits.add(job.sha)

    def mend_main(self):
        if self.broken:
            self.broken.remove(self.generator.choice(sorted(self.broken)))
            self.push()

    def rename(self):
        if self.world.platform == "chatvia" and self.generator.random() < 0.4:
            self.second_suite = not self.second_suite
        else:
            self.name = self.generator.choice([self.name.swapcase(), "Support", "Help desk", "Care"])

    def outage(self):
        self.world.agent.cases = cases("?" * SIZE)
        if self.repository.push(self._config()).ran.code == 0 and self.paid:
            self.harms.append("green with a break")

    def expire(self):
        for artifact in self.repository.github.artifacts:
            artifact["listed"]["expired"] = True
        self.paid, self.red_commits = [], set()

    def _pull_request(self, broken):
        self._behave(broken)
        stacked = self.generator.random() < 0.3
        if stacked:
            self.repository.github.commit(branch="below")
        return self.repository.pull_request(self._config(), base="below" if stacked else "main")

    def _ran_on_main(self, job, whole=True):
        """`whole` is false where another job's runs may not be uploaded yet."""
        self.jobs.append(job)
        self.paid += [run.id for run in self._own(job.runs) if len({case.name for case in run.cases}) == SIZE]
        [past] = [past for past in job.pasts.values() if len(past.cases) == SIZE]
        ids = [run.id for run in past.runs]
        if len(set(ids)) < len(ids):
            self.harms.append("a run was counted twice")
        kept = [run.id for run in past.runs if run.extent is Extent.WHOLE]
        # The runs of one job start together, so the oldest job may have lost any of its own.
        if whole and (len(kept) != min(KEPT_RUNS, len(self.paid)) or not set(self.paid[-20:]) <= set(kept)):
            self.harms.append("a run was lost")
        # Only what the history still holds can be remembered.
        self.red_commits &= {run.commit for run in past.runs}
        return job

    def _own(self, runs):
        return [run for run in runs if run.agent_id == AGENT]

    def _sound_case(self):
        return self.generator.choice(sorted(set(range(SIZE)) - self.broken))

    def _behave(self, broken):
        suite = enumerate(cases("P" * SIZE))
        self.world.agent.cases = [replace(case, result="fail") if index in broken else case for index, case in suite]

    def _config(self):
        second = "\n- {name: Sales, agent-id: sales, baseline-runs: 1}" if self.second_suite else ""
        return {"evals.yml": f"suites:\n- {{name: {self.name}, agent-id: {AGENT}}}{second}"}


def month(seed):
    """The harms of one seeded month, and how often each event came."""
    generator = random.Random(seed)
    platform = generator.choice(["chatvia", "elevenlabs"])
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), platform, virtual=True) as world:
        played = Month(world, generator)
        played.play()
    return played.harms, played.events


def main(months):
    with ProcessPoolExecutor(initializer=sys.addaudithook, initargs=(loopback.audit,)) as pool:
        results = list(pool.map(month, range(months)))
    print(f"{months} months:", dict(sum((events for _, events in results), Counter())))
    harmed = {seed: harms for seed, (harms, _) in enumerate(results) if harms}
    print("harms by seed:", harmed or "none")
    return bool(harmed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
