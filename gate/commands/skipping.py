"""`paths`: which of a change's files may matter to a suite."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gate.commands.context import Context
from gate.forge.interface import ForgeError
from gate.model.target import Link
from gate.rules.matching import included, literally
from gate.settings.declarations import Suite


async def is_skipped(suite: Suite, context: Context) -> bool:
    """Whether `paths` surely rules out every changed file."""
    if not suite.paths or not context.forge.may_skip:
        return False
    try:
        return not await _relevant_files(suite, context)
    except ForgeError as error:
        if (await context.ci).in_change:
            context.log.line(f"{suite.title}: `paths` skips nothing. {error}")
        return False


async def changes_more_than_files(suite: Suite, context: Context) -> bool:
    """Whether the change may reach the agent by another way than the suite's files."""
    own = {context.repository_path(each) for path in suite.files for each in (path, path.resolve())}
    with suppress(ForgeError):
        return bool(await _relevant_files(suite, context, but=filter(None, own)))
    return True


async def _relevant_files(suite: Suite, context: Context, but: Iterable[str] = ()) -> Sequence[str]:
    """Some of the changed files that `paths` does not rule out. Raises a ForgeError if that cannot be told."""
    changed = await context.changed_files
    if changed is None:
        raise ForgeError("The changed files are not all known.")
    files = sorted(set(changed) - set(but))
    if not files or not suite.paths:
        return files
    globs = [*suite.paths, *map(literally, _named_files(suite, context))]
    folders = context.glob_folders
    # Each question is asked only if the cheaper one before it found nothing.
    return (
        included(globs, files, folders=folders)
        or await context.ask(context.forge.job_files(files))
        or included(globs, files, await context.ask(_links(context)), folders)
    )


def _named_files(suite: Suite, context: Context) -> list[str]:
    named = (*suite.files, *suite.target.options.files, suite.base_file, context.settings.access.config)
    paths = [each for path in named if path for each in (path, path.resolve())]
    return [name for path in paths if (name := context.repository_path(path))]


async def _links(context: Context) -> list[Link]:
    """Of both sides, since the change may add a link or remove one."""
    forge = context.forge
    base, head = await asyncio.gather(context.once(forge.base_commit), forge.head_commit())
    return await context.once(forge.links, frozenset(filter(None, (base, forge.test_merge or head))))
