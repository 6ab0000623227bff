"""What the variables of other CI services say about a run. What they do not say is taken the safe way."""

from collections.abc import Iterable, Mapping

from gate.forge.event import commit_id
from gate.forge.place import Place

_ANY_CI = ("CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID", "BUILD_ID", "bamboo_buildKey")
# GitLab, Bitbucket, Jenkins, Azure Pipelines, CircleCI and Buildkite, each in the order of this comment.
_CHANGE = (
    "CI_MERGE_REQUEST_IID",
    "BITBUCKET_PR_ID",
    "CHANGE_ID",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "CIRCLE_PULL_REQUEST",
    "BUILDKITE_PULL_REQUEST",
)
_BRANCH = (
    "CI_COMMIT_BRANCH",
    "BITBUCKET_BRANCH",
    "BRANCH_NAME",
    "BUILD_SOURCEBRANCH",
    "CIRCLE_BRANCH",
    "BUILDKITE_BRANCH",
)
_COMMIT = ("CI_COMMIT_SHA", "BITBUCKET_COMMIT", "GIT_COMMIT", "BUILD_SOURCEVERSION", "CIRCLE_SHA1", "BUILDKITE_COMMIT")
_DEFAULT_BRANCH = ("CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH")
_USUAL_DEFAULTS = ("main", "master")
ON_BASE_VARIABLE = "EVAL_GATE_ON_BASE"


def in_ci(environ: Mapping[str, str]) -> bool:
    return _first(environ, _ANY_CI + _CHANGE + _BRANCH) is not None


def private(environ: Mapping[str, str]) -> bool:
    return environ.get("CI_PROJECT_VISIBILITY") == "private" or environ.get("BITBUCKET_REPO_IS_PRIVATE") == "true"


def place(environ: Mapping[str, str], *, terminal: bool) -> Place:
    commit = commit_id(_first(environ, _COMMIT))
    if _first(environ, _CHANGE):
        return Place(commit, in_change=True)
    if said := environ.get(ON_BASE_VARIABLE, "").strip():
        return Place(commit, on_base=said.lower() in ("true", "yes", "on", "1"))
    branch = (_first(environ, _BRANCH) or "").removeprefix("refs/heads/")
    named = _first(environ, _DEFAULT_BRANCH)
    return Place(commit, on_base=terminal or branch in ((named,) if named else _USUAL_DEFAULTS))


def _first(environ: Mapping[str, str], variables: Iterable[str]) -> str | None:
    # Buildkite writes "false" where there is no pull request.
    return next((text for name in variables if (text := environ.get(name)) and text != "false"), None)
