"""`paths`: whether a change can leave a suite untested."""

from gate.commands.context import Context
from gate.rules.matching import touches
from gate.settings.declarations import Suite


async def is_skipped(suite: Suite, context: Context) -> bool:
    if not suite.paths:
        return False
    changed = await context.changed_files
    if changed is None:
        if context.around.place.in_change:
            context.log.line(f"{suite.title}: the changed files are not all known, so `paths` skips nothing")
        return False
    named = filter(None, (*suite.files, context.settings.access.config))
    always = {name for path in named for name in context.repository_paths(path)}
    return always.isdisjoint(changed) and not touches(suite.paths, changed)
