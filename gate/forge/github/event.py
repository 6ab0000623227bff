"""Reads the event that started the workflow: which commit is tested, and for which pull request."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gate.forge.interface import commit_id
from gate.model.target import CiContext

_PULL_EVENTS = ("pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment")
BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")
_CHECKING_OUT_THE_BASE = ("pull_request_target", "issue_comment", "workflow_run")
# These run on the default branch's tip, but are about some other commit.
_ABOUT_ANOTHER_COMMIT = ("check_run", "check_suite", "status", "release")


def is_about_a_change(event_name: str) -> bool:
    return event_name.startswith("pull_request") or event_name.endswith("comment") or event_name == "merge_group"


@dataclass(frozen=True)
class Event:
    name: str
    repository: str
    api_url: str
    server_url: str
    job_url: str | None
    run_id: int
    private: bool
    """False where the payload does not say."""
    default_branch: str | None
    sha: str | None
    base_branch: str | None
    """The branch whose history this run is compared with."""
    pull: int | None = None
    in_change: bool = False
    """Whether this run tests a pull request or a merge queue, and so must not add to the history."""
    without_secrets: bool = False
    search: str | None = None
    """How to find what the payload lacks: by the pull request's `number`, by `commit`, or by its `head`."""
    head: str | None = None
    """The tested branch, as `owner:branch`."""
    on_base: bool = False
    """Whether the tested commit is known to be of `base_branch`, and not of a change."""
    of_branch: bool = False
    """Whether the event proves that the commit is of `base_branch`, which may still have an open pull request."""
    claims_base: bool = False
    """Whether the commit may be of `base_branch`, which only the forge can confirm."""
    merge_sha: str | None = None
    """The commit in which GitHub merged the pull request with its base, for the checkout."""
    base_sha: str | None = None
    """Where the pull request left its base, if the payload says."""
    before: str | None = None
    """The branch's commit before a push."""
    file_count: int | None = None
    from_fork: bool = False
    workflow_file: str | None = None

    @property
    def on_gitea(self) -> bool:
        return self.api_url.endswith("/api/v1")

    @property
    def git_server(self) -> str:
        """By the API's address where that is on the same server, since the runner is known to reach it."""
        server = re.sub(r"/api/v[13]$", "", self.api_url)
        return self.server_url.rstrip("/") if server == self.api_url else server

    @property
    def owner(self) -> str:
        return self.repository.partition("/")[0]

    @property
    def lists_changes(self) -> bool:
        """Whether a pull request or a merge group itself started the workflow."""
        return self.name in (*_PULL_EVENTS, "merge_group")

    @property
    def ci(self) -> CiContext:
        return CiContext(
            commit=self.sha,
            on_base=self.on_base,
            in_change=self.in_change,
            base_branch=self.base_branch,
            default_branch=self.default_branch,
            pull=self.pull,
            job=self.run_id or None,
            job_url=self.job_url,
            private=self.private,
            without_secrets=self.without_secrets,
            event_with_base_checkout=self.name if self.name in _CHECKING_OUT_THE_BASE else None,
        )

    def in_pull(self, number: int | None, base_branch: str | None) -> "Event":
        if self.on_base:
            # A pull request out of the default branch does not stop that branch from keeping its history.
            return replace(self, pull=number, search=None)
        return replace(self, pull=number, base_branch=base_branch, in_change=True, search=None, claims_base=False)


