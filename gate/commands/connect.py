"""Makes the adapters of a step."""

from collections.abc import Iterable
from typing import Any

import httpx

from gate import platforms
from gate.platforms.allowance import Allowance
from gate.platforms.platform import Platform
from gate.runtime.deadline import Deadline
from gate.settings.declarations import Suite


def connect(suites: Iterable[Suite], client: httpx.AsyncClient, deadline: Deadline) -> list[Platform[Any]]:
    """An adapter for each suite. Those of one platform share its allowance."""
    allowances: dict[str, Allowance] = {}
    adapters = []
    for suite in suites:
        adapter = platforms.load(suite.platform)
        fresh = Allowance(adapter.starts_per_minute, adapter.reads_per_minute)
        adapters.append(adapter(suite.target, client, deadline, allowances.setdefault(suite.platform, fresh)))
    return adapters
