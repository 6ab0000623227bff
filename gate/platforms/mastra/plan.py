"""What all runs of one check have in common."""

from dataclasses import dataclass

from gate.platforms.mastra.dataset import PinnedDataset
from gate.platforms.mastra.grading import Grader


@dataclass(frozen=True)
class Plan:
    agent_id: str
    model: str | None
    dataset: PinnedDataset
    grader: Grader
