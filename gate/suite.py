"""Takes one suite from its first request to its judgement."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gate import changes
from gate.boundary import collecting
from gate.deadline import CUT_SHORT
from gate.history import Past
from gate.history_source import HistorySource
from gate.instructions import check_instructions
from gate.log import Log
from gate.platforms.protocol import Platform
from gate.reasons import Finding, Problem, Reason, Verdict
from gate.result import SuiteResult
from gate.run import Run
from gate.settings.model import Target
from gate.verdict import Judgement, judge
from gate.waiting import wait

_COMPARISON_SECONDS = 1
_GONE = (Reason.RUN_LOST, Reason.RUN_NOT_FOUND)


@dataclass
class SuiteGate:
    target: Target
    platform: Platform
    history: HistorySource
    log: Log
    show_details: bool
    _runs: list[Run] = field(default_factory=list)
    _past: Past | None = None
    _unchecked: str | None = None
    _trouble: list[Finding] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _previous: asyncio.Task[Run | None] | None = None

    async def run(self) -> SuiteResult:
        suite = self.target.suite
        with collecting(self._trouble, self.log):
            await self._first_run()
            await self._read_history()
        while (judgement := self._judge()).rerun:
            await self._confirm(judgement.rerun)
        return SuiteResult(
            suite.title,
            suite,
            judgement,
            run=self._runs[0] if self._runs else None,
            extra_runs=tuple(run.id for run in self._runs[1:]),
            notes=(*(self._runs[0].notes if self._runs else ()), *self._notes),
            unchecked=self._unchecked,
            trend=self._past.counts if self._past else (),
            difference=await self._difference(),
        )

    def _judge(self) -> Judgement:
        return judge(next(iter(self._runs), None), self.target.suite, self._past, self._runs[1:], self._trouble)

    async def _first_run(self) -> None:
        suite = self.target.suite
        if suite.max_regressions is not None:
            self.history.check_file()
        await self.platform.prepare()
        await check_instructions(self.target, self.platform, "No run was started.")
        if not suite.run_id:
            self.log.line(f"{suite.title}: starting a run on {self.platform.title}")
        run = Run(id=suite.run_id) if suite.run_id else await self.platform.start()
        if run.id and not self.history.wanted:
            self._previous = asyncio.create_task(self._fetch_previous(run.id))
        await self._follow(run, may_stop_early=suite.fail_fast)

    async def _confirm(self, keys: tuple[str, ...]) -> None:
        self.log.line(
            f"{self.target.suite.title}: starting another run, to confirm suspected regressions ({len(keys)})"
        )
        trouble: list[Finding] = []
        with collecting(trouble, self.log):
            await self._follow(await self.platform.start(keys), may_stop_early=False)
            trouble += filter(None, [self._runs[-1].problem])
        self._trouble += (replace(each, cause=f"Regressions could not be confirmed. {each.cause}") for each in trouble)

    async def _follow(self, run: Run, *, may_stop_early: bool) -> None:
        suite = self.target.suite
        self._runs.append(run)
        if run.id:
            self.log.line(f"{suite.title}: waiting for run {run.id}")
            self.log.progress(suite.title, 0, run.total)
        run = await wait(
            self.platform,
            run,
            ours=not suite.run_id,
            on_progress=lambda run: self.log.progress(suite.title, len(run.cases), run.total),
            doomed=(lambda run: judge(run, suite).verdict is Verdict.FAIL) if may_stop_early else None,
        )
        self._runs[-1] = run if self.show_details and len(self._runs) == 1 else run.without_details()
        if not run.finished:
            await self._leave(run)
        if run.finished or not run.problem:
            await check_instructions(
                self.target, self.platform, "They changed during the run, so its results may be another change's."
            )

    async def _leave(self, run: Run) -> None:
        """Stop the spending where the platform allows, and say what became of the run."""
        reason = run.problem.reason if run.problem else None
        if not run.id or reason in _GONE:
            return
        if not reason:
            self._notes.append(f"`fail-fast` stopped the wait after {len(run.cases)} of {run.total} cases.")
        may_cancel = not self.target.suite.run_id and (not reason or reason in CUT_SHORT)
        cancelled = await self.platform.cancel(run.id) if may_cancel else None
        if cancelled:
            self._notes.append("The gate cancelled the run on the platform, so it cannot be resumed.")
            return
        refused = "The platform did not confirm the request to cancel. " if cancelled is False else ""
        if len(self._runs) > 1:
            self._notes.append(f"{refused}The confirming run `{run.id}` goes on.")
        else:
            self._notes.append(f"{refused}The run goes on. To judge it at no new cost, set `run-id: {run.id}`.")

    async def _read_history(self) -> None:
        if not self.history.wanted or not self._runs[0].total:
            return
        try:
            past = (await self.history.read()).get(self.target.suite.title)
        except Problem as problem:
            self._unchecked = "the history could not be read"
            if self.target.suite.max_regressions is not None or problem.reason is Reason.INTERRUPTED:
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

    async def _difference(self) -> changes.Difference | None:
        if not self._previous:
            return None
        run = self._runs[0]
        with suppress(TimeoutError):
            previous = await asyncio.wait_for(self._previous, _COMPARISON_SECONDS if run.finished else 0)
            if previous and previous.finished and not previous.problem and run.cases:
                return changes.difference(previous, run)
        return None
