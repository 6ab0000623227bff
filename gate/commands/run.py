"""One step from start to exit code: runs the suites side by side, then publishes what they found."""

import asyncio
from dataclasses import dataclass

from gate.commands import publishing
from gate.commands.boundary import collecting, saving
from gate.commands.connect import connect
from gate.commands.history_source import HistorySource
from gate.commands.suite_gate import SuiteGate
from gate.forge.session import Session
from gate.forge.surroundings import Surroundings
from gate.forge.wishes import Wishes
from gate.model.censor import Censor
from gate.model.finding import Finding, GateError
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.subject import Subject
from gate.model.verdict import PASSED, UNDECIDED, Verdict
from gate.report.result import Result, SuiteResult
from gate.rules.judgement import Judgement
from gate.runtime.deadline import Deadline
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings.settings import Settings


@dataclass
class GateStep:
    settings: Settings
    around: Surroundings
    log: Log
    censor: Censor
    signals: Signals

    async def run(self) -> Result:
        deadline = Deadline(self.settings.step.timeout)
        github = Session(self.around.event, _wishes(self.settings), self.around.network) if self.around.event else None
        self.signals.notify(deadline.interrupt, *([github.hurry] if github else []))
        history = HistorySource(self.settings, github, deadline)
        suites = await self._gate_suites(history, deadline)
        event = await github.settled_event() if github else None
        result = Result(
            self.settings.title,
            suites,
            self.settings.step.fail_on,
            details_hidden=not self._show_details,
            commit=event.sha if event else self.around.commit,
            job_url=event.job_url if event else None,
            history_artifact=github.artifact_name(event) if github and event else None,
        )
        # Only passing runs outside a change are evidence: re-running a red job must not make a regression a flake.
        if result.verdict is Verdict.PASS and not (event.in_change if event else self.around.in_change):
            with saving("The history", self.log):
                await history.record(result, self.censor, self.around.workspace)
        if history.error and not any(s.judgement.reason is Reason.HISTORY_UNAVAILABLE for s in suites):
            found = history.error.finding
            self.log.warn(" ".join([found.cause, *found.quotes, found.remedy]))
        result = self.censor.record(result)
        await publishing.publish(result, self.settings.step, self.around, github, self.log)
        return result

    async def exit_code(self) -> int:
        code = (await self.run()).exit_code
        return UNDECIDED if code == PASSED and self.signals.received else code

    @property
    def _show_details(self) -> bool:
        return {"full": True, "none": False}.get(self.settings.step.details, not self.around.public)

    async def _gate_suites(self, history: HistorySource, deadline: Deadline) -> tuple[SuiteResult, ...]:
        findings: list[Finding] = []
        heartbeat = asyncio.create_task(self.log.heartbeat())
        try:
            with collecting(findings, self.log):
                if self.settings.key_missing and self.around.event and self.around.event.without_secrets:
                    raise GateError(Reason.NO_SECRETS)
                if self.settings.mistakes:
                    raise GateError(Reason.BAD_SETTINGS, *self.settings.mistakes)
                async with self.around.network.async_client() as client:
                    pairs = zip(self.settings.suites, connect(self.settings, client, deadline), strict=True)
                    gates = [SuiteGate(*pair, history, self.log, self._show_details) for pair in pairs]
                    return tuple(await asyncio.gather(*(gate.run() for gate in gates)))
        finally:
            heartbeat.cancel()
        return (SuiteResult(self.settings.title, Subject(), Policy(), Judgement(tuple(findings))),)


def _wishes(settings: Settings) -> Wishes:
    return Wishes(
        settings.access.github_token,
        settings.title,
        settings.identity,
        settings.subject,
        settings.step.comment_mode,
        # Under wrong settings the name may be wrong too, and a new comment would never be updated.
        may_create_comment=not settings.mistakes or settings.key_missing,
        status_context=settings.step.status_context,
        history=settings.wants_history,
    )
