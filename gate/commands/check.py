"""`eval-gate check`: everything that can be found out for free."""

from collections.abc import Iterator
from datetime import UTC, datetime

from gate import platforms
from gate.commands.commits import refuse_unsafe_checkout
from gate.commands.comparison import find_comparison
from gate.commands.context import Context
from gate.commands.errors import collecting, show_findings
from gate.history.model import SuiteHistory
from gate.model.policy import Policy
from gate.model.reason import MISCONFIGURED, PASSED, UNDECIDED, Finding, GateError, Reason
from gate.model.text import percent, plural
from gate.platforms.interface import Platform
from gate.report.text import base_revision
from gate.rules.evidence import Comparison
from gate.runtime.signals import Signals
from gate.settings.declarations import Suite


async def check(context: Context, signals: Signals) -> int:
    settings, log = context.settings, context.log
    signals.notify(context.deadline.interrupt)
    findings: list[Finding] = []
    with collecting(findings, log):
        if settings.errors:
            raise GateError(Reason.BAD_SETTINGS, *settings.errors)
        await refuse_unsafe_checkout(settings.suites, context)
        targets = [(suite.platform, suite.target) for suite in settings.suites]
        async with platforms.connect(targets, context.network, context.workspace) as adapters:
            log.line("✅ The settings are valid.")
            pairs = zip(settings.suites, adapters, strict=True)
            of_suites = [found for suite, adapter in pairs for found in await _try_suite(suite, adapter, context)]
        if settings.step.keeps_history and not of_suites:
            await context.history  # Raises if it cannot be read.
        log.line("Not checked: the token's permission to write to the forge. No run was started.")
        return _exit_code(of_suites)
    show_findings(findings, log, details=context.show_details)
    return _exit_code(findings)


async def _try_suite(suite: Suite, platform: Platform, context: Context) -> list[Finding]:
    log = context.log
    findings: list[Finding] = []
    with collecting(findings, log):
        plan = await platform.prepare()
        if suite.run_id:
            await platform.attach(suite.run_id).read()
        icon, tried = ("✅", "answers") if plan.contacted else ("❔", "was not contacted")
        log.line(f"{icon} {suite.title}: {platform.title} {plan.location} {tried}.")
        log.line(f"   It would judge run {suite.run_id}." if suite.run_id else f"   It would start {plan.action}.")
        log.line(f"   To pass: {'; '.join(_rules(suite.policy))}.")
        for line in _describe(await find_comparison(suite, context, platform.capabilities), context):
            log.line(f"   {line}")
        names = ", and the names in critical and quarantine" if suite.policy.critical or suite.policy.quarantine else ""
        log.line(f"   Not checked: {plan.unchecked}{names}.")
    show_findings(findings, log, details=context.show_details, prefix=f"{suite.title}: ")
    return findings


def _rules(policy: Policy) -> Iterator[str]:
    yield f"at least {percent(policy.min_pass_rate)} of cases"
    if policy.min_cases:
        yield f"a suite of at least {plural(policy.min_cases, 'case')}"
    if policy.critical:
        yield f"every case that matches {', '.join(policy.critical)}"
    if policy.max_regressions is not None:
        budget = plural(policy.confirm_runs, "more suite-length")
        yield f"at most {plural(policy.max_regressions, 'regression')}, confirmed with up to {budget}"
    for figure, limit in (("tokens", policy.max_token_increase), ("latency", policy.max_latency_increase)):
        if limit is not None:
            yield f"at most {percent(limit)} more {figure} than the base"


def _describe(comparison: Comparison, context: Context) -> Iterator[str]:
    yield from comparison.notes
    if comparison.base is not None:
        yield f"Failing cases would also be run with {base_revision(comparison)}."
    if comparison.history and comparison.baseline:
        branch, step = comparison.history_branch, context.settings.step
        source = f"the history of {branch}" if branch else step.history_branch or step.history_file
        yield f"Baseline: {plural(comparison.history_runs, 'run')} from {source}, {_age(comparison.history)}."
    elif comparison.history:
        yield "Baseline: none yet. A run on the base branch starts the history."


def _age(history: SuiteHistory) -> str:
    newest = history.runs[-1].at
    if newest is None:
        return "of unknown age"
    days = (datetime.now(UTC) - newest).days
    return f"the newest {plural(days, 'day')} old" if days > 0 else "the newest less than a day old"


def _exit_code(findings: list[Finding]) -> int:
    if any(found.reason.exit_code == MISCONFIGURED for found in findings):
        return MISCONFIGURED
    return UNDECIDED if findings else PASSED
