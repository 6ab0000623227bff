"""Makes the step's result from those of its suites, and publishes it."""

from collections.abc import Iterable, Sequence

from gate.commands import publishing
from gate.commands.context import Context
from gate.forge.artifact import artifact_name
from gate.forge.session import Session
from gate.model.policy import Policy
from gate.model.reason import Finding, Reason, finding
from gate.model.target import Subject
from gate.model.text import Redactor
from gate.report.result import Result, SuiteResult
from gate.rules.judge import Judgement
from gate.settings.declarations import Settings, Suite


async def close(
    gated: Sequence[SuiteResult],
    findings: Sequence[Finding],
    context: Context,
    forge: Session | None,
    redactor: Redactor,
) -> Result:
    """`findings` are what went wrong outside any suite."""
    settings, around = context.settings, context.around
    suites = _all_suites(settings, gated, findings)
    if settings.step.history_file:
        _warn_of_history(context, suites)
    event = await forge.settled_event() if forge else None
    result = Result(
        settings.title,
        suites if context.show_details else tuple(suite.without_details() for suite in suites),
        settings.step.fail_on,
        details_hidden=not context.show_details,
        commit=event.sha if event else around.place.commit,
        in_change=around.place.in_change or bool(event and event.in_change and event.pull),
        job_url=event.job_url if event else None,
        history_artifact=artifact_name(settings.title, event.base_branch) if event and event.base_branch else None,
    )
    result = redactor.record(result)
    await publishing.publish(result, settings.step, around, forge, context.log)
    return result


def _all_suites(
    settings: Settings, gated: Sequence[SuiteResult], findings: Sequence[Finding]
) -> tuple[SuiteResult, ...]:
    if findings:
        return (SuiteResult(settings.title, Subject(), Policy(), Judgement(tuple(findings))),)
    results = {result.name: result for result in gated}
    return tuple(results.get(suite.title) or _skipped(suite) for suite in settings.suites)


def _skipped(suite: Suite) -> SuiteResult:
    return SuiteResult(suite.title, suite.subject, suite.policy, Judgement((finding(Reason.PATHS_UNCHANGED),)))


def _warn_of_history(context: Context, suites: Iterable[SuiteResult]) -> None:
    """Of a history that could not be read, unless the report says so already."""
    error = context.history.error
    reported = any(suite.judgement.reason is Reason.HISTORY_UNAVAILABLE for suite in suites)
    if error and not reported:
        context.log.warn(" ".join([error.finding.cause, *error.finding.quotes, error.finding.remedy]))
