"""The revision that a change is compared with."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gate.commands.asking import ask
from gate.commands.context import Context
from gate.forge.errors import ForgeError
from gate.model.target import Revision
from gate.settings import agent_files
from gate.settings.agent_files import revision_of
from gate.settings.declarations import Suite

_WORKFLOW = re.compile(r"\.(github|gitea)/workflows/[^/]+")


async def base_revision(suite: Suite, context: Context) -> Revision:
    """Empty, for the live agent, if the base commit has no usable file. Raises a ForgeError if it cannot be asked."""
    if suite.base is not None:
        return await _completed(suite.base, suite, context)
    contents = await asyncio.gather(*(_at_base(path, context) for path in (suite.agent_file, suite.instructions_file)))
    try:
        base = revision_of(*contents)
    except ValueError:
        return Revision()
    if base.same_as(suite.target.revision) and not await _base_tested_the_same(suite, context):
        return Revision()
    return base


async def _base_tested_the_same(suite: Suite, context: Context) -> bool:
    """An equal file proves nothing if the commit is compared with itself, or has only now begun to test that file."""
    event = context.around.event
    if not (await context.place).in_change:
        return event is not None and event.name == "push" and event.of_branch
    config = context.settings.access.config
    config_paths = context.repository_paths(config) if config else []
    changed = await context.changed_files or ()
    settings_files = [name for name in changed if name in config_paths or _WORKFLOW.fullmatch(name)]
    return not any([await _newly_names(name, suite.files, context) for name in settings_files])


async def _newly_names(settings_file: str, paths: Sequence[Path], context: Context) -> bool:
    if not context.forge:
        return False
    versions = (context.forge.base_file(settings_file), context.forge.tested_file(settings_file))
    before, after = await ask(asyncio.gather(*versions), context.deadline)
    names = [path.as_posix().encode() for path in paths]
    return any(name in (after or b"") and name not in (before or b"") for name in names)


async def _completed(base: Revision, suite: Suite, context: Context) -> Revision:
    """`base-file` stands for `agent-file` alone. Without a forge, the base's prompt is the one in that file."""
    if not (suite.agent_file and suite.instructions_file and suite.base_file and context.forge):
        return base
    with suppress(ValueError):
        return revision_of(agent_files.read(suite.base_file), await _at_base(suite.instructions_file, context))
    return base


async def _at_base(path: Path | None, context: Context) -> bytes | None:
    if path is None:
        return None
    names = context.repository_paths(path)
    if not context.forge or not names:
        raise ForgeError("The file is in no repository that the gate can ask. Name the base's version in `base-file`.")
    return await ask(context.forge.base_file(names[0]), context.deadline)
