"""Finds out, before anything is paid for, whether a suite must run and what its run will be compared with."""

import asyncio
import re
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate.commands.context import Context
from gate.forge.interface import ForgeError, NotInRepository
from gate.history.baseline import baseline_of
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext, Revision
from gate.rules.evidence import Comparison
from gate.rules.matching import touches
from gate.runtime import documents
from gate.runtime.deadline import background
from gate.settings.agent_files import revision_of
from gate.settings.declarations import Suite

_WORKFLOW = re.compile(r"\.(github|gitea)/workflows/[^/]+")


async def is_skipped(suite: Suite, context: Context) -> bool:
    """Whether `paths` rules out every changed file."""
    if not suite.paths:
        return False
    changed = await context.changed_files
    if changed is None:
        if context.forge.ci.in_change:
            context.log.line(f"{suite.title}: the changed files are not all known, so `paths` skips nothing")
        return False
    named = filter(None, (*suite.files, context.settings.access.config))
    always = {name for path in named for name in context.repository_paths(path)}
    return always.isdisjoint(changed) and not touches(suite.paths, changed)


async def find_comparison(suite: Suite, context: Context) -> Comparison:
    await _refuse_checkout_of_base(suite, context)
    # If one suite cannot be judged without its history, the step is red whatever the others would cost.
    needs_history = any(each.needs_history for each in context.settings.suites)
    if not needs_history and not context.settings.step.history_file and suite.policy.max_regressions is None:
        return Comparison(context.forge.ci)
    ci = await context.ci
    # Both are asked at once, though on the base branch the history may make the base's file needless.
    base = background(_base_revision(suite, context)) if suite.may_run_base else None
    comparison = await _with_history(suite, context, ci)
    if base and _needs_base(comparison, suite, context):
        comparison = await _with_base(comparison, base, suite)
    needs_history = needs_history or (suite.may_run_base and comparison.base is None)
    if needs_history and comparison.history_error:
        raise GateError.of(comparison.history_error)
    return comparison


async def _with_history(suite: Suite, context: Context, ci: CiContext) -> Comparison:
    try:
        loaded = await context.history
    except GateError as error:
        if error.reason is not Reason.HISTORY_UNAVAILABLE:
            raise
        return Comparison(ci, history_error=error.finding)
    history = loaded.of(suite.title)
    return Comparison(
        ci,
        history,
        baseline_of(history, suite.subject.scope, ci.commit),
        loaded.branches.get(suite.title),
        records=ci.on_base and context.settings.step.history_file is not None,
    )


def _needs_base(comparison: Comparison, suite: Suite, context: Context) -> bool:
    """The base branch and its releases must also catch drift, which only their history can show."""
    if comparison.ci.in_change or suite.base is not None:
        return True
    keeps_history = comparison.ci.on_base and context.settings.step.history_file is not None
    return not comparison.baseline and not keeps_history


async def _with_base(comparison: Comparison, fetching: Awaitable[Revision], suite: Suite) -> Comparison:
    try:
        base = await fetching
    except ForgeError as error:
        if not comparison.baseline:
            raise GateError(Reason.BASE_UNAVAILABLE, remedy=str(error)) from None
        return replace(comparison, notes=(f"The base's file could not be read, so the history alone judges. {error}",))
    return replace(comparison, base=base, same_as_base=base.same_as(suite.target.revision))


async def _base_revision(suite: Suite, context: Context) -> Revision:
    """Empty, for the live agent, if the base commit has no usable file. Raises a ForgeError if it cannot be asked."""
    if suite.base is not None:
        return await _with_base_prompt(suite.base, suite, context)
    contents = await asyncio.gather(*(_at_base(path, context) for path in (suite.agent_file, suite.instructions_file)))
    try:
        base = revision_of(*contents)
    except ValueError:
        return Revision()
    if base.same_as(suite.target.revision) and not await _base_tested_the_same(suite, context):
        return Revision()
    return base


async def _base_tested_the_same(suite: Suite, context: Context) -> bool:
    """An equal file proves nothing if the commit is compared with itself, or has only now begun to test that file."""
    if not (await context.ci).in_change:
        return context.forge.ci.pushed
    config = context.settings.access.config
    config_paths = context.repository_paths(config) if config else []
    changed = await context.changed_files or ()
    settings_files = [name for name in changed if name in config_paths or _WORKFLOW.fullmatch(name)]
    return not any([await _newly_names(name, suite.files, context) for name in settings_files])


async def _newly_names(settings_file: str, paths: Sequence[Path], context: Context) -> bool:
    versions = (context.forge.base_file(settings_file), context.forge.tested_file(settings_file))
    before, after = await context.ask(asyncio.gather(*versions))
    names = [path.as_posix().encode() for path in paths]
    return any(name in (after or b"") and name not in (before or b"") for name in names)


async def _with_base_prompt(base: Revision, suite: Suite, context: Context) -> Revision:
    """`base-file` stands for `agent-file` alone. Without a repository, the base's prompt is the one in that file."""
    if suite.agent_file and suite.instructions_file and suite.base_file:
        with suppress(ValueError, NotInRepository):
            return revision_of(documents.read(suite.base_file), await _at_base(suite.instructions_file, context))
    return base


async def _at_base(path: Path | None, context: Context) -> bytes | None:
    if path is None:
        return None
    names = context.repository_paths(path)
    if not names:
        raise NotInRepository
    return await context.ask(context.forge.base_file(names[0]))


async def _refuse_checkout_of_base(suite: Suite, context: Context) -> None:
    """On some events a plain checkout holds the base's files, and testing those would certify the change."""
    event = context.forge.ci.event_with_base_checkout
    if not suite.files or not event or not (await context.ci).in_change:
        return
    try:
        stale = [path.as_posix() for path in suite.files if await _lacks_the_change(path, context)]
    except ForgeError as error:
        cause = f"On `{event}` the checkout may hold the base's files, and that could not be ruled out."
        raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=str(error)) from None
    if stale:
        cause = f"The checkout lacks the pull request's edits, as is usual on `{event}`. No run was started."
        remedy = "Check out the pull request's head commit before this step."
        raise GateError(Reason.CHANGE_UNPROVEN, *stale, cause=cause, remedy=remedy)


async def _lacks_the_change(path: Path, context: Context) -> bool:
    names = context.repository_paths(path)
    edited = await context.ask(context.forge.tested_file(names[0])) if names else None
    if edited is None or edited.splitlines() == documents.read(path).splitlines():
        return False
    return edited != await context.ask(context.forge.base_file(names[0]))
