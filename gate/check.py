"""`eval-gate check`: everything that can be found out for free."""

from collections.abc import Iterator

from gate import history_source
from gate.boundary import collecting
from gate.deadline import Deadline
from gate.http import open_client
from gate.instructions import check_instructions
from gate.log import Log
from gate.platforms.protocol import Platform
from gate.reasons import MISCONFIGURED, PASSED, UNDECIDED, Finding, Problem, Reason
from gate.report import terminal, wording
from gate.settings.model import Suite, Target
from gate.settings.resolve import Settings
from gate.signals import Signals
from gate.step import connect
from gate.surroundings import Surroundings


async def check(settings: Settings, around: Surroundings, log: Log, signals: Signals) -> int:
    deadline = Deadline(settings.step.timeout)
    signals.notify(deadline.interrupt)
    trouble: list[Finding] = []
    with collecting(trouble, log):
        if settings.mistakes:
            raise Problem(Reason.BAD_SETTINGS, *settings.mistakes)
        async with open_client(around.ca_bundle) as client:
            log.line("✅ The settings are valid.")
            of_suites = [
                found
                for target, platform in zip(settings.targets, connect(settings, client, deadline), strict=True)
                for found in await _check_suite(target, platform, log)
            ]
        log.line(_history(settings))
        log.line("Not checked: the GitHub token's permissions. No run was started.")
        return _exit_code(of_suites)
    _show("", trouble, log)
    return _exit_code(trouble)


async def _check_suite(target: Target, platform: Platform, log: Log) -> list[Finding]:
    suite = target.suite
    trouble: list[Finding] = []
    with collecting(trouble, log):
        plan = await platform.prepare()
        await check_instructions(target, platform, "A run would not start.")
        if suite.run_id:
            await platform.poll(suite.run_id)
        tried = "accepts the key" if platform.api.requests else "was not contacted"
        log.line(
            f"{'✅' if platform.api.requests else '❔'} {suite.title}: {platform.title} at {target.base_url} {tried}."
        )
        log.line(f"   It would judge run {suite.run_id}." if suite.run_id else f"   It would start {plan}.")
        log.line(f"   To pass: {'; '.join(_rules(suite))}.")
        names = ", and the names in critical and quarantine" * bool(suite.critical or suite.quarantine)
        log.line(f"   Not checked: {platform.unchecked}{names}.")
    _show(f"{suite.title}: ", trouble, log)
    return trouble


def _rules(suite: Suite) -> Iterator[str]:
    yield f"at least {suite.min_pass_rate.normalize():f}% of cases"
    if suite.critical:
        yield f"every case that matches {', '.join(suite.critical)}"
    if suite.max_regressions is not None:
        extra = wording.plural(suite.confirm_runs, "extra run")
        yield f"at most {wording.plural(suite.max_regressions, 'regression')}, confirmed with up to {extra}"


def _history(settings: Settings) -> str:
    path = settings.step.history_file
    if not path or not path.exists():
        return "There is no history file yet." if settings.wants_history else "No history is kept."
    history = history_source.read_file(path)
    runs = (len(history[target.suite.title].runs) for target in settings.targets if target.suite.title in history)
    return f"✅ The history holds {wording.plural(sum(runs), 'run')} under these names."


def _show(prefix: str, trouble: list[Finding], log: Log) -> None:
    for found in trouble:
        log.line(f"❌ {prefix}{found.reason.title}")
        for line in [*terminal.cause(found), f"What to do: {found.remedy}"]:
            log.line(f"   {line}")


def _exit_code(trouble: list[Finding]) -> int:
    codes = {found.reason.exit_code for found in trouble}
    return MISCONFIGURED if MISCONFIGURED in codes else UNDECIDED if codes else PASSED
