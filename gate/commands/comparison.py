"""Finds out, before anything is paid for, what a suite's run will be compared with: the history, the base, or both."""

import asyncio
from collections.abc import Awaitable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gate.commands.base_settings import UnknownFiles, changed_settings, files_on_base, job_files
from gate.commands.commits import Commits, find_commits
from gate.commands.context import Context
from gate.commands.skipping import changes_more_than_files
from gate.forge.files import Unreadable, may_be
from gate.forge.interface import ForgeError, NoBase
from gate.history.baseline import as_of, baseline_of
from gate.history.model import SuiteHistory
from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.target import Capabilities, CiContext, Revision
from gate.platforms.local.base import is_manifest
from gate.rules.evidence import Comparison
from gate.runtime import documents
from gate.runtime.deadline import background
from gate.settings.agent_files import revision_of
from gate.settings.declarations import Suite
from gate.settings.workflows import named_before_the_gate


@dataclass(frozen=True)
class _Base:
    revision: Revision | None
    """Empty, for the live agent, if the base has no usable file. None if what the base ran cannot be had."""
    why_not: str = ""
    template: Revision | None = None
    """The base's `agent-file` before a step fills it in. It cannot be run, but shows which settings the base has."""
    doubt: Finding | None = None
    """Why its failures excuse nothing."""


async def find_comparison(suite: Suite, context: Context, capabilities: Capabilities) -> Comparison:
    # If one suite cannot be judged without its history, the step is red whatever the others would cost.
    needs_history = any(each.needs_history for each in context.settings.suites)
    reads_history = needs_history or context.settings.step.keeps_history or suite.policy.compares
    tests_commit = bool(suite.files) or capabilities.built_from_commit or suite.target.options.runs_command
    if not reads_history and not suite.files and not _may_be_stale(context):
        return Comparison(context.forge.ci)

    # All are asked at once, though on the base branch the history may make the base needless.
    commits = background(find_commits(suite, context)) if tests_commit or _may_be_stale(context) else None
    base = background(_find_base(suite, commits, context)) if commits and suite.sends_revision else None
    ci = await context.ci
    comparison = await _with_history(suite, context, ci) if reads_history else Comparison(ci)
    if commits and not ci.on_base:
        with suppress(ForgeError):
            found = await commits
            if tests_commit and comparison.history and found.base != found.tested:
                comparison = await _without_later_runs(comparison, comparison.history, found.base, suite, context)
    if base and suite.files:
        comparison = replace(comparison, base_files=await _base_files(base, suite))
    if base and suite.may_run_base and _needs_base(comparison, suite):
        comparison = await _with_base(comparison, base, suite, context)

    needs_history = needs_history or (suite.may_run_base and comparison.base is None)
    if needs_history and comparison.history_error:
        raise GateError.of(comparison.history_error)
    return comparison


def _may_be_stale(context: Context) -> bool:
    """Earlier steps may have deployed the agent from the forge's test merge, which can lag behind the head."""
    return context.forge.test_merge is not None and context.checked_out == context.forge.test_merge


async def _with_history(suite: Suite, context: Context, ci: CiContext) -> Comparison:
    try:
        loaded = await context.history
    except GateError as error:
        if error.reason is not Reason.HISTORY_UNAVAILABLE:
            raise
        return Comparison(ci, history_error=error.finding)
    history = loaded.of(suite.title)
    return Comparison(
        ci,
        history,
        baseline_of(history, suite.subject.scope, ci.commit),
        loaded.branches.get(suite.title),
        records=ci.on_base and context.settings.step.keeps_history,
        notes=loaded.notes(suite.title),
    )


async def _without_later_runs(
    comparison: Comparison, history: SuiteHistory, base_commit: str, suite: Suite, context: Context
) -> Comparison:
    """What the base branch has fixed or broken since is no part of what this change was tested with."""
    newer: Collection[str] = ()
    if history.runs and all(run.commit != base_commit for run in history.runs):
        newer = await context.ask(context.once(context.forge.commits_since, base_commit))
    earlier = as_of(history, base_commit, newer)
    if earlier is history:
        return comparison
    baseline = baseline_of(earlier, suite.subject.scope, comparison.ci.commit)
    if not baseline:
        comparison = _noting(
            comparison, "Every run in the history is newer than this change's base. Update the branch."
        )
    return replace(comparison, history=earlier, baseline=baseline)


def _needs_base(comparison: Comparison, suite: Suite) -> bool:
    """The base branch and its releases must also catch drift, which only their history can show."""
    if comparison.ci.in_change or suite.base is not None:
        return True
    return not comparison.baseline and not comparison.records


async def _base_files(finding_base: Awaitable[_Base], suite: Suite) -> Revision | None:
    try:
        base = await finding_base
    except ForgeError as error:
        if isinstance(error, NoBase) or not suite.agent_file:
            return None
        cause = "The base's `agent-file` could not be read, so a deleted setting would go unseen. No run was started."
        raise GateError(Reason.BASE_UNAVAILABLE, cause=cause, remedy=str(error)) from None
    return base.template if base.revision is None else base.revision


