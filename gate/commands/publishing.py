"""Sends a result to every place that shows it. No trouble here changes the verdict."""

from gate.commands.boundary import saving
from gate.forge import runner
from gate.forge.session import Session
from gate.forge.surroundings import Surroundings
from gate.model.reason import PASSED, Verdict
from gate.report import json_report, junit, markdown, outputs, terminal
from gate.report.result import Result
from gate.report.text import status
from gate.runtime import files
from gate.runtime.log import Log
from gate.settings.declarations import Step


async def publish(result: Result, step: Step, around: Surroundings, forge: Session | None, log: Log) -> None:
    # Local files come first: they are what is left if the runner kills the step.
    if around.output_file:
        with saving("The step's outputs", log):
            runner.append(around.output_file, runner.output_lines(outputs.render(result)))
    if around.summary_file:
        with saving("The job summary", log):
            room = runner.room_in_summary(around.summary_file)
            runner.append(around.summary_file, markdown.render(result, room))
    for path, render in ((step.json_report, json_report.render), (step.junit_report, junit.render)):
        if path:
            with saving(f"The report {path}", log):
                files.write(path, render(result), around.workspace)
    for line in terminal.render(result):
        log.line(line)
    log.annotate(_level(result), terminal.annotation(result))
    if forge and (warning := await _post(result, forge)):
        log.warn(warning)


def _level(result: Result) -> str:
    if result.exit_code != PASSED:
        return "error"
    return "warning" if result.verdict.is_red else "notice"


def _state(result: Result) -> str:
    if result.exit_code == PASSED:
        return "success"
    return "failure" if result.verdict is Verdict.FAIL else "error"


async def _post(result: Result, forge: Session) -> str | None:
    return await forge.post(
        markdown.render(result, markdown.COMMENT_BYTES),
        passed=not result.verdict.is_red,
        state=_state(result),
        description=status(result),
        create=result.verdict is not Verdict.SKIPPED,
    )
