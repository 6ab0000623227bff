"""Questions about the repository: its pull requests and commits, what a change touches, and a file's content."""

import base64
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from gate.forge.github.client import Client, HttpError, attempt, side_by_side
from gate.forge.github.event import Event
from gate.forge.interface import ForgeError, commit_id

READ_PULLS = "pull-requests: read"


def with_pull(client: Client) -> Event:
    return attempt(lambda: _search(client, client.event), READ_PULLS)


def with_branch_checked(client: Client) -> Event:
    """For an event that only claims that its commit is on the base branch."""
    event = replace(client.event, claims_base=False)
    on_branch = event.sha and event.base_branch and is_on_branch(client, event.sha, event.base_branch)
    if on_branch and attempt(lambda: _is_a_base(client, event), READ_PULLS):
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


READ_CONTENTS = "contents: read"


def is_on_branch(client: Client, sha: str, branch: str) -> bool:
    """Whether the commit is the tip of this repository's branch, or behind it. False if either is unknown."""
    return attempt(lambda: _is_on_branch(client, sha, f"refs/heads/{branch}"), READ_CONTENTS)


def _is_on_branch(client: Client, sha: str, ref: str) -> bool:
    try:
        if client.event.on_gitea:
            # Gitea refuses a job's token the comparison, on a private repository.
            ahead = client.get("/commits", {"sha": sha, "not": ref, "limit": 1, "stat": "false"})
            return bool(ahead == [])
        return bool(compare(client, ref, sha)["ahead_by"] == 0)
    except HttpError as error:
        if error.status != 404:
            raise
    # A token that may not read the code gets 404 as well.
    client.get("/contents")
    return False


def compare(client: Client, base: str, head: str) -> Any:
    """The page size limits the commits, which nobody here reads, and not the files."""
    return client.get(f"/compare/{quote(base)}...{quote(head)}", {"per_page": 1})


def first_parent(client: Client, sha: str) -> str:
    return str(client.get(f"/git/commits/{sha}")["parents"][0]["sha"])


_MOST_IN_PULL = 3000
_MOST_IN_COMPARISON = 300


def changed_files(client: Client) -> list[str] | None:
    """A renamed file is there under both names. None if the list may be incomplete, or of another commit."""
    files = _files(client)
    if files is None:
        return None
    names = [file["filename"] for file in files]
    return names + [file["previous_filename"] for file in files if file.get("previous_filename")]


def former_name(client: Client, path: str) -> str | None:
    """None also if the list cannot be had."""
    with suppress(ForgeError):
        for file in _files(client) or ():
            if file["filename"] == path and file["status"] == "renamed":
                return str(file["previous_filename"])
    return None


def _files(client: Client) -> list[Any] | None:
    event = client.event
    if event.name == "merge_group":
        return attempt(lambda: _of_merge_group(client), READ_CONTENTS)
    if event.pull and event.in_change:
        return attempt(lambda: _of_pull(client), READ_PULLS)
    return None


def _of_merge_group(client: Client) -> list[Any] | None:
    event = client.event
    if not event.base_sha or not event.sha:
        return None
    files: list[Any] = compare(client, event.base_sha, event.sha)["files"]
    return files if len(files) < _MOST_IN_COMPARISON else None


def _of_pull(client: Client) -> list[Any] | None:
    event, path = client.event, f"/pulls/{client.event.pull}"
    count = event.file_count or client.get(path)["changed_files"]
    if count >= _MOST_IN_PULL:
        return None
    pages = side_by_side([partial(client.page, f"{path}/files", {}, page) for page in client.pages_for(count)])
    files = [file for listed, _ in pages for file in listed]
    # Asked last, so that a push while the pages were read is noticed too.
    pull = client.get(path)
    whole = len({file["filename"] for file in files}) == pull["changed_files"]
    return files if whole and pull["head"]["sha"] == event.sha else None


MAX_FILE_BYTES = 2**20


def read_base_file(client: Client, path: str) -> bytes | None:
    """At most one byte over MAX_BYTES. None if the base has no such file."""
    ref = attempt(lambda: _base_commit(client), READ_CONTENTS)
    if not ref.strip("0"):
        # The push that creates a branch has only zeros before it.
        return None
    content = attempt(lambda: _file_at(client, path, ref), READ_CONTENTS)
    if content is None and (former := former_name(client, path)):
        return attempt(lambda: _file_at(client, former, ref), READ_CONTENTS)
    return content


def read_tested_file(client: Client, path: str) -> bytes | None:
    """The file at the commit under test."""
    commit = client.event.sha
    if not commit:
        raise ForgeError("The event names no commit. Run the gate on `pull_request`.")
    return attempt(lambda: _file_at(client, path, commit), READ_CONTENTS)


def _base_commit(client: Client) -> str:
    event = client.event
    if event.merge_sha:
        # The payload's base.sha can be older than the base that GitHub merged with.
        return first_parent(client, event.merge_sha)
    if event.base_sha:
        return event.base_sha
    if event.in_change and event.pull and event.on_gitea:
        return str(attempt(lambda: client.get(f"/pulls/{event.pull}"), READ_PULLS)["merge_base"])
    if event.in_change and event.base_branch and event.sha:
        return str(compare(client, f"refs/heads/{event.base_branch}", event.sha)["merge_base_commit"]["sha"])
    if event.default_branch:
        return event.default_branch
    raise ForgeError("The event names no base commit. Provide the base's text in base-file.")


def _file_at(client: Client, path: str, ref: str) -> bytes | None:
    try:
        entry = client.get(f"/contents/{quote(path)}", {"ref": ref})
    except HttpError as error:
        if error.status != 404:
            raise
        # An unknown commit gives 404 too, and so does a token that may not read the code.
        client.get("/contents", {"ref": ref})
        return None
    is_folder = isinstance(entry, list)
    return None if is_folder else _content(client, entry, path, ref)[: MAX_FILE_BYTES + 1]


def _content(client: Client, entry: Any, path: str, ref: str) -> bytes:
    if entry["type"] != "file":
        raise ForgeError("On the base, the file is a link or a submodule. Provide the base's text in base-file.")
    if entry.get("encoding") == "base64":
        return base64.b64decode(entry["content"])
    # A large file's content is left out of its entry.
    route = "raw" if client.event.on_gitea else "contents"
    return client.download(
        f"/{route}/{quote(path)}?ref={quote(ref)}", MAX_FILE_BYTES, "application/vnd.github.raw+json"
    )
