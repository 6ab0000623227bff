"""On some events a plain checkout holds the base's files, and testing those would certify the change."""

from pathlib import Path

from gate.commands.asking import ask
from gate.commands.context import Context
from gate.forge.errors import ForgeError
from gate.forge.reader import Reader
from gate.model.reason import GateError, Reason
from gate.settings import agent_files
from gate.settings.declarations import Suite

_CHECKING_OUT_THE_BASE = ("pull_request_target", "issue_comment", "workflow_run")


async def refuse_checkout_of_base(suite: Suite, context: Context) -> None:
    event, forge = context.around.event, context.forge
    if not suite.files or not forge or not event or event.name not in _CHECKING_OUT_THE_BASE:
        return
    if not (await context.place).in_change:
        return
    try:
        stale = [path.as_posix() for path in suite.files if await _lacks_the_change(path, forge, context)]
    except ForgeError as error:
        cause = f"On `{event.name}` the checkout may hold the base's files, and that could not be ruled out."
        raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=str(error)) from None
    if stale:
        cause = f"The checkout lacks the pull request's edits, as is usual on `{event.name}`. No run was started."
        remedy = "Check out the pull request's head commit before this step."
        raise GateError(Reason.CHANGE_UNPROVEN, *stale, cause=cause, remedy=remedy)


async def _lacks_the_change(path: Path, forge: Reader, context: Context) -> bool:
    names = context.repository_paths(path)
    edited = await ask(forge.tested_file(names[0]), context.deadline) if names else None
    if edited is None or edited.splitlines() == agent_files.read(path).splitlines():
        return False
    return edited != await ask(forge.base_file(names[0]), context.deadline)