async def _with_base(
    comparison: Comparison, finding_base: Awaitable[_Base], suite: Suite, context: Context
) -> Comparison:
    try:
        base = await finding_base
    except ForgeError as error:
        if not comparison.baseline:
            cause = "The base could not be had, and there is no history. No run was started."
            raise GateError(Reason.BASE_UNAVAILABLE, cause=cause, remedy=str(error)) from None
        if isinstance(error, NoBase):
            return comparison
        return _noting(comparison, f"The base could not be read, so the history alone judges. {error}")
    if base.revision is None and comparison.baseline:
        return _noting(comparison, f"{base.why_not} The history alone judges.")
    if base.revision is None:
        # The live agent can show that a case used to pass, but it may be far from what the base branch ran.
        cause = "The live agent ran in place of the base's file, and its failures excuse nothing."
        remedy = "Name the base's finished file in `base-file`, or keep a history."
        doubt = finding(Reason.BASE_UNTRUSTED, cause=cause, remedy=remedy)
        return _noting(replace(comparison, base=Revision(), base_doubt=doubt), base.why_not)
    return replace(
        comparison,
        base=base.revision,
        base_files=base.revision,
        base_doubt=base.doubt,
        same_as_base=base.revision.same_as(suite.target.revision),
        # It matters only beside a history, and only for files: a checkout of the base has no part of the change.
        other_changes=bool(comparison.baseline and not base.revision.commit)
        and await changes_more_than_files(suite, context),
    )


def _noting(comparison: Comparison, note: str) -> Comparison:
    return replace(comparison, notes=(*comparison.notes, note))


async def _find_base(suite: Suite, finding_commits: Awaitable[Commits], context: Context) -> _Base:
    """Raises a ForgeError if the forge cannot be asked."""
    if suite.base is not None and not (suite.agent_file and suite.instructions_file):
        return _Base(suite.base)
    try:
        commits = await finding_commits
    except NoBase:
        # Without a repository, the base's prompt is the one in `base-file`.
        if suite.base is None:
            raise
        return _Base(suite.base)
    if suite.target.options.runs_command:
        return await _checkout_of_base(suite, commits, context)
    if commits.base == commits.tested:
        # A file that is compared with itself would excuse every failure.
        return _Base(suite.base or Revision())
    return await context.ask(_files_of_base(suite, commits, context))


async def _checkout_of_base(suite: Suite, commits: Commits, context: Context) -> _Base:
    """The base runs inside the change's job, with its variables and what its steps have installed."""
    before = (await changed_settings(suite, context)).before
    # Another platform's command would write no results here.
    revision = Revision(commit=commits.base, command=None if "platform" in before else before.get("command"))
    edited = [*await context.ask(job_files(context)), *await _files_of_earlier_steps(context)]
    config = context.settings.access.config
    config_name = context.repository_path(config) if config else None
    other_settings_only = before and before.keys().isdisjoint(("command", "setup-command"))
    if config_name and config_name in (await context.changed_files or ()) and not other_settings_only:
        edited.append(config_name)
    if not edited:
        return _Base(revision)
    cause = "The change edits how the job runs, and the base ran in that same job, with any new model or package."
    remedy = (
        "If this edit broke the failing cases, fix them. If they already fail on the base branch, put them in "
        "`quarantine` for this pull request."
    )
    return _Base(revision, doubt=finding(Reason.BASE_UNTRUSTED, *edited, cause=cause, remedy=remedy))


async def _files_of_earlier_steps(context: Context) -> list[str]:
    """The changed files that a step before the gate's names, as in `cat ci.env >> $GITHUB_ENV`.

    Lock files and manifests are left to the base's checkout, which knows whether it has packages of its own.
    """
    if not context.forge.ci.job:
        return []
    top = context.repository.top
    named: set[str] = set()
    for path in top.glob(".*/workflows/*.y*ml"):
        content = await context.file(None, path.relative_to(top).as_posix())
        named |= named_before_the_gate(content) if isinstance(content, bytes) else set()
    return [path for path in await context.changed_files or () if Path(path).name in named and not is_manifest(path)]


async def _files_of_base(suite: Suite, commits: Commits, context: Context) -> _Base:
    try:
        agent_path, prompt_path = await files_on_base(suite, commits, context)
    except UnknownFiles:
        return _Base(None, "The change edits the workflow, which no longer shows which file the base tested.")
    agent, prompt = await asyncio.gather(
        _at_base(None if suite.base_file else agent_path, suite.agent_file, commits, context),
        _at_base(prompt_path, suite.instructions_file, commits, context),
    )
    if suite.base_file:
        # It stands for `agent-file` alone.
        agent = documents.read(suite.base_file)
    if isinstance(agent, Unreadable):
        return _Base(None, f"The base's `agent-file` is {agent.where}.")
    if isinstance(prompt, Unreadable):
        return _Base(None, f"The base's `instructions-file` is {prompt.where}.", _settings_in(agent))
    if suite.instructions_file in commits.built or (commits.built and not suite.base_file):
        why_not = "The tested file is not as the commit has it, so the base's would need the same build step."
        return _Base(None, why_not, _settings_in(agent))
    try:
        return _Base(revision_of(agent, prompt))
    except ValueError:
        return _Base(suite.base or Revision())


def _settings_in(agent_file: bytes | None) -> Revision | None:
    with suppress(ValueError):
        return replace(revision_of(agent_file, None), instructions=None) or None
    return None


async def _at_base(
    path: Path | None, tested_path: Path | None, commits: Commits, context: Context
) -> bytes | Unreadable | None:
    name = context.repository_path(path) if path else None
    if name is None:
        return None
    stored = await context.file_under_either_name(commits.base, name)
    if isinstance(stored, Unreadable) and tested_path:
        # The workspace has the content, if the change left it alone.
        content = documents.read(tested_path)
        if may_be(stored, content) and (stored.sha256 or stored == await context.file(commits.tested, name)):
            return content
    return stored
