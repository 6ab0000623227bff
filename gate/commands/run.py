"""`eval-gate run` and the action: checks the suites side by side, saves the history, and publishes the result."""

import asyncio
from collections.abc import Sequence

from gate import platforms
from gate.commands.base_settings import changed_settings
from gate.commands.commits import refuse_unsafe_checkout
from gate.commands.context import Context
from gate.commands.errors import collecting, saving
from gate.commands.publish import publish
from gate.commands.skipping import is_skipped
from gate.commands.suite import check_suite
from gate.forge.interface import PublishOptions
from gate.history.model import SuiteHistory
from gate.model.policy import Policy
from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.target import Subject
from gate.model.text import Redactor
from gate.platforms.interface import Platform
from gate.report.result import Result, Skip, SuiteResult, with_changed_settings
from gate.rules.judge import Judgement
from gate.runtime.deadline import background
from gate.runtime.signals import Signals
from gate.settings.declarations import Settings, Suite
from gate.stores.artifacts import upload_name

_SETTINGS_SECONDS = 2
"""The longest wait, after the runs, for the base's settings, which are only shown."""


async def run(context: Context, redactor: Redactor, signals: Signals) -> Result:
    """Once the result is made, no signal changes it: all that is published must agree with the exit code."""
    settings = context.settings
    context.forge.prepare_to_publish(_publish_options(settings))
    signals.notify(context.deadline.interrupt, context.forge.hurry)
    heartbeat = asyncio.create_task(context.log.heartbeat())
    findings: list[Finding] = []
    with collecting(findings, context.log):
        suites = await _check_suites(context)
    heartbeat.cancel()
    if findings:
        suites = [SuiteResult(settings.title, Subject(), Policy(), Judgement(tuple(findings)))]
    _warn_of_unread_history(suites, context)
    result = redactor.record(await _result(suites, context))
    await publish(result, context)
    return result


async def _check_suites(context: Context) -> list[SuiteResult]:
    suites = context.settings.suites
    needed = [suite for suite in suites if not await is_skipped(suite, context)]
    if not suites or any(suite.key_missing for suite in needed):
        raise _settings_error(context)
    await refuse_unsafe_checkout(needed, context)
    targets = [(suite.platform, suite.target) for suite in needed]
    async with platforms.connect(targets, context.network, context.workspace) as adapters:
        checks = (_check(suite, adapter, context) for suite, adapter in zip(needed, adapters, strict=True))
        checked = await asyncio.gather(*checks)
    if new_runs := {result.name: runs for result, runs in checked if runs is not None}:
        with saving("The history", context.log):
            await context.store.save(await context.history, new_runs)
    results = {result.name: result for result, _ in checked}
    return [results.get(suite.title) or await _skipped(suite, context) for suite in suites]


async def _check(suite: Suite, platform: Platform, context: Context) -> tuple[SuiteResult, SuiteHistory | None]:
    if context.settings.step.comment_mode == "never":
        # Such a step asks the forge only what its verdict needs.
        return await check_suite(suite, platform, context)
    reading = background(changed_settings(suite, context))
    result, new_runs = await check_suite(suite, platform, context)
    # It is never cancelled, since other suites await the same answers of the forge.
    await asyncio.wait([reading], timeout=_SETTINGS_SECONDS if result.judgement.cases else 0)
    if reading.done():
        result = with_changed_settings(result, reading.result().before, reading.result().policy)
    return result, new_runs


async def _skipped(suite: Suite, context: Context) -> SuiteResult:
    judgement = Judgement((finding(Reason.PATHS_UNCHANGED),))
    skip = Skip(suite.paths, tuple(await context.changed_files or ()))
    return SuiteResult(suite.title, suite.subject, suite.policy, judgement, skip=skip)


def _settings_error(context: Context) -> GateError:
    if context.settings.missing_keys and context.forge.ci.without_secrets:
        return GateError(Reason.NO_SECRETS)
    return GateError(Reason.BAD_SETTINGS, *context.settings.errors)


def _warn_of_unread_history(suites: Sequence[SuiteResult], context: Context) -> None:
    """Unless the report says so already."""
    errors = [suite.comparison.history_error for suite in suites if suite.comparison.history_error]
    reported = any(suite.judgement.reason is Reason.HISTORY_UNAVAILABLE for suite in suites)
    if errors and context.settings.step.keeps_history and not reported:
        context.log.warn(" ".join([errors[0].cause, *errors[0].quotes, errors[0].remedy]))


async def _result(suites: Sequence[SuiteResult], context: Context) -> Result:
    settings, ci = context.settings, await context.forge.locate_for_report()
    recorded = await context.history if any(suite.comparison.records for suite in suites) else None
    return Result(
        settings.title,
        tuple(suite if context.show_details else suite.without_details() for suite in suites),
        settings.step.fail_on,
        details_hidden=not context.show_details,
        commit=ci.commit,
        in_change=context.forge.ci.in_change or (ci.in_change and ci.pull is not None),
        job_url=ci.job_url,
        history_artifact=upload_name(settings, ci.base_branch, recorded) if ci.base_branch else None,
    )


def _publish_options(settings: Settings) -> PublishOptions:
    return PublishOptions(
        settings.identity,
        settings.subject,
        settings.step.comment_mode,
        # Under wrong settings the name may be wrong too, and a new comment would never be updated.
        may_create_comment=not settings.errors or bool(settings.missing_keys),
        status_context=settings.step.status_context,
    )
