"""`eval-gate run` and the action: gates the suites side by side, then publishes what they found."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gate.commands.boundary import collecting, saving
from gate.commands.context import Context
from gate.commands.skipping import is_skipped
from gate.commands.suite_gate import SuiteGate
from gate.forge.session import Session
from gate.forge.surroundings import Surroundings
from gate.forge.wishes import Wishes
from gate.model.reason import Finding, GateError, Reason
from gate.model.text import Redactor
from gate.platforms import connect
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings.declarations import Settings, Suite

if TYPE_CHECKING:
    from gate.report.result import Result, SuiteResult


@dataclass
class GateStep:
    settings: Settings
    around: Surroundings
    log: Log
    redactor: Redactor
    signals: Signals

    async def exit_code(self) -> int:
        return (await self.run()).exit_code

    async def run(self) -> "Result":
        """Once the result is made, no signal changes it: all that is published must agree with the exit code."""
        settings, around = self.settings, self.around
        forge = Session(around.event, _wishes(settings), around.network) if around.event else None
        context = Context(settings, around, forge, self.log)
        self.signals.notify(context.deadline.interrupt, *([forge.hurry] if forge else []))
        findings: list[Finding] = []
        gated: list[SuiteResult] = []
        with collecting(findings, self.log):
            gated = await self._gate_suites(context)
        from gate.commands.closing import close

        return await close(gated, findings, context, forge, self.redactor)

    async def _gate_suites(self, context: Context) -> "list[SuiteResult]":
        """Those that `paths` does not skip."""
        heartbeat = asyncio.create_task(self.log.heartbeat())
        try:
            suites = self.settings.suites
            needed = [suite for suite in suites if not await is_skipped(suite, context)]
            if not suites or any(suite.key_missing for suite in needed):
                raise self._wrong_settings()
            return await self._gate(needed, context)
        finally:
            heartbeat.cancel()

    async def _gate(self, suites: Sequence[Suite], context: Context) -> "list[SuiteResult]":
        if not suites:
            return []
        async with connect([(s.platform, s.target) for s in suites], self.around.network, context.deadline) as adapters:
            gates = [SuiteGate(suite, adapter, context) for suite, adapter in zip(suites, adapters, strict=True)]
            results = await asyncio.gather(*(gate.run() for gate in gates))
        if pasts := [gate.past for gate in gates if gate.past is not None]:
            with saving("The history", self.log):
                context.history.save(pasts, self.redactor, self.around.workspace)
        return results

    def _wrong_settings(self) -> GateError:
        if self.settings.key_missing and self.around.event and self.around.event.without_secrets:
            return GateError(Reason.NO_SECRETS)
        return GateError(Reason.BAD_SETTINGS, *self.settings.errors)


def _wishes(settings: Settings) -> Wishes:
    return Wishes(
        settings.access.github_token,
        settings.identity,
        settings.subject,
        settings.step.comment_mode,
        # Under wrong settings the name may be wrong too, and a new comment would never be updated.
        may_create_comment=not settings.errors or settings.key_missing,
        status_context=settings.step.status_context,
    )
