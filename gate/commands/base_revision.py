"""The revision that a change is compared with."""

import asyncio
from contextlib import suppress
from pathlib import Path

from gate.commands.asking import ask
from gate.commands.context import Context
from gate.forge.errors import ForgeError
from gate.model.revision import Revision
from gate.settings import revision_files
from gate.settings.revision_files import revision_of
from gate.settings.suite import Suite


async def base_revision(suite: Suite, context: Context) -> Revision:
    """Empty, for the live agent, if the base commit has no usable file. Raises a ForgeError if it cannot be asked."""
    if suite.base is not None:
        return await _completed(suite.base, suite, context)
    contents = await asyncio.gather(*(_at_base(path, context) for path in (suite.agent_file, suite.instructions_file)))
    try:
        return revision_of(*contents)
    except ValueError:
        return Revision()


async def _completed(base: Revision, suite: Suite, context: Context) -> Revision:
    """`base-file` stands for `agent-file` alone. Without a forge, the base's prompt is the one in that file."""
    if not (suite.agent_file and suite.instructions_file and suite.base_file and context.forge):
        return base
    with suppress(ValueError):
        return revision_of(revision_files.read(suite.base_file), await _at_base(suite.instructions_file, context))
    return base


async def _at_base(path: Path | None, context: Context) -> bytes | None:
    if path is None:
        return None
    names = context.repository_paths(path)
    if not context.forge or not names:
        raise ForgeError("The file is in no repository that the gate can ask. Name the base's version in `base-file`.")
    return await ask(context.forge.base_file(names[0]), context.deadline)
