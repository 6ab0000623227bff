"""Sends a result to every place that shows it. No trouble here changes the verdict."""

from functools import partial

from gate.commands.context import Context
from gate.commands.errors import saving
from gate.forge.interface import Post
from gate.model.reason import PASSED, Verdict
from gate.report import json_report, junit, markdown, outputs, terminal
from gate.report.result import Result
from gate.report.text import status
from gate.runtime import files


async def publish(result: Result, context: Context) -> None:
    forge, step, log = context.forge, context.settings.step, context.log
    # Local files come first: they are what is left if the runner kills the step.
    with saving("The step's outputs", log):
        forge.set_outputs(outputs.render(result))
    with saving("The job summary", log):
        forge.add_summary(partial(markdown.render, result))
    for path, render in ((step.json_report, json_report.render), (step.junit_report, junit.render)):
        if path:
            with saving(f"The report {path}", log):
                files.write(path, render(result), forge.workspace)
    for line in terminal.render(result):
        log.line(line)
    log.annotate(_level(result), terminal.annotation(result))
    post = Post(
        markdown.render(result, markdown.COMMENT_BYTES),
        passed=not result.verdict.is_red,
        state=_state(result),
        description=status(result),
        create=result.verdict is not Verdict.SKIPPED,
    )
    if warning := await forge.post(post):
        log.warn(warning)


def _level(result: Result) -> str:
    if result.exit_code != PASSED:
        return "error"
    return "warning" if result.verdict.is_red else "notice"


def _state(result: Result) -> str:
    if result.exit_code == PASSED:
        return "success"
    return "failure" if result.verdict is Verdict.FAIL else "error"
