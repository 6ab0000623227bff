"""Takes one suite from its first request to its judgement.

The rules and the reports are a third of the gate's modules. They are imported while the platform works.
"""

import asyncio
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING

from gate.commands.boundary import collecting
from gate.commands.context import Context
from gate.commands.footing import Footing, find_footing
from gate.commands.suite_runs import SuiteRuns
from gate.model.reason import Finding
from gate.platforms.interface import Platform
from gate.runtime.deadline import background
from gate.settings.declarations import Suite

if TYPE_CHECKING:
    from gate.history.model import SuiteHistory
    from gate.report.result import SuiteResult

_NEEDED_AFTER_THE_RUN = ("gate.commands.conclusion", "gate.commands.closing")
_HEAD_START_SECONDS = 0.05
"""For the request that starts the run, which an import would hold up."""


class SuiteGate:
    def __init__(self, suite: Suite, platform: Platform, context: Context) -> None:
        self._suite, self._platform, self._context = suite, platform, context
        self._runs = SuiteRuns(suite, platform, context)
        self._footing = Footing(context.around.place)
        self.past: SuiteHistory | None = None
        """The suite's past with this check in it, if that is to be kept."""

    async def run(self) -> "SuiteResult":
        began = datetime.now(UTC)
        findings: list[Finding] = []
        with collecting(findings, self._context.log):
            await self._first_run()
        from gate.commands.conclusion import Conclusion

        conclusion = Conclusion(self._runs, self._footing)
        result = await conclusion.reach(findings, began)
        self.past = conclusion.past
        return result

    async def _first_run(self) -> None:
        finding_footing = background(find_footing(self._suite, self._context))
        await self._platform.prepare()
        self._footing = await finding_footing
        records = self._footing.records(self._context.settings.step)
        if self._suite.fail_fast and records:
            self._runs.notes.append("`fail-fast` does not apply on the base branch, whose history needs whole runs.")
        compares = self._footing.past is not None or self._footing.base is not None
        for module in _NEEDED_AFTER_THE_RUN:
            asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, import_module, module)
        await self._runs.run_first(fail_fast=self._suite.fail_fast and not records, with_previous=not compares)
