"""Starts the runs of one round side by side, and waits for them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.commands.boundary import collecting
from gate.commands.suite_runs import SuiteRuns
from gate.model.reason import Finding
from gate.model.run import Run, RunRequest
from gate.model.target import Revision
from gate.model.text import plural
from gate.platforms.interface import Handle
from gate.rules.evidence import Rerun


class FurtherRuns:
    def __init__(
        self,
        runs: SuiteRuns,
        orders: Sequence[RunRequest],
        base: Revision | None,
        decided: Callable[[Sequence[Rerun]], bool],
    ) -> None:
        self._runs, self._orders, self._base, self._decided = runs, orders, base, decided
        self._extras = [Rerun(order, Run()) for order in orders]
        self._handles: list[Handle] = []
        self._judged: list[Rerun] = []
        self._was_decided = False

    async def run(self) -> list[Rerun]:
        """One ExtraRun for each order. What goes wrong with a run becomes its finding."""
        self._runs.context.log.line(f"{self._runs.suite.title}: {_purpose(self._orders)}")
        await asyncio.gather(*(self._follow(index, order) for index, order in enumerate(self._orders)))
        return self._extras

    async def _follow(self, index: int, order: RunRequest) -> None:
        def update(run: Run) -> None:
            self._extras[index] = Rerun(order, run)

        runs = self._runs
        findings: list[Finding] = []
        with collecting(findings, runs.context.log):
            revision = self._base if order.of_base and self._base is not None else runs.suite.target.revision
            async with await runs.platform.start(order, revision) as handle:
                self._handles.append(handle)
                update(runs.as_shown(await handle.wait(update, lambda _: self._is_decided())))
                self._handles.remove(handle)
                self._wake_the_others()
            runs.note_leaving(handle, f"The further run `{handle.run.id}` was not awaited to its end, and goes on.")
        if findings:
            update(replace(self._extras[index].run, cases=(), finding=findings[0]))

    def _is_decided(self) -> bool:
        # Judging a large suite takes time, and most polls bring nothing new.
        if self._extras != self._judged:
            self._judged, self._was_decided = list(self._extras), self._decided(self._extras)
        return self._was_decided

    def _wake_the_others(self) -> None:
        """A run is awaited until its first result, so one that has none is left to its polls."""
        waiting = [handle for handle in self._handles if handle.run.cases]
        if waiting and self._is_decided():
            for handle in waiting:
                handle.wake()


def _purpose(orders: Sequence[RunRequest]) -> str:
    if orders[0].fills_history:
        return f"starting {plural(len(orders), 'more run')} for `baseline-runs`"
    cases = plural(len({key for order in orders for key in order.keys}), "case")
    sides = " and ".join(dict.fromkeys("the base" if order.of_base else "this commit" for order in orders))
    return f"starting {plural(len(orders), 'more run')} of {sides}, to settle {cases}"
