"""Other CI services and the terminal. What their variables do not say is taken the safe way."""

import asyncio
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gate.forge import git
from gate.forge.interface import Entry, NoBase, Post, PublishOptions, Remote, Tree, commit_id
from gate.model.reason import GateError, Reason
from gate.model.target import CiContext, Link
from gate.runtime.deadline import background

ON_BASE_VARIABLE = "EVAL_GATE_ON_BASE"


class _Service(NamedTuple):
    """The names of its variables. Another service may use one of them in another sense, so the marker must be set."""

    marker: str
    change: str
    branch: str
    commit: str
    default_branch: str = ""


_SERVICES = (
    _Service("GITLAB_CI", "CI_MERGE_REQUEST_IID", "CI_COMMIT_BRANCH", "CI_COMMIT_SHA", "CI_DEFAULT_BRANCH"),
    _Service("BITBUCKET_BUILD_NUMBER", "BITBUCKET_PR_ID", "BITBUCKET_BRANCH", "BITBUCKET_COMMIT"),
    _Service("JENKINS_URL", "CHANGE_ID", "BRANCH_NAME", "GIT_COMMIT"),
    _Service("TF_BUILD", "SYSTEM_PULLREQUEST_PULLREQUESTID", "BUILD_SOURCEBRANCH", "BUILD_SOURCEVERSION"),
    _Service("CIRCLECI", "CIRCLE_PULL_REQUEST", "CIRCLE_BRANCH", "CIRCLE_SHA1"),
    _Service(
        "BUILDKITE",
        "BUILDKITE_PULL_REQUEST",
        "BUILDKITE_BRANCH",
        "BUILDKITE_COMMIT",
        "BUILDKITE_PIPELINE_DEFAULT_BRANCH",
    ),
)
_OTHER_MARKERS = ("CI", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID", "BUILD_ID", "bamboo_buildKey")
_JOB_FILE = re.compile(
    r"(.+/)?([^/]*\.gitlab-ci\.ya?ml|Jenkinsfile[^/]*|(bitbucket|azure)-pipelines\.ya?ml)"
    r"|\.(gitlab/ci|circleci|buildkite)/.+"
)


class OtherCi:
    """It has no API to ask or to post to. Git answers for the repository, once `base-ref` names the base."""

    workspace: Path | None = None
    remote: Remote | None = None
    test_merge: str | None = None
    may_skip = True

    def __init__(
        self,
        ci: CiContext,
        environ: Mapping[str, str] | None = None,
        base_ref: str | None = None,
        written: Iterable[Path] = (),
    ) -> None:
        """`written` are the gate's own files, which are no edits."""
        self.ci, self._environ, self._base_ref = ci, environ or {}, base_ref
        self._in_ci = _in_ci(self._environ)
        self._top = git.top_of(Path.cwd().resolve())
        self._written = {os.path.realpath(path) for path in written}

    async def locate(self) -> CiContext:
        ci = self.ci
        is_told = self._in_ci or self._environ.get(ON_BASE_VARIABLE, "").strip()
        if ci.in_change or (ci.on_base and is_told):
            return ci
        differs = bool(self._base_ref) and await self.base_commit() != await self.head_commit()
        if differs or (ci.on_base and self._top and not await self._is_the_default_branch()):
            return replace(ci, on_base=False, in_change=True)
        return ci

    async def changed_files(self) -> list[str] | None:
        if not self._base_ref or not (await self.locate()).in_change:
            return None
        before = await self._repository.listing(await self.base_commit(), "-r")
        return self._not_written(await self._repository.changed_since(before, untracked=True))

    async def former_name(self, path: str) -> str | None:
        base = await self.base_commit()
        names = await self._repository.records("diff-index", "-z", "--name-status", "-M", "--diff-filter=R", base)
        return dict(zip(names[2::3], names[1::3], strict=True)).get(path)

    async def job_files(self, changed: Sequence[str] | None) -> list[str]:
        own = self._environ.get("CI_CONFIG_PATH")
        return [name for name in changed or () if self._in_ci and (name == own or _JOB_FILE.fullmatch(name))]

    async def refuse_code_of_fork(self) -> None:
        pass

    async def head_commit(self) -> str | None:
        return (await asyncio.shield(self._commits))[1]

    async def base_commit(self) -> str:
        return (await asyncio.shield(self._commits))[0]

    async def parents(self, commit: str) -> list[str]:
        return await self._repository.parents(commit)

    async def commits_since(self, commit: str) -> Collection[str]:
        return (await self._repository.run("rev-list", f"{commit}..{await self._tip()}")).decode().split()

    async def entry(self, tree: Tree, path: str) -> Entry | None:
        if tree.repository:
            return await self._repository.at(Path(tree.repository)).entry(tree.commit, path)
        return await self._repository.entry(tree.commit, path)

    async def links(self, commits: Collection[str]) -> list[Link]:
        top = self._repository.top
        edited = [name for name in await self._repository.edits(untracked=True) if (top / name).is_dir()]
        return [*await self._repository.links({*commits, await self._repository.head()}), *map(Link, edited)]

    @property
    def _repository(self) -> git.Repository:
        if self._top is None:
            raise GateError(Reason.BAD_SETTINGS, "base-ref: this folder is in no git repository. Run the gate in one.")
        return git.Repository(self._top, self._environ)

    @cached_property
    def _commits(self) -> asyncio.Future[tuple[str, str | None]]:
        """The base and the head, as they were before any run wrote to the working tree."""

        async def find() -> tuple[str, str | None]:
            if not self._base_ref:
                raise NoBase("Name the branch to compare with in `base-ref`, such as `origin/main`.")
            base = await self._repository.answer("merge-base", await self._tip(), "HEAD")
            if not base:
                raise self._wrong_ref("shares no commit with this checkout. Fetch the whole history of both")
            # Nobody edits files in a CI: what differs there is a build's work.
            edited = not self._in_ci and self._not_written(await self._repository.edits(untracked=True))
            return base, None if edited else await self._repository.head()

        return background(find())

    async def _tip(self) -> str:
        # A CI's clone has no local branches.
        for ref in (f"{self._base_ref}", f"refs/remotes/origin/{self._base_ref}"):
            if commit := await self._repository.commit(ref):
                return commit
        raise self._wrong_ref("is not in this checkout. Check its name, or fetch it first")

    def _wrong_ref(self, problem: str) -> GateError:
        return GateError(Reason.BAD_SETTINGS, f"base-ref: {self._base_ref!r} {problem}.")

    async def _is_the_default_branch(self) -> bool:
        """With no edits. In a repository that has no branch of a usual name, any branch is."""
        repository = self._repository
        if self._not_written(await repository.edits(untracked=False)):
            return False
        names = await repository.default_branches()
        refs = [f"refs/{place}/{name}" for name in names for place in ("heads", "remotes/origin")]
        tips = (await repository.run("for-each-ref", "--format=%(objectname)", *refs)).decode().split()
        return not tips or await repository.head() in tips

    def _not_written(self, names: Iterable[str]) -> list[str]:
        top = self._repository.top
        return [name for name in names if str(top / name) not in self._written]

    def prepare_to_publish(self, options: PublishOptions) -> None:
        pass

    async def locate_for_report(self) -> CiContext:
        return self.ci

    def set_outputs(self, outputs: Mapping[str, str]) -> None:
        pass

    def add_summary(self, render: Callable[[int], str]) -> None:
        pass

    async def post(self, post: Post) -> str | None:
        return None

    def hurry(self) -> None:
        pass


def read_context(environ: Mapping[str, str], *, has_terminal: bool) -> CiContext:
    # Some CI services give their jobs a terminal too.
    attended = has_terminal and not _in_ci(environ)
    return replace(_where(environ, terminal=attended), private=attended or _private(environ))


def _in_ci(environ: Mapping[str, str]) -> bool:
    return any(_value(environ, name) for name in (*_OTHER_MARKERS, *(service.marker for service in _SERVICES)))


def _private(environ: Mapping[str, str]) -> bool:
    return environ.get("CI_PROJECT_VISIBILITY") == "private" or environ.get("BITBUCKET_REPO_IS_PRIVATE") == "true"


def _where(environ: Mapping[str, str], *, terminal: bool) -> CiContext:
    service = next((each for each in _SERVICES if _value(environ, each.marker)), None)
    commit = commit_id(_value(environ, service.commit)) if service else None
    if any(_value(environ, each.change) for each in _SERVICES):
        return CiContext(commit, in_change=True)
    if said := environ.get(ON_BASE_VARIABLE, "").strip():
        return CiContext(commit, on_base=said.lower() in ("true", "yes", "on", "1"))
    if not service:
        return CiContext(on_base=terminal)
    branch = _value(environ, service.branch).removeprefix("refs/heads/")
    named = _value(environ, service.default_branch)
    return CiContext(commit, on_base=branch == named if named else branch in git.USUAL_DEFAULT_BRANCHES)


def _value(environ: Mapping[str, str], variable: str) -> str:
    # Buildkite writes "false" where there is no pull request.
    text = environ.get(variable, "")
    return "" if text == "false" else text
