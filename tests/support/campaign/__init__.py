"""Gate runs with random faults and known true results: `python -m tests.support.campaign RUNS`."""

import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from gate.forge.github import client
from tests.support.campaign.harms import TRACEBACKS, harms_of
from tests.support.campaign.scenario import Scenario, draw
from tests.support.campaign.stage import Stage
from tests.support.world import World


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    verdict: str
    reason: str
    harms: list
    runs: int = 0


def play(scenario):
    """The evidence that one job leaves."""
    with (
        tempfile.TemporaryDirectory() as folder,
        World(Path(folder), scenario.platform, virtual=True) as world,
        mock.patch.object(client, "RETRY_PAUSES", (0, 0)),
    ):
        return Stage(world, scenario).play()


def trial(seed):
    scenario = draw(seed)
    try:
        played = play(scenario)
    except Exception:
        traceback.print_exc()
        return Trial(scenario, "crash", "crash", [TRACEBACKS])
    return Trial(scenario, played.verdict, played.reason, harms_of(played), len(played.paid))
