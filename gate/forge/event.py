"""Reads the event that started the workflow: which commit is tested, and for which pull request."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

_PULL_EVENTS = ("pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment")


@dataclass(frozen=True)
class Event:
    name: str
    repository: str
    api_url: str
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

    @property
    def on_default_branch(self) -> bool:
        pushed = self.name in ("push", "workflow_dispatch") and not self.in_change
        return pushed and self.head is not None and self.head == self.default_branch

    def in_pull(self, number: int | None, base_branch: str | None) -> "Event":
        if self.on_default_branch:
            # A pull request out of the default branch does not stop that branch from keeping its history.
            return replace(self, pull=number, search=None)
        return replace(self, pull=number, base_branch=base_branch, in_change=True, search=None)


def commit_id(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"[0-9A-Za-z]{1,64}", text) else None


def read(environ: Mapping[str, str]) -> Event:
    try:
        payload = json.loads(Path(environ.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except (OSError, ValueError):
        payload = {}
    repository, run_id = environ.get("GITHUB_REPOSITORY", ""), environ.get("GITHUB_RUN_ID", "")
    server = environ.get("GITHUB_SERVER_URL") or "https://github.com"
    default_branch, ref = _text(payload, "repository.default_branch"), environ.get("GITHUB_REF", "")
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    event = Event(
        name=environ.get("GITHUB_EVENT_NAME", ""),
        repository=repository,
        api_url=(environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
        job_url=f"{server}/{repository}/actions/runs/{run_id}" if repository and run_id else None,
        run_id=int(run_id) if run_id.isdecimal() else 0,
        private=_dig(payload, "repository.private") is True,
        default_branch=default_branch,
        sha=commit_id(environ.get("GITHUB_SHA")),
        base_branch=branch or default_branch,
        without_secrets=environ.get("GITHUB_ACTOR") == "dependabot[bot]",
        head=branch,
    )
    return _refine(event, payload)


def _refine(event: Event, payload: Any) -> Event:
    def at(path: str) -> Event:
        return replace(event, sha=commit_id(_text(payload, path)))

    if event.name in _PULL_EVENTS:
        pull = _dig(payload, "pull_request")
        # A deleted fork leaves head.repo null.
        fork = _dig(pull, "head.repo.full_name") != (_dig(pull, "base.repo.full_name") or event.repository)
        withheld = (fork and event.name != "pull_request_target") or _dig(pull, "user.login") == "dependabot[bot]"
        event = replace(at("pull_request.head.sha"), without_secrets=event.without_secrets or withheld)
        return event.in_pull(_number(pull, "number") or _number(payload, "number"), _text(pull, "base.ref"))
    if event.name == "merge_group":
        queued = re.search(r"/pr-([0-9]+)-[^/]*$", _text(payload, "merge_group.head_ref") or "")
        base = (_text(payload, "merge_group.base_ref") or "").removeprefix("refs/heads/")
        return at("merge_group.head_sha").in_pull(int(queued[1]) if queued else None, base or None)
    if event.name == "issue_comment" and _dig(payload, "issue.pull_request") is not None:
        return replace(event.in_pull(_number(payload, "issue.number"), None), sha=None, search="number")
    if event.name == "workflow_run":
        return _after_workflow(
            at("workflow_run.head_sha"), _dig(payload, "workflow_run"), _dig(payload, "repository.id")
        )
    if event.name in ("deployment", "deployment_status"):
        return replace(at("deployment.sha"), search="commit")
    return replace(event, search="commit") if event.name in ("push", "workflow_dispatch") else event


def _after_workflow(event: Event, run: Any, repository_id: object) -> Event:
    # The list also holds pull requests that other repositories have opened from this branch.
    for pull in _dig(run, "pull_requests") or ():
        if _dig(pull, "base.repo.id") in (repository_id, None) and _text(run, "head_branch") != event.default_branch:
            return event.in_pull(_number(pull, "number"), _text(pull, "base.ref"))
    branch = _text(run, "head_branch")
    owner = _text(run, "head_repository.owner.login") or (_text(run, "head_repository.full_name") or "").split("/")[0]
    if _text(run, "event") in (*_PULL_EVENTS, "merge_group"):
        return replace(event.in_pull(None, event.default_branch), search="head", head=f"{owner}:{branch}")
    if branch == event.default_branch:
        return event
    return replace(event, base_branch=branch, search="head", head=f"{owner}:{branch}")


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
