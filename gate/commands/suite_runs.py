"""Starts a suite's first run and waits for it, and keeps the notes on all its runs."""

import asyncio
from dataclasses import dataclass, field, replace

from gate.commands.boundary import collecting
from gate.commands.context import Context
from gate.model.reason import Verdict
from gate.model.run import Run, RunRequest
from gate.platforms.interface import Handle, Platform
from gate.runtime.deadline import background, now
from gate.settings.declarations import Suite

_MARGIN = 1.2
"""A round may take this many times as long as the first run suggests."""


@dataclass
class SuiteRuns:
    suite: Suite
    platform: Platform
    context: Context
    first: Run | None = None
    notes: list[str] = field(default_factory=list)
    previous: asyncio.Future[Run | None] | None = None
    """The agent's run before the first, if it was asked for."""
    _seconds: float = 0
    _seconds_to_a_result: float = 0

    async def run_first(self, *, fail_fast: bool, with_previous: bool) -> None:
        suite, began = self.suite, now()
        if suite.run_id:
            handle = self.platform.attach(suite.run_id)
        else:
            self.context.log.line(f"{suite.title}: starting a run on {self.platform.title}")
            handle = await self.platform.start(RunRequest(), suite.target.revision)

        def progress(run: Run) -> None:
            self.first = run
            self.context.log.progress(suite.title, len(run.cases), run.total)
            if run.cases and not self._seconds_to_a_result:
                self._seconds_to_a_result = now() - began

        async with handle:
            if handle.run.id:
                self.context.log.line(f"{suite.title}: waiting for run {handle.run.id}")
                self.previous = background(self._previous(handle.run.id)) if with_previous else None
            progress(handle.run)
            run = await handle.wait(progress, self._doomed if fail_fast else None)
        self.first, self._seconds = self.as_shown(run), now() - began
        if handle.unfinished and not run.finding:
            self.notes.append(f"`fail-fast` stopped the wait after {len(run.cases)} of {run.total} cases.")
        self.note_leaving(handle, f"The run goes on. To judge it at no new cost, set `run-id: {run.id}`.")

    @property
    def room(self) -> int:
        """How many runs of a single case fit before the deadline, at the first run's pace."""
        left = self.context.deadline.remaining / _MARGIN
        if not self.first or left <= self._seconds_to_a_result:
            return 0
        return int(self.first.total * left / max(self._seconds, 0.001))

    def _doomed(self, run: Run) -> bool:
        from gate.rules.evidence import Evidence
        from gate.rules.judge import judge

        policy = replace(self.suite.policy, max_regressions=None)
        return judge(Evidence(run), policy).verdict is Verdict.FAIL

    def as_shown(self, run: Run) -> Run:
        return run if self.context.show_details else run.without_details()

    def note_leaving(self, handle: Handle, goes_on: str) -> None:
        """Say what became of a run that was not awaited to its end."""
        if not handle.unfinished:
            return
        if handle.cancelled:
            self.notes.append("The gate cancelled the run on the platform, so it cannot be resumed.")
        elif handle.cancelled is None:
            self.notes.append(goes_on)
        else:
            self.notes.append(f"The platform did not confirm the request to cancel. {goes_on}")

    async def _previous(self, run_id: str) -> Run | None:
        # It is only shown, so no trouble with it may touch the verdict.
        with collecting([], self.context.log):
            previous = await self.platform.previous(run_id)
            return previous.without_details() if previous else None
        return None
