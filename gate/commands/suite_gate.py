"""Takes one suite from its first request to its judgement."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gate.commands.boundary import collecting
from gate.commands.history_source import HistorySource
from gate.model.finding import Finding, GateError
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.run import Run
from gate.model.verdict import Verdict
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.report.result import SuiteResult
from gate.rules.difference import Difference, difference
from gate.rules.evidence import Evidence
from gate.rules.history import Past
from gate.rules.judge import judge
from gate.rules.next_runs import next_runs
from gate.runtime.log import Log
from gate.settings.suite import Suite

_COMPARISON_SECONDS = 1


@dataclass
class SuiteGate:
    suite: Suite
    platform: Platform[Any]
    history: HistorySource
    log: Log
    show_details: bool
    _runs: list[Run] = field(default_factory=list)
    _past: Past | None = None
    _unchecked: str | None = None
    _findings: list[Finding] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _previous: asyncio.Task[Run | None] | None = None

    async def run(self) -> SuiteResult:
        suite = self.suite
        with collecting(self._findings, self.log):
            await self._first_run()
            await self._read_history()
        judgement = judge(self._evidence, suite.policy)
        while not suite.run_id and (orders := next_runs(self._evidence, judgement, suite.policy)):
            await self._confirm(orders[0])
            judgement = judge(self._evidence, suite.policy)
        return SuiteResult(
            suite.title,
            suite.subject,
            suite.policy,
            judgement,
            run=self._runs[0] if self._runs else None,
            extra_runs=tuple(run.id for run in self._runs[1:]),
            notes=(*(self._runs[0].notes if self._runs else ()), *self._notes),
            unchecked=self._unchecked,
            trend=self._past.counts if self._past else (),
            difference=await self._difference(),
        )

    @property
    def _evidence(self) -> Evidence:
        return Evidence(next(iter(self._runs), None), tuple(self._runs[1:]), self._past, tuple(self._findings))

    async def _first_run(self) -> None:
        suite = self.suite
        if suite.policy.max_regressions is not None:
            self.history.check_file()
        await self.platform.prepare()
        if not suite.run_id:
            self.log.line(f"{suite.title}: starting a run on {self.platform.title}")
        handle = (
            self.platform.attach(suite.run_id)
            if suite.run_id
            else await self.platform.start(Order(), suite.target.revision)
        )
        if handle.run.id and not self.history.wanted:
            self._previous = asyncio.create_task(self._fetch_previous(handle.run.id))
        await self._follow(handle, may_stop_early=suite.fail_fast)

    async def _confirm(self, order: Order) -> None:
        self.log.line(f"{self.suite.title}: starting another run, to confirm suspected regressions ({len(order.keys)})")
        findings: list[Finding] = []
        with collecting(findings, self.log):
            await self._follow(await self.platform.start(order, self.suite.target.revision), may_stop_early=False)
            findings += filter(None, [self._runs[-1].finding])
        self._findings += (
            replace(each, cause=f"Regressions could not be confirmed. {each.cause}") for each in findings
        )

    async def _follow(self, handle: Handle, *, may_stop_early: bool) -> None:
        title = self.suite.title
        async with handle:
            self._runs.append(handle.run)
            if handle.run.id:
                self.log.line(f"{title}: waiting for run {handle.run.id}")
                self.log.progress(title, 0, handle.run.total)
            run = await handle.wait(
                lambda run: self.log.progress(title, len(run.cases), run.total),
                self._doomed if may_stop_early else None,
            )
        self._runs[-1] = run if self.show_details and len(self._runs) == 1 else run.without_details()
        if handle.unfinished:
            self._note_leaving(handle)

    def _doomed(self, run: Run) -> bool:
        return judge(Evidence(run), self.suite.policy).verdict is Verdict.FAIL

    def _note_leaving(self, handle: Handle) -> None:
        """Say what became of a run that was not awaited to its end."""
        run = handle.run
        if not run.finding:
            self._notes.append(f"`fail-fast` stopped the wait after {len(run.cases)} of {run.total} cases.")
        if handle.cancelled:
            self._notes.append("The gate cancelled the run on the platform, so it cannot be resumed.")
            return
        refused = "The platform did not confirm the request to cancel. " if handle.cancelled is False else ""
        if len(self._runs) > 1:
            self._notes.append(f"{refused}The confirming run `{run.id}` goes on.")
        else:
            self._notes.append(f"{refused}The run goes on. To judge it at no new cost, set `run-id: {run.id}`.")

    async def _read_history(self) -> None:
        if not self.history.wanted or not self._runs[0].total:
            return
        try:
            past = (await self.history.read()).get(self.suite.title)
        except GateError as error:
            self._unchecked = "the history could not be read"
            if self.suite.policy.max_regressions is not None or error.reason is Reason.INTERRUPTED:
                raise
        else:
            self._past = past if past and past.cases else None
            self._unchecked = None if self._past else "no history yet"

    async def _fetch_previous(self, run_id: str) -> Run | None:
        # It is only shown, so no trouble with it may touch the verdict.
        with collecting([], self.log):
            previous = await self.platform.previous(run_id)
            return previous and previous.without_details()
        return None

    async def _difference(self) -> Difference | None:
        if not self._previous:
            return None
        run = self._runs[0]
        with suppress(TimeoutError):
            previous = await asyncio.wait_for(self._previous, _COMPARISON_SECONDS if run.finished else 0)
            if previous and previous.finished and not previous.finding and run.cases:
                return difference(previous, run)
        return None
