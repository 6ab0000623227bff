"""Starts the runs of one round side by side, and waits for them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.commands.boundary import collecting
from gate.commands.suite_runs import SuiteRuns
from gate.model.finding import Finding
from gate.model.order import Order
from gate.model.revision import Revision
from gate.model.run import Run
from gate.model.text import plural
from gate.rules.evidence import ExtraRun


async def run_together(
    runs: SuiteRuns, orders: Sequence[Order], base: Revision | None, decided: Callable[[Sequence[ExtraRun]], bool]
) -> list[ExtraRun]:
    """One ExtraRun for each order. What goes wrong with a run becomes its finding."""
    runs.context.log.line(f"{runs.suite.title}: {_purpose(orders)}")
    extras = [ExtraRun(order, Run()) for order in orders]

    async def follow(index: int, order: Order) -> None:
        def update(run: Run) -> None:
            extras[index] = ExtraRun(order, run)

        findings: list[Finding] = []
        with collecting(findings, runs.context.log):
            revision = base if order.of_base and base is not None else runs.suite.target.revision
            async with await runs.platform.start(order, revision) as handle:
                update(runs.as_shown(await handle.wait(update, lambda _: decided(extras))))
            runs.note_leaving(handle, f"The further run `{handle.run.id}` was not awaited to its end, and goes on.")
        if findings:
            update(replace(extras[index].run, cases=(), finding=findings[0]))

    await asyncio.gather(*(follow(index, order) for index, order in enumerate(orders)))
    return extras


def _purpose(orders: Sequence[Order]) -> str:
    if orders[0].fills_history:
        return f"starting {plural(len(orders), 'more run')} for `baseline-runs`"
    cases = plural(len({key for order in orders for key in order.keys}), "case")
    sides = " and ".join(dict.fromkeys("the base" if order.of_base else "this commit" for order in orders))
    return f"starting {plural(len(orders), 'more run')} of {sides}, to settle {cases}"
