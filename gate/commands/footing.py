"""Finds out, before anything is paid for, what a suite's run will be compared with."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gate.commands.base_revision import base_revision
from gate.commands.checkout import refuse_checkout_of_base
from gate.commands.context import Context
from gate.forge.errors import ForgeError
from gate.forge.place import Place
from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.runtime.deadline import background
from gate.settings.declarations import Step, Suite

if TYPE_CHECKING:
    from gate.history.baseline import Baseline
    from gate.history.model import SuiteHistory


@dataclass(frozen=True)
class Footing:
    place: Place
    past: "SuiteHistory | None" = None
    """None if no history was read. One that could not be read is never written over."""
    baseline: "Baseline | None" = None
    branch: str | None = None
    """The branch whose artifacts gave the history. None for a file."""
    base: Revision | None = None
    """None if the base is not run."""
    notes: tuple[str, ...] = ()

    def records(self, step: Step) -> bool:
        """Whether this check adds to the history."""
        return self.place.on_base and self.past is not None and step.history_file is not None


async def find_footing(suite: Suite, context: Context) -> Footing:
    await refuse_checkout_of_base(suite, context)
    # If one suite cannot be judged for want of its history, the step is red whatever the others would cost.
    needed = any(each.needs_history for each in context.settings.suites)
    if not needed and not context.settings.step.history_file and suite.policy.max_regressions is None:
        return Footing(context.around.place)
    place = await context.place
    # Both are asked at once, though on the base branch the history may make the base's file needless.
    fetching = background(base_revision(suite, context)) if suite.may_run_base else None
    footing = await _with_history(suite, context, place)
    if fetching and _needs_base(footing, suite, context):
        footing = await _with_base(footing, fetching)
    needed = needed or (suite.may_run_base and footing.base is None)
    if needed and context.history.error:
        raise context.history.error
    return footing


async def _with_history(suite: Suite, context: Context, place: Place) -> Footing:
    from gate.history.baseline import baseline_of

    await context.history_loaded
    if context.history.error:
        return Footing(place)
    past = context.history.past(suite.title)
    return Footing(
        place, past, baseline_of(past, suite.subject.scope, place.commit), context.history.branch(suite.title)
    )


def _needs_base(footing: Footing, suite: Suite, context: Context) -> bool:
    """The base branch and its releases answer for drift too, which only their history can show."""
    if footing.place.in_change or suite.base is not None:
        return True
    keeps_history = footing.place.on_base and context.settings.step.history_file is not None
    return not footing.baseline and not keeps_history


async def _with_base(footing: Footing, fetching: Awaitable[Revision]) -> Footing:
    try:
        return replace(footing, base=await fetching)
    except ForgeError as error:
        if not footing.baseline:
            raise GateError(Reason.BASE_UNAVAILABLE, remedy=str(error)) from None
        return replace(footing, notes=(f"The base's file could not be read, so the history alone judges. {error}",))
