"""`eval-gate history`: prints a history as the page on its branch shows it."""

from collections.abc import Iterable, Mapping

from gate.commands.errors import collecting, show_findings
from gate.forge.github import GitHub
from gate.forge.github.branch import Branch
from gate.forge.interface import Forge, ForgeError
from gate.history.model import History
from gate.model.reason import PASSED, Finding, GateError, Reason
from gate.report.history_page import terminal_lines
from gate.runtime.log import Log
from gate.settings.declarations import Step
from gate.settings.reading import Reading, Typed
from gate.stores.artifacts import read_artifacts
from gate.stores.branch import USUAL_BRANCH, read_branch, read_fetched_branch
from gate.stores.file import read_history_file


async def history(
    given: Mapping[str, str], errors: Iterable[str], forge: Forge, environ: Mapping[str, str], log: Log
) -> int:
    findings: list[Finding] = []
    with collecting(findings, log):
        reading = Reading(errors)
        step = reading.group(Step, {name: Typed(text.strip()) for name, text in given.items() if text.strip()})
        if step.history_file and step.history_branch:
            reading.error({}, "history-file", "the command shows one history. Remove it, or history-branch.")
        if reading.errors:
            raise GateError(Reason.BAD_SETTINGS, *reading.errors)
        try:
            found = await _read(step, forge, environ, log)
        except ForgeError as error:
            raise GateError(Reason.HISTORY_UNAVAILABLE, remedy=str(error)) from None
        for line in terminal_lines(found):
            log.line(line)
        return PASSED
    show_findings(findings, log, details=True)
    return findings[0].reason.exit_code


async def _read(step: Step, forge: Forge, environ: Mapping[str, str], log: Log) -> History:
    if step.history_file:
        return read_history_file(step.history_file)[0]
    name = step.history_branch or USUAL_BRANCH
    if not isinstance(forge, GitHub):
        return await read_fetched_branch(name, environ)
    on_branch = await read_branch(Branch(forge, name))
    return on_branch if on_branch or step.history_branch else await read_artifacts(forge, log)
