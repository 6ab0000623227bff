"""What the variables of other CI services say about a run. What they do not say is taken the safe way."""

from collections.abc import Mapping
from typing import NamedTuple

from gate.forge.event import commit_id
from gate.forge.place import Place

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


def in_ci(environ: Mapping[str, str]) -> bool:
    return any(_value(environ, name) for name in (*_OTHER_MARKERS, *(service.marker for service in _SERVICES)))


def private(environ: Mapping[str, str]) -> bool:
    return environ.get("CI_PROJECT_VISIBILITY") == "private" or environ.get("BITBUCKET_REPO_IS_PRIVATE") == "true"


def place(environ: Mapping[str, str], *, terminal: bool) -> Place:
    service = next((each for each in _SERVICES if _value(environ, each.marker)), None)
    commit = commit_id(_value(environ, service.commit)) if service else None
    if any(_value(environ, each.change) for each in _SERVICES):
        return Place(commit, in_change=True)
    if said := environ.get(ON_BASE_VARIABLE, "").strip():
        return Place(commit, on_base=said.lower() in ("true", "yes", "on", "1"))
    if not service:
        return Place(on_base=terminal)
    branch = _value(environ, service.branch).removeprefix("refs/heads/")
    named = _value(environ, service.default_branch)
    return Place(commit, on_base=branch == named if named else branch in _USUAL_DEFAULT_BRANCHES)


def _value(environ: Mapping[str, str], variable: str) -> str:
    # Buildkite writes "false" where there is no pull request.
    text = environ.get(variable, "")
    return "" if text == "false" else text
