"""Notices when a stored agent is changed between the runs of one check."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.model.values import ID
from gate.platforms.vapi.cases import Item
from gate.platforms.vapi.inline import prompt_of


@dataclass
class Pin:
    """The agent that every run of one check must have tested."""

    agent_id: str
    kind: str
    """`assistant` or `squad`."""
    _first_seen: dict[tuple[str, int], object] = field(default_factory=dict, repr=False)

    def has_moved(self, items: Iterable[Item]) -> bool:
        """A simulation is compared only with itself, since its scenario may override parts of the agent."""
        moved = False
        for item in items:
            snapshot = item.snapshot(self.kind) or {}
            for index, sign in enumerate((version_of(snapshot), snapshot.get("updatedAt"), prompt_of(snapshot))):
                if sign and self._first_seen.setdefault((item.simulation_id, index), sign) != sign:
                    moved = True
        return moved


def version_of(agent: Mapping[str, Any]) -> str | None:
    """Its label, such as `v3`. An organisation that does not use versions has none."""
    version = agent.get("latestVersion")
    return version if isinstance(version, str) and re.fullmatch(ID, version) else None
