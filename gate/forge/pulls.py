"""Finds out what the event's payload does not say: the pull request, and whether the commit is the base branch's."""

from dataclasses import replace
from typing import Any

from gate.forge import commits
from gate.forge.client import Client, attempt
from gate.forge.event import Event, commit_id

PERMISSION = "pull-requests: read"


def with_pull(client: Client) -> Event:
    return attempt(lambda: _search(client, client.event), PERMISSION)


def with_branch_checked(client: Client) -> Event:
    """For an event that only claims that its commit is on the base branch."""
    event = replace(client.event, claims_base=False)
    on_branch = event.sha and event.base_branch and commits.is_on_branch(client, event.sha, event.base_branch)
    if on_branch and attempt(lambda: _is_a_base(client, event), PERMISSION):
        return replace(event, on_base=True)
    return replace(event, base_branch=event.default_branch)


def _search(client: Client, event: Event) -> Event:
    if event.search == "number":
        pull = client.get(f"/pulls/{event.pull}")
        return replace(event.in_pull(event.pull, pull["base"]["ref"]), sha=commit_id(pull["head"]["sha"]))
    pull = _best_match(event, _candidates(client, event))
    if pull is None:
        return _without_pull(client, replace(event, search=None))
    if event.claims_base and _head_of(pull) == f"{event.owner}:{event.default_branch}".lower():
        # A pull request out of the default branch does not stop that branch from keeping its history.
        return replace(event, pull=pull["number"], search=None)
    return event.in_pull(pull["number"], pull["base"]["ref"])


def _without_pull(client: Client, event: Event) -> Event:
    if event.on_base or event.in_change or not event.of_branch:
        return event
    if _is_a_base(client, event):
        return replace(event, on_base=True)
    return replace(event, base_branch=event.default_branch)


def _is_a_base(client: Client, event: Event) -> bool:
    """A branch that no pull request was ever made against is work in progress, and must not excuse its own breaks."""
    if event.base_branch == event.default_branch:
        return True
    wanted = {"state": "all", "base_branch" if event.on_gitea else "base": event.base_branch}
    listed, _ = client.page("/pulls", wanted, 1)
    return any(pull["base"]["ref"] == event.base_branch for pull in listed)


def _candidates(client: Client, event: Event) -> list[Any]:
    if event.on_gitea:
        # Gitea can look for an open pull request neither by its commit nor by its head.
        return client.every("/pulls", {"state": "open"})
    if event.search == "head":
        return client.every("/pulls", {"state": "open", "head": event.head})
    return client.every(f"/commits/{event.sha}/pulls", {}) if event.sha else []


def _best_match(event: Event, listed: list[Any]) -> Any:
    """A commit's list also has the pull request that merged it, and those that merely contain it."""
    still_open = [pull for pull in listed if pull["state"] == "open"]
    of_branch = [pull for pull in still_open if event.head and _head_of(pull) == event.head.lower()]
    at_commit = [pull for pull in still_open if pull["head"]["sha"] == event.sha]
    return next(iter(of_branch or at_commit), None)


def _head_of(pull: Any) -> str:
    # A deleted fork leaves head.repo null.
    owner = (pull["head"].get("repo") or {}).get("full_name", "").partition("/")[0]
    return f"{owner}:{pull['head']['ref']}".lower()
