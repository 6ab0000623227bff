"""`eval-gate check`: everything that can be found out for free."""

from collections.abc import Iterator
from typing import Any

from gate.commands import history_source
from gate.commands.boundary import collecting
from gate.commands.connect import connect
from gate.forge.surroundings import Surroundings
from gate.model.finding import Finding, GateError
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.text import plural
from gate.model.verdict import MISCONFIGURED, PASSED, UNDECIDED
from gate.platforms.platform import Platform
from gate.report import terminal
from gate.runtime.deadline import Deadline
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings.settings import Settings
from gate.settings.suite import Suite


async def check(settings: Settings, around: Surroundings, log: Log, signals: Signals) -> int:
    deadline = Deadline(settings.step.timeout)
    signals.notify(deadline.interrupt)
    findings: list[Finding] = []
    with collecting(findings, log):
        if settings.mistakes:
            raise GateError(Reason.BAD_SETTINGS, *settings.mistakes)
        async with around.network.async_client() as client:
            log.line("✅ The settings are valid.")
            of_suites = [
                found
                for suite, platform in zip(settings.suites, connect(settings, client, deadline), strict=True)
                for found in await _check_suite(suite, platform, log)
            ]
        log.line(_history(settings))
        log.line("Not checked: the GitHub token's permissions. No run was started.")
        return _exit_code(of_suites)
    _show("", findings, log)
    return _exit_code(findings)


async def _check_suite(suite: Suite, platform: Platform[Any], log: Log) -> list[Finding]:
    findings: list[Finding] = []
    with collecting(findings, log):
        plan = await platform.prepare()
        if suite.run_id:
            await platform.attach(suite.run_id).read()
        tried = "accepts the key" if platform.api.requests else "was not contacted"
        icon = "✅" if platform.api.requests else "❔"
        log.line(f"{icon} {suite.title}: {platform.title} at {suite.target.base_url} {tried}.")
        log.line(f"   It would judge run {suite.run_id}." if suite.run_id else f"   It would start {plan}.")
        log.line(f"   To pass: {'; '.join(_rules(suite.policy))}.")
        names = ", and the names in critical and quarantine" if suite.policy.critical or suite.policy.quarantine else ""
        log.line(f"   Not checked: {platform.unchecked}{names}.")
    _show(f"{suite.title}: ", findings, log)
    return findings


def _history(settings: Settings) -> str:
    path = settings.step.history_file
    if not path or not path.exists():
        return "There is no history file yet." if settings.wants_history else "No history is kept."
    history = history_source.read_file(path)
    runs = (len(history[suite.title].runs) for suite in settings.suites if suite.title in history)
    return f"✅ The history holds {plural(sum(runs), 'run')} under these names."


def _show(prefix: str, findings: list[Finding], log: Log) -> None:
    for found in findings:
        log.line(f"❌ {prefix}{found.reason.title}")
        for line in [*terminal.cause(found), f"What to do: {found.remedy}"]:
            log.line(f"   {line}")


def _exit_code(findings: list[Finding]) -> int:
    codes = {found.reason.exit_code for found in findings}
    return MISCONFIGURED if MISCONFIGURED in codes else UNDECIDED if codes else PASSED


def _rules(policy: Policy) -> Iterator[str]:
    yield f"at least {policy.min_pass_rate.normalize():f}% of cases"
    if policy.critical:
        yield f"every case that matches {', '.join(policy.critical)}"
    if policy.max_regressions is not None:
        extra = plural(policy.confirm_runs, "extra run")
        yield f"at most {plural(policy.max_regressions, 'regression')}, confirmed with up to {extra}"
