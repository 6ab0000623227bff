"""The history on `history-branch`, beside a page that shows it."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gate.forge import git
from gate.forge.github.artifacts import ArtifactsForbidden
from gate.forge.github.branch import Branch, WriteRefused
from gate.forge.interface import ForgeError
from gate.forge.other_ci import ON_BASE_VARIABLE
from gate.history.format import MAX_BYTES, dump_history, parse_history
from gate.history.model import History, SuiteHistory
from gate.history.ownership import merged, tidied
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext
from gate.report.history_page import Links, is_page_file, page_files
from gate.runtime.deadline import now
from gate.stores.artifacts import ArtifactStore
from gate.stores.file import FileStore
from gate.stores.interface import LoadedHistory, bases_of

USUAL_BRANCH = "eval-history"
HISTORY_FILE = "history.json"
_SAVING_SECONDS = 120
"""For all tries together. Of the jobs that write at once, one wins in each round."""
_LONGEST_PAUSE = 2


@dataclass(frozen=True)
class BranchStore:
    """In Actions."""

    branch: Branch
    artifacts: ArtifactStore
    file: FileStore
    will_save: bool
    """False for a command that only looks."""

    async def load(self, ci: CiContext) -> LoadedHistory:
        ci = await self.branch.forge.locate()
        if self.branch.name in (ci.base_branch, ci.default_branch):
            raise _not_ours(self.branch.name)
        history = await read_branch(self.branch)
        loaded = LoadedHistory.empty(self.file.settings, ci)
        is_first_job = False
        for base in bases_of(ci):
            loaded = _add_runs_of(base, history, loaded, ci)
            if loaded.missing:
                is_first_job = True
                # A workflow that never used artifacts has no reason to grant the permission for them.
                with suppress(ArtifactsForbidden):
                    loaded = await self.artifacts.add_runs_of(base, loaded, ci)
        loaded = self.file.add_to(loaded, ci)
        if ci.on_base and self.will_save:
            await self._require_writable(loaded, ci, is_first_job=is_first_job)
        return loaded

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        additions = loaded.additions(new_runs, self.file.redactor)
        give_up = now() + _SAVING_SECONDS
        try:
            ci = await self.branch.forge.locate()
            while not await self._try_to_add(additions, ci):
                if now() > give_up:
                    raise ForgeError(f"Other jobs kept writing to {self.branch.name} first. Start fewer at once.")
                await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE))
        except ForgeError as error:
            raise GateError(Reason.HISTORY_UNAVAILABLE, cause=str(error)) from None
        finally:
            await self.file.save(loaded, new_runs)

    async def _require_writable(self, loaded: LoadedHistory, ci: CiContext, *, is_first_job: bool) -> None:
        """Only a real write tests the branch's rules, so the first job makes one before it pays for `baseline-runs`."""
        try:
            if is_first_job:
                # A lost race proves as much as a write, since the winner's commit passed the same rules.
                await self._try_to_add(loaded.additions({}, self.file.redactor), ci, even_if_unchanged=True)
            else:
                await asyncio.gather(self.branch.check_permission(), self._refuse_other_files(None))
        except WriteRefused as error:
            raise GateError(Reason.BAD_SETTINGS, f"history-branch: {error}") from None

    async def _refuse_other_files(self, commit: str | None) -> None:
        names = await self.branch.file_names(commit)
        if not all(name == HISTORY_FILE or is_page_file(name) for name in names):
            raise _not_ours(self.branch.name)

    async def _try_to_add(self, additions: History, ci: CiContext, *, even_if_unchanged: bool = False) -> bool:
        """False if another job wrote first."""
        tip = await self.branch.tip()
        stored: History = ()
        if tip:
            stored, _ = await asyncio.gather(read_branch(self.branch, tip), self._refuse_other_files(tip))
        ours = [replace(suite, branch=_stored_as(ci.base_branch, ci)) for suite in additions]
        history = tidied(merged([*ours, *stored]))
        if history == stored and not even_if_unchanged:
            return True
        page = page_files(history, Links(self.branch.repository_url, self.branch.files_url, self.branch.page_url))
        # Other services build every branch that is pushed, unless they are told not to.
        message = f"Record the evals of {ci.commit or 'the base branch'} [skip ci]"
        return await self.branch.commit(tip, {HISTORY_FILE: dump_history(history), **page}, message)


@dataclass(frozen=True)
class FetchedBranchStore:
    """Outside Actions, where the branch is only read, as git last fetched it."""

    name: str
    file: FileStore
    environ: Mapping[str, str]

    async def load(self, ci: CiContext) -> LoadedHistory:
        if ci.on_base and not self.file.settings.step.history_file:
            problem = "only a job in Actions can add this run to it."
            remedy = f"Set {ON_BASE_VARIABLE}=false just to compare with it, or add history-file."
            raise GateError(Reason.BAD_SETTINGS, f"history-branch: {problem} {remedy}")
        history = await read_fetched_branch(self.name, self.environ)
        loaded = LoadedHistory.empty(self.file.settings, ci)
        # Most CIs do not name their branches to the gate, and None stands for the default one.
        for base in (*bases_of(ci), None):
            loaded = _add_runs_of(base, history, loaded, ci)
        return self.file.add_to(loaded, ci)

    async def save(self, loaded: LoadedHistory, new_runs: Mapping[str, SuiteHistory]) -> None:
        await self.file.save(loaded, new_runs)


async def read_branch(branch: Branch, commit: str | None = None) -> History:
    """Empty if there is no such branch."""
    content = await branch.read(HISTORY_FILE, MAX_BYTES, commit)
    if content is not None:
        return parse_history(content)[0]
    if await branch.file_names(commit):
        raise _not_ours(branch.name)
    return ()


async def read_fetched_branch(name: str, environ: Mapping[str, str]) -> History:
    if top := git.top_of(Path.cwd().resolve()):
        repository = git.Repository(top, environ)
        if commit := await repository.commit(f"refs/remotes/origin/{name}"):
            if HISTORY_FILE not in await repository.listing(commit):
                raise _not_ours(name)
            return parse_history(await repository.run("cat-file", "blob", f"{commit}:{HISTORY_FILE}", most=MAX_BYTES))[
                0
            ]
    fetch = f"git fetch origin {name}:refs/remotes/origin/{name}"
    remedy = (
        f"Run `{fetch}` in the repository, or name a file in history-file. If origin has no such branch either, "
        "no job has recorded a history yet: run the workflow on the base branch with history-branch."
    )
    raise GateError(Reason.HISTORY_UNAVAILABLE, cause=f"This checkout has no branch origin/{name}.", remedy=remedy)


def _add_runs_of(base: str | None, history: History, loaded: LoadedHistory, ci: CiContext) -> LoadedHistory:
    if not loaded.missing:
        return loaded
    suites = (replace(suite, branch=None) for suite in history if suite.branch == _stored_as(base, ci))
    return loaded.adding(suites, loaded.missing, base)


def _stored_as(branch: str | None, ci: CiContext) -> str | None:
    """The default branch is stored without its name, so that it can be renamed."""
    return None if branch == ci.default_branch else branch


def _not_ours(name: str) -> GateError:
    problem = f"{name!r} holds files that are not the gate's. Name a branch that does not exist yet."
    return GateError(Reason.BAD_SETTINGS, f"history-branch: {problem}")
