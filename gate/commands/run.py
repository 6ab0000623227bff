"""`eval-gate run` and the action: gates the suites side by side, then publishes what they found."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gate.commands import publishing
from gate.commands.boundary import collecting, saving
from gate.commands.connect import connect
from gate.commands.context import Context
from gate.commands.skipping import is_skipped
from gate.commands.suite_gate import SuiteGate
from gate.forge.artifact import artifact_name
from gate.forge.session import Session
from gate.forge.surroundings import Surroundings
from gate.forge.wishes import Wishes
from gate.model.censor import Censor
from gate.model.finding import Finding, GateError, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.subject import Subject
from gate.report.result import Result, SuiteResult
from gate.rules.judgement import Judgement
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings.settings import Settings
from gate.settings.suite import Suite


@dataclass
class GateStep:
    settings: Settings
    around: Surroundings
    log: Log
    censor: Censor
    signals: Signals

    async def exit_code(self) -> int:
        return (await self.run()).exit_code

    async def run(self) -> Result:
        """Once the result is made, no signal changes it: all that is published must agree with the exit code."""
        settings, around = self.settings, self.around
        forge = Session(around.event, _wishes(settings), around.network) if around.event else None
        context = Context(settings, around, forge, self.log)
        self.signals.notify(context.deadline.interrupt, *([forge.hurry] if forge else []))
        suites = await self._gate_suites(context)
        self._warn_of_history(context, suites)
        event = await forge.settled_event() if forge else None
        result = Result(
            settings.title,
            suites if context.show_details else tuple(suite.without_details() for suite in suites),
            settings.step.fail_on,
            details_hidden=not context.show_details,
            commit=event.sha if event else around.place.commit,
            in_change=(event or around.place).in_change,
            job_url=event.job_url if event else None,
            history_artifact=artifact_name(settings.title, event.base_branch) if event and event.base_branch else None,
        )
        result = self.censor.record(result)
        await publishing.publish(result, settings.step, around, forge, self.log)
        return result

    async def _gate_suites(self, context: Context) -> tuple[SuiteResult, ...]:
        findings: list[Finding] = []
        heartbeat = asyncio.create_task(self.log.heartbeat())
        try:
            with collecting(findings, self.log):
                suites = self.settings.suites
                needed = [suite for suite in suites if not await is_skipped(suite, context)]
                if not suites or any(suite.key_missing for suite in needed):
                    raise self._wrong_settings()
                results = {result.name: result for result in await self._gate(needed, context)}
                return tuple(results.get(suite.title) or _skipped(suite) for suite in suites)
        finally:
            heartbeat.cancel()
        return (SuiteResult(self.settings.title, Subject(), Policy(), Judgement(tuple(findings))),)

    async def _gate(self, suites: Sequence[Suite], context: Context) -> list[SuiteResult]:
        if not suites:
            return []
        async with self.around.network.async_client() as client:
            adapters = connect(suites, client, context.deadline)
            gates = [SuiteGate(suite, adapter, context) for suite, adapter in zip(suites, adapters, strict=True)]
            results = await asyncio.gather(*(gate.run() for gate in gates))
        if pasts := [gate.past for gate in gates if gate.past is not None]:
            with saving("The history", self.log):
                context.history.save(pasts, self.censor, self.around.workspace)
        return results

    def _wrong_settings(self) -> GateError:
        if self.settings.key_missing and self.around.event and self.around.event.without_secrets:
            return GateError(Reason.NO_SECRETS)
        return GateError(Reason.BAD_SETTINGS, *self.settings.mistakes)

    def _warn_of_history(self, context: Context, suites: Iterable[SuiteResult]) -> None:
        """Of a history that was asked for and could not be read, unless the report says so already."""
        error = context.history.error
        reported = any(suite.judgement.reason is Reason.HISTORY_UNAVAILABLE for suite in suites)
        if error and self.settings.step.history_file and not reported:
            self.log.warn(" ".join([error.finding.cause, *error.finding.quotes, error.finding.remedy]))


def _wishes(settings: Settings) -> Wishes:
    return Wishes(
        settings.access.github_token,
        settings.identity,
        settings.subject,
        settings.step.comment_mode,
        # Under wrong settings the name may be wrong too, and a new comment would never be updated.
        may_create_comment=not settings.mistakes or settings.key_missing,
        status_context=settings.step.status_context,
    )


def _skipped(suite: Suite) -> SuiteResult:
    return SuiteResult(suite.title, suite.subject, suite.policy, Judgement((finding(Reason.PATHS_UNCHANGED),)))
