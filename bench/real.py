"""Lag on a real Mastra server, with the comment posted on a real Gitea, and a large dataset on that server."""

import math
import time
from datetime import datetime

from bench import lag
from bench.harness import run, table, world_of
from bench.ways import ways
from tests.real import install
from tests.real.gitea import running_gitea
from tests.real.gitea_world import OnGitea, point_at
from tests.real.mastra import AGENT_ID, running_mastra
from tests.real.scripted_model import Case

REPEATS = 8
SIZES, LARGE = (20, 50), 1000
_SECONDS = 12.5
_WORKERS = 5
"""How many cases Mastra runs at once."""


class Servers:
    def __init__(self, mastra, forge):
        self.mastra, self._forge = mastra, forge
        forge.commit("change", {"notes.md": "A change."})
        self._pull = forge.open_pull("change")
        forge.start("pull_request", "change")

    def dataset(self, size, seconds):
        sleep = seconds / math.ceil(size / _WORKERS)
        return self.mastra.create_dataset([Case(f"Case {number}", sleep_seconds=sleep) for number in range(size)])

    def end_of_run(self, dataset):
        """When the server stored the last result. `completedAt` would not do, since the gate itself ends its runs."""
        results = self.mastra.results(dataset, self.mastra.experiments(dataset)[0]["id"])
        return max(datetime.fromisoformat(result["createdAt"]) for result in results).timestamp()

    def recipe(self, dataset):
        experiment = self.mastra.start_experiment(dataset)
        while self.mastra.call("GET", f"/experiments/{experiment}")["status"] != "completed":
            time.sleep(lag.POLL_SECONDS)
        return time.time()

    def gate(self, way, dataset):
        """As one more suite of the pull request, so that each trial posts a comment of its own."""
        address = {"base_url": self.mastra.url, "api_key": self.mastra.key, "agent_id": AGENT_ID}
        with world_of("", "mastra") as world:
            point_at(world, self._forge.job)
            measured = run(way, world, name=dataset, suite_id=dataset, pass_when="accuracy >= 1", **address)
        assert any(dataset in comment for comment in self._forge.comments(self._pull))
        return measured


def lags(servers):
    def trial(size, way, seed):
        dataset = servers.dataset(size, _SECONDS + lag.offset(seed, REPEATS))
        ended = servers.recipe(dataset) if way == lag.RECIPE else servers.gate(way, dataset).exited
        return ended - servers.end_of_run(dataset), None

    # The one server handles about 100 cases a second, and must not be the bottleneck.
    results = lag.overlapping(trial, SIZES, REPEATS, start_seconds=2)
    table(["Cases", *lag.header()], ([str(size), *lag.cells(results, size)] for size in SIZES))


def large(servers):
    dataset = servers.dataset(LARGE, 0)

    def row(way):
        measured = servers.gate(way, dataset)
        return [way.name, f"{measured.seconds:.1f} s", f"{measured.exited - servers.end_of_run(dataset):.2f} s"]

    table([f"{LARGE:,} cases", "Whole step", "Lag"], map(row, ways()))


def measure():
    if not install.is_installed(install.gitea_home(), install.node_home(), install.mastra_home()):
        print("Skipped: the real servers are not installed. Run `make real-servers`.")
        return
    with running_mastra() as mastra, running_gitea() as gitea, world_of("") as world:
        servers = Servers(mastra, OnGitea(world, gitea))
        lags(servers)
        print()
        large(servers)
