"""Gate runs with random faults and known true results: `python -m tests.support.campaign SEEDS`."""

import sys
import tempfile
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from gate.forge.github import client
from gate.platforms import LOCAL
from tests.support import loopback
from tests.support.campaign.harms import TRACEBACKS, harms_of
from tests.support.campaign.job import TrialJob
from tests.support.campaign.runner import LocalWorld
from tests.support.campaign.scenario import Scenario, draw
from tests.support.world import World


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    verdict: str
    reason: str
    harms: list
    paid: tuple = ()
    """How many cases each paid run had."""
    counts: tuple = ()
    """Of passed, failed and ungraded cases, and of regressions."""

    def __str__(self):
        return f"{self.scenario.seed} {self.verdict} {self.reason} paid={self.paid} counts={self.counts} {self.harms}"


def start_worker():
    sys.addaudithook(loopback.audit)
    # httpcore would search the whole path for this optional module at every request.
    sys.modules.setdefault("sniffio", None)


@contextmanager
def virtual_world(platform):
    make_world = LocalWorld if platform in LOCAL else World
    with (
        tempfile.TemporaryDirectory() as folder,
        make_world(Path(folder), platform, virtual=True) as world,
        # These pass in real time.
        mock.patch.multiple(client, RETRY_PAUSES=(0, 0), REQUEST_SECONDS=600),
    ):
        yield world


def play(scenario):
    """The evidence that one job leaves."""
    with virtual_world(scenario.platform) as world:
        return TrialJob(world, scenario).play()


def trial(seed):
    scenario = draw(seed)
    try:
        seen = play(scenario)
    except Exception:
        traceback.print_exc()
        return Trial(scenario, "crash", "crash", [TRACEBACKS])
    paid = tuple(len(run.cases) for run in seen.paid)
    counts = tuple(seen.report[name] for name in ("passed", "failed", "ungraded", "regressions"))
    return Trial(scenario, seen.verdict, seen.reason, harms_of(seen), paid, counts)