def read_event(environ: Mapping[str, str]) -> Event:
    try:
        payload = json.loads(Path(environ.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except (OSError, ValueError):
        payload = {}
    repository, run_id = environ.get("GITHUB_REPOSITORY", ""), environ.get("GITHUB_RUN_ID", "")
    server = environ.get("GITHUB_SERVER_URL") or "https://github.com"
    default_branch, ref = _text(payload, "repository.default_branch"), environ.get("GITHUB_REF", "")
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    name = environ.get("GITHUB_EVENT_NAME", "")
    if name == "schedule":
        # Its payload may lack the repository, but a schedule runs only on the default branch.
        default_branch = default_branch or branch
    event = Event(
        name=name,
        repository=repository,
        api_url=(environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
        server_url=server,
        job_url=None,
        run_id=int(run_id) if run_id.isdecimal() else 0,
        private=_dig(payload, "repository.private") is True,
        default_branch=default_branch,
        sha=commit_id(environ.get("GITHUB_SHA")),
        base_branch=branch or default_branch,
        without_secrets=environ.get("GITHUB_ACTOR") == "dependabot[bot]",
        workflow_file=_workflow_file(environ.get("GITHUB_WORKFLOW_REF", ""), repository),
    )
    # Gitea's pages go by the run's number in its repository.
    page = environ.get("GITHUB_RUN_NUMBER") if event.on_gitea else run_id
    if repository and page:
        event = replace(event, job_url=f"{server}/{repository}/actions/runs/{page}")
    return _refine(event, payload, ref)


def _workflow_file(ref: str, repository: str) -> str | None:
    """Gitea does not name it."""
    named = re.match(rf"{re.escape(repository)}/(\.\w+/workflows/[^/]+?)@refs/", ref)
    return named[1] if named else None


def _refine(event: Event, payload: Any, ref: str) -> Event:
    if event.name in _PULL_EVENTS:
        return _of_pull(event, payload)
    if event.name == "merge_group":
        return _of_merge_group(event, _dig(payload, "merge_group"))
    if event.name == "issue_comment" and _dig(payload, "issue.pull_request") is not None:
        return replace(event.in_pull(_number(payload, "issue.number"), None), sha=None, search="number")
    if event.name == "workflow_run":
        return _after_workflow(event, _dig(payload, "workflow_run"), _dig(payload, "repository.id"))
    if event.name in ("deployment", "deployment_status"):
        return _of_deployment(event, _dig(payload, "deployment"), ref)
    if event.name in BRANCH_EVENTS:
        return _of_ref(event, payload, ref)
    elsewhere = event.name in _ABOUT_ANOTHER_COMMIT or _is_preview(_dig(payload, "client_payload"))
    on_default_branch = ref == f"refs/heads/{event.default_branch}"
    return replace(event, on_base=on_default_branch and not elsewhere and not is_about_a_change(event.name))


def _of_pull(event: Event, payload: Any) -> Event:
    pull = _dig(payload, "pull_request")
    # A deleted fork leaves head.repo null.
    fork = _dig(pull, "head.repo.full_name") != (_dig(pull, "base.repo.full_name") or event.repository)
    withheld = (fork and event.name != "pull_request_target") or _dig(pull, "user.login") == "dependabot[bot]"
    head = _commit(pull, "head.sha")
    # Gitea makes no merge commit. It checks out the head, and names the commit where that left the base.
    merged = event.name != "pull_request_target" and not event.on_gitea and event.sha != head
    return replace(
        event.in_pull(_number(pull, "number") or _number(payload, "number"), _text(pull, "base.ref")),
        sha=head,
        merge_sha=event.sha if merged else None,
        base_sha=_commit(pull, "merge_base"),
        file_count=_number(pull, "changed_files"),
        without_secrets=event.without_secrets or withheld,
        from_fork=fork,
    )


def _of_merge_group(event: Event, group: Any) -> Event:
    queued = re.search(r"/pr-([0-9]+)-[^/]*$", _text(group, "head_ref") or "")
    base = (_text(group, "base_ref") or "").removeprefix("refs/heads/")
    event = event.in_pull(int(queued[1]) if queued else None, base or None)
    # Not its `base_sha`, which is the entry ahead. That entry's own check may never count.
    return replace(event, sha=_commit(group, "head_sha"))


def _of_ref(event: Event, payload: Any, ref: str) -> Event:
    if event.name == "schedule":
        return replace(event, on_base=event.base_branch is not None)
    if not ref.startswith("refs/heads/"):
        return replace(event, search="commit")
    event = replace(event, search="commit", head=f"{event.owner}:{event.base_branch}", of_branch=True)
    before = _commit(payload, "before") or ""
    # The push that creates a branch has only zeros before it.
    before_push = before if before.strip("0") else None
    return replace(event, on_base=event.base_branch == event.default_branch, before=before_push)


def _of_deployment(event: Event, deployment: Any, ref: str) -> Event:
    event = replace(event, sha=_commit(deployment, "sha"), search="commit")
    if ref.startswith("refs/heads/"):
        event = replace(event, head=f"{event.owner}:{event.base_branch}")
    if ref.startswith("refs/tags/") or _is_preview(deployment):
        return replace(event, base_branch=event.default_branch)
    return replace(event, claims_base=True)


def _is_preview(deployment: Any) -> bool:
    named = "preview" in (_text(deployment, "environment") or "").lower()
    return named or _dig(deployment, "transient_environment") is True


def _after_workflow(event: Event, run: Any, repository_id: object) -> Event:
    branch, trigger = _text(run, "head_branch"), _text(run, "event") or ""
    source = _text(run, "head_repository.full_name") or event.repository
    owner = _text(run, "head_repository.owner.login") or source.partition("/")[0]
    # A deleted fork leaves head_repository null.
    fork = (_text(run, "head_repository.full_name") or "").lower() != event.repository.lower()
    event = replace(event, sha=_commit(run, "head_sha"), head=f"{owner}:{branch}", from_fork=fork)
    # The list also holds pull requests that other repositories have opened from this branch.
    for pull in _dig(run, "pull_requests") or ():
        if _dig(pull, "base.repo.id") in (repository_id, None) and branch != event.default_branch:
            return event.in_pull(_number(pull, "number"), _text(pull, "base.ref"))
    if is_about_a_change(trigger) or source.lower() != event.repository.lower():
        return replace(event.in_pull(None, event.default_branch), search="head")
    if branch != event.default_branch:
        # It may as well be the name of a tag.
        return replace(event, base_branch=branch or event.default_branch, search="head", claims_base=True)
    proven = trigger in BRANCH_EVENTS
    return replace(event, on_base=proven, claims_base=not proven)


def _commit(value: Any, path: str) -> str | None:
    return commit_id(_text(value, path))


def _dig(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any, path: str) -> str | None:
    found = _dig(value, path)
    return found if isinstance(found, str) else None


def _number(value: Any, path: str) -> int | None:
    found = _dig(value, path)
    return found if isinstance(found, int) else None
