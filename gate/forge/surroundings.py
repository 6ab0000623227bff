"""What the environment says about where the gate runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.forge import event as events
from gate.forge.event import Event
from gate.runtime.network import Network

# Set for a merge or pull request by GitLab, Bitbucket, Jenkins, Azure Pipelines and CircleCI.
_CHANGE_VARIABLES = (
    "CI_MERGE_REQUEST_IID",
    "BITBUCKET_PR_ID",
    "CHANGE_ID",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "CIRCLE_PULL_REQUEST",
)


@dataclass(frozen=True)
class Surroundings:
    event: Event | None
    """None outside GitHub Actions."""
    public: bool
    in_change: bool
    commit: str | None
    network: Network
    workspace: Path | None
    output_file: Path | None
    summary_file: Path | None


def read(environ: Mapping[str, str], *, in_actions: bool) -> Surroundings:
    def path(variable: str) -> Path | None:
        return Path(environ[variable]) if in_actions and environ.get(variable) else None

    event = events.read(environ) if in_actions else None
    return Surroundings(
        event,
        public=not event.private if event else environ.get("CI_PROJECT_VISIBILITY") == "public",
        in_change=any(environ.get(variable) for variable in _CHANGE_VARIABLES),
        commit=events.commit_id(environ.get("CI_COMMIT_SHA")),
        network=Network.of(environ),
        workspace=path("GITHUB_WORKSPACE"),
        output_file=path("GITHUB_OUTPUT"),
        summary_file=path("GITHUB_STEP_SUMMARY"),
    )
