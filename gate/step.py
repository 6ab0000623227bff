"""One step from start to exit code: runs the suites side by side, then publishes what they found."""

import asyncio
from dataclasses import dataclass

import httpx

from gate import platforms, publishing
from gate.allowance import Allowance
from gate.boundary import collecting, saving
from gate.deadline import Deadline
from gate.github.session import Session
from gate.history_source import HistorySource
from gate.http import open_client
from gate.log import Log
from gate.platforms.protocol import Platform
from gate.reasons import PASSED, UNDECIDED, Finding, Problem, Reason, Verdict
from gate.result import Result, SuiteResult
from gate.settings.model import Suite
from gate.settings.resolve import Settings
from gate.signals import Signals
from gate.suite import SuiteGate
from gate.surroundings import Surroundings
from gate.text import Censor
from gate.verdict import Judgement


def connect(settings: Settings, client: httpx.AsyncClient, deadline: Deadline) -> list[Platform]:
    """An adapter for each target. Those of one platform share its allowance."""
    allowances: dict[str, Allowance] = {}
    adapters = []
    for target in settings.targets:
        adapter = platforms.load(target.suite.platform)
        fresh = Allowance(adapter.starts_per_minute, adapter.reads_per_minute)
        adapters.append(adapter(target, client, deadline, allowances.setdefault(target.suite.platform, fresh)))
    return adapters


@dataclass
class GateStep:
    settings: Settings
    around: Surroundings
    log: Log
    censor: Censor
    signals: Signals

    async def run(self) -> Result:
        deadline = Deadline(self.settings.step.timeout)
        github = Session(self.around.event, self.settings, self.around.ca_bundle) if self.around.event else None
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
        if history.problem and not any(s.judgement.reason is Reason.HISTORY_UNAVAILABLE for s in suites):
            found = history.problem.finding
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
        trouble: list[Finding] = []
        heartbeat = asyncio.create_task(self.log.heartbeat())
        try:
            with collecting(trouble, self.log):
                if self.settings.key_missing and self.around.event and self.around.event.without_secrets:
                    raise Problem(Reason.NO_SECRETS)
                if self.settings.mistakes:
                    raise Problem(Reason.BAD_SETTINGS, *self.settings.mistakes)
                async with open_client(self.around.ca_bundle) as client:
                    pairs = zip(self.settings.targets, connect(self.settings, client, deadline), strict=True)
                    gates = [SuiteGate(*pair, history, self.log, self._show_details) for pair in pairs]
                    return tuple(await asyncio.gather(*(gate.run() for gate in gates)))
        finally:
            heartbeat.cancel()
        return (SuiteResult(self.settings.title, Suite(), Judgement(tuple(trouble))),)
