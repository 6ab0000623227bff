"""Which commit the workspace holds, and so which commit it must be compared with.

A checkout is not always what the event promises. One that lacks the change is refused, since a green would certify it.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gate.commands.context import Context
from gate.forge.files import Unreadable, may_be
from gate.forge.interface import ForgeError, NoBase
from gate.model.reason import GateError, Reason
from gate.runtime import documents
from gate.settings.declarations import Suite


@dataclass(frozen=True)
class Commits:
    tested: str | None
    """None for a working tree with uncommitted edits."""
    base: str
    built: tuple[Path, ...] = ()
    """The suite's files that are not as the tested commit has them, so that some step must have made them."""


async def refuse_unsafe_checkout(suites: Iterable[Suite], context: Context) -> None:
    """Call it before any of the repository's code runs."""
    if not any(suite.target.options.runs_command for suite in suites):
        return
    try:
        await context.ask(context.forge.refuse_code_of_fork())
        if context.forge.remote:
            await context.ask(_merged_base(context))
    except ForgeError as error:
        _refuse_if_in_doubt(error, context)


async def find_commits(suite: Suite, context: Context) -> Commits:
    """Raises a GateError if the workspace lacks the change, and a ForgeError if the commits cannot be told."""
    try:
        if suite.target.options.runs_command:
            return await context.ask(_by_git(context))
        return await context.ask(_by_files(suite, context))
    except ForgeError as error:
        if suite.files and (await context.ci).in_change:
            _refuse_if_in_doubt(error, context)
        raise


def _refuse_if_in_doubt(error: ForgeError, context: Context) -> None:
    if event := context.forge.ci.event_with_base_checkout:
        cause = f"On `{event}` the checkout may hold the base's files, and that could not be ruled out."
        raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=str(error)) from None


async def _by_git(context: Context) -> Commits:
    forge, repository = context.forge, context.repository
    base = await _merged_base(context) or await context.once(forge.base_commit)
    tested = await repository.head() if await forge.head_commit() else None
    if base != tested:
        return Commits(tested, base)
    # A commit that is compared with itself would excuse every failure.
    if parents := await repository.parents(base):
        return Commits(tested, parents[0])
    raise NoBase("This is the repository's first commit, so it has no base. Commit a change, or keep a history.")


async def _merged_base(context: Context) -> str | None:
    """The commit that the workspace has merged the head with, if it has. Refuses a workspace without the head."""
    repository, head = context.repository, await context.forge.head_commit()
    checked_out = await repository.head()
    # For a tag, the event may name the tag's own object.
    if head is None or checked_out in (head, await repository.commit(head)):
        return None
    parents = await repository.parents(checked_out)
    if head in parents:
        return next((parent for parent in parents if parent != head), None)
    if checked_out == context.forge.test_merge:
        raise _stale_merge()
    raise GateError(
        Reason.CHANGE_UNPROVEN,
        cause=f"The workspace holds commit `{checked_out[:12]}`, but the verdict is for `{head[:12]}`.",
        remedy=f"Check out `{head[:12]}` before this step, with `ref` set to the event's head commit.",
    )


def _stale_merge() -> GateError:
    return GateError(
        Reason.CHANGE_UNPROVEN,
        cause="The merge commit of this job does not hold the pull request's latest push. No run was started.",
        remedy="Push again, or close and reopen the pull request. A re-run of this job gets the same merge commit.",
    )


async def _by_files(suite: Suite, context: Context) -> Commits:
    """Without git, which the container lacks: the suite's files show which commit was checked out."""
    forge = context.forge
    head = await forge.head_commit()
    if head is None:
        return Commits(None, await context.once(forge.base_commit))

    merge = None
    if forge.test_merge and context.checked_out != head:
        parents, built = await asyncio.gather(
            context.once(forge.parents, forge.test_merge), _files_unlike(forge.test_merge, suite, context)
        )
        if head in parents:
            # The payload's base can be older than the one that the head was merged with.
            merge = Commits(forge.test_merge, parents[0], built)
            if not built:
                return merge
        elif context.checked_out == forge.test_merge or await _files_unlike(head, suite, context):
            raise _stale_merge()

    base, built = await asyncio.gather(context.once(forge.base_commit), _files_unlike(head, suite, context))
    unmerged = Commits(head, base, built)
    if not built:
        return unmerged
    if (await context.ci).in_change and context.checked_out != head:
        await _refuse_files_of_the_base(unmerged, merge, context)
    return merge or unmerged


async def _files_unlike(commit: str, suite: Suite, context: Context) -> tuple[Path, ...]:
    matches = await asyncio.gather(*(_file_matches(commit, path, context) for path in suite.files))
    return tuple(path for path, matched in zip(suite.files, matches, strict=True) if not matched)


async def _file_matches(commit: str, path: Path, context: Context) -> bool:
    name = context.repository_path(path)
    stored = await context.file(commit, name) if name else None
    if isinstance(stored, Unreadable) and not stored.sha256 and context.forge.ci.event_with_base_checkout:
        return context.checked_out == commit
    return may_be(stored, documents.read(path))


async def _refuse_files_of_the_base(unmerged: Commits, merge: Commits | None, context: Context) -> None:
    stale = [path.as_posix() for path in unmerged.built if await _lacks_the_change(path, unmerged, merge, context)]
    if stale:
        event = context.forge.ci.event_with_base_checkout
        usual = f", as is usual on `{event}`" if event else ""
        cause = f"The checkout lacks the pull request's edits{usual}. No run was started."
        remedy = "Check out the pull request's head commit before this step."
        raise GateError(Reason.CHANGE_UNPROVEN, *stale, cause=cause, remedy=remedy)


async def _lacks_the_change(path: Path, unmerged: Commits, merge: Commits | None, context: Context) -> bool:
    """For a file that is not the head's. That may also be because a step has filled it in."""
    name, expects_base = context.repository_path(path), context.forge.ci.event_with_base_checkout is not None
    if not name:
        return False
    edited, before = await asyncio.gather(context.file(unmerged.tested, name), context.file(unmerged.base, name))
    if edited is None:
        # It is in no commit, so it was built, and from the base's sources if those are checked out.
        return expects_base and context.checked_out is not None
    if edited == before:
        return False
    if expects_base:
        return True
    of_the_base = [before, await context.file(merge.base, name)] if merge else [before]
    return any(may_be(stored, documents.read(path)) for stored in of_the_base)
