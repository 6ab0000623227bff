"""Other CI services and the terminal. What their variables do not say is taken the safe way."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gate.forge.interface import NotInRepository, Post, PublishOptions, commit_id
from gate.model.target import CiContext

ON_BASE_VARIABLE = "EVAL_GATE_ON_BASE"
_USUAL_DEFAULT_BRANCHES = ("main", "master")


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


class OtherCi:
    """It has no API to ask or to post to."""

    workspace: Path | None = None

    def __init__(self, ci: CiContext) -> None:
        self.ci = ci

    async def locate(self) -> CiContext:
        return self.ci

    async def changed_files(self) -> list[str] | None:
        return None

    async def base_file(self, path: str) -> bytes | None:
        raise NotInRepository

    async def tested_file(self, path: str) -> bytes | None:
        raise NotInRepository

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
    return CiContext(commit, on_base=branch == named if named else branch in _USUAL_DEFAULT_BRANCHES)


def _value(environ: Mapping[str, str], variable: str) -> str:
    # Buildkite writes "false" where there is no pull request.
    text = environ.get(variable, "")
    return "" if text == "false" else text
