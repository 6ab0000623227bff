"""Sends a result to every place that shows it. No trouble here changes the verdict."""

from gate.commands.boundary import saving
from gate.forge import runner
from gate.forge.session import Session
from gate.forge.surroundings import Surroundings
from gate.model.verdict import PASSED, Verdict
from gate.report import json_report, junit, markdown, outputs, terminal, wording
from gate.report.result import Result
from gate.runtime import files
from gate.runtime.log import Log
from gate.settings.step import Step


async def publish(result: Result, step: Step, around: Surroundings, github: Session | None, log: Log) -> None:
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
    level = "error" if result.exit_code != PASSED else "notice" if result.verdict is Verdict.PASS else "warning"
    log.annotate(level, wording.annotation(result))
    if github and (warning := await _post(result, github)):
        log.warn(warning)


async def _post(result: Result, github: Session) -> str | None:
    state = "success" if result.exit_code == PASSED else "failure" if result.verdict is Verdict.FAIL else "error"
    return await github.post(
        markdown.render(result, markdown.COMMENT_BYTES),
        passed=result.verdict is Verdict.PASS,
        state=state,
        description=wording.status(result),
    )
