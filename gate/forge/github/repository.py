"""Questions about the repository: its pull requests and commits, what a change touches, and a file's content."""

import base64
import math
import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from gate.forge.github.client import Client, HttpError, attempt, side_by_side
from gate.forge.github.event import Event
from gate.forge.interface import LINK_MODE, SUBMODULE_MODE, Entry, Folder, ForgeError, Tree, commit_id
from gate.model.target import Link
from gate.runtime.documents import MAX_FILE_BYTES

READ_PULLS = "pull-requests: read"
READ_CONTENTS = "contents: read"
_MOST_IN_PULL = 3000
_MOST_IN_COMPARISON = 300
_MOST_TREE_PAGES = 100
_MOST_LINKS = 100
"""Each costs a request."""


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
        fork = (pull["head"].get("repo") or {}).get("full_name", "").lower() != event.repository.lower()
        event = event.in_pull(event.pull, pull["base"]["ref"])
        return replace(event, sha=commit_id(pull["head"]["sha"]), from_fork=fork)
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


def is_on_branch(client: Client, sha: str, branch: str) -> bool:
    """Whether the commit is the tip of this repository's branch, or behind it. False if either is unknown."""
    return attempt(lambda: _is_on_branch(client, sha, f"refs/heads/{branch}"), READ_CONTENTS)


def _is_on_branch(client: Client, sha: str, ref: str) -> bool:
    try:
        if client.event.on_gitea:
            # Gitea refuses a job's token the comparison, on a private repository.
            ahead = client.get("/commits", {"sha": sha, "not": ref, "limit": 1, "stat": "false"})
            return bool(ahead == [])
        return bool(_compare(client, ref, sha)["ahead_by"] == 0)
    except HttpError as error:
        if error.status != 404:
            raise
    # A token that may not read the code gets 404 as well.
    client.get("/contents")
    return False


def _compare(client: Client, base: str, head: str) -> Any:
    """The page size limits the commits, which nobody here reads, and not the files."""
    return client.get(f"/compare/{quote(base)}...{quote(head)}", {"per_page": 1})


def parents(client: Client, sha: str) -> list[str]:
    commit = attempt(lambda: client.get(f"/git/commits/{sha}"), READ_CONTENTS)
    return [parent["sha"] for parent in commit["parents"]]


def base_commit(client: Client) -> str:
    event = client.event
    if not event.sha or not event.base_branch:
        raise ForgeError("The event names no commit or no base branch. Run the gate on `pull_request`.")
    if event.on_base:
        return event.before or event.sha
    if event.base_sha:
        return event.base_sha
    if event.on_gitea and event.pull:
        return str(attempt(lambda: client.get(f"/pulls/{event.pull}"), READ_PULLS)["merge_base"])
    return attempt(partial(_merge_base, client, event.sha, f"refs/heads/{event.base_branch}"), READ_CONTENTS)


def _merge_base(client: Client, sha: str, ref: str) -> str:
    if not client.event.on_gitea:
        return str(_compare(client, ref, sha)["merge_base_commit"]["sha"])
    ahead = client.every("/commits", {"sha": sha, "not": ref, "stat": "false", "files": "false"})
    own = {commit["sha"] for commit in ahead}
    # The list is newest first, so this is the branch's commit that was merged in last, or else where the work began.
    return next((parent["sha"] for commit in ahead for parent in commit["parents"] if parent["sha"] not in own), sha)


def commits_since(client: Client, sha: str) -> set[str]:
    ref = f"refs/heads/{client.event.base_branch}"

    def newest() -> Any:
        if client.event.on_gitea:
            return client.page("/commits", {"sha": ref, "not": sha, "stat": "false", "files": "false"}, 1)[0]
        # Without a page size, it has the newest 250.
        return client.get(f"/compare/{sha}...{quote(ref)}")["commits"]

    return {commit["sha"] for commit in attempt(newest, READ_CONTENTS)}


def changed_files(client: Client) -> dict[str, str | None] | None:
    """Each with its former name, if it was renamed. None if the list may be incomplete, or of another commit."""
    event, files = client.event, None
    if event.name == "merge_group":
        files = attempt(lambda: _of_merge_group(client), READ_CONTENTS)
    elif event.pull and event.in_change:
        files = attempt(lambda: _of_pull(client), READ_PULLS)
    return None if files is None else {file["filename"]: file.get("previous_filename") or None for file in files}


def _of_merge_group(client: Client) -> list[Any] | None:
    event = client.event
    if not event.base_branch or not event.sha:
        return None
    files: list[Any] = _compare(client, f"refs/heads/{event.base_branch}", event.sha)["files"]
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


def entry(client: Client, tree: Tree, path: str) -> Entry | None:
    if tree.repository is not None:
        if not re.fullmatch(r"\w[\w.-]*/\.?\w[\w.-]*", tree.repository):
            raise ForgeError("The submodule's address names no repository of this forge.")
        client = replace(client, event=replace(client.event, repository=tree.repository))
    return attempt(lambda: _entry(client, tree.commit, path), READ_CONTENTS)


def _entry(client: Client, commit: str, path: str) -> Entry | None:
    try:
        found = client.get(f"/contents/{quote(path)}", {"ref": commit})
    except HttpError as error:
        if error.status != 404:
            raise
        # An unknown commit gives 404 too, and so does a token that may not read the code.
        client.get("/contents", {"ref": commit})
        return None
    if isinstance(found, list):
        return Folder()
    if found["type"] == "symlink":
        return Link(path, found["target"])
    if found["type"] == "submodule":
        return Tree(found["sha"], _repository_at(found["submodule_git_url"] or "", client.event.repository))
    return _content(client, found, path, commit)[: MAX_FILE_BYTES + 1]


def _repository_at(url: str, parent: str) -> str:
    """The host does not matter: any repository that has the commit has the same files."""
    path = posixpath.normpath(f"{parent}/{url}") if url.startswith("../") else url.rstrip("/")
    return "/".join(re.split("[/:]", path.removesuffix(".git"))[-2:])


def _content(client: Client, found: Any, path: str, commit: str) -> bytes:
    if found.get("encoding") == "base64":
        return base64.b64decode(found["content"])
    # A large file's content is left out of its entry.
    return client.file(path, commit, MAX_FILE_BYTES)


def links(client: Client, commits: Collection[str]) -> list[Link]:
    def read(blob: str) -> str:
        return os.fsdecode(
            base64.b64decode(attempt(lambda: client.get(f"/git/blobs/{blob}"), READ_CONTENTS)["content"])
        )

    trees = side_by_side([partial(attempt, partial(_whole_tree, client, each), READ_CONTENTS) for each in commits])
    symbolic = {(each["path"], each["sha"]) for tree in trees for each in tree if each["mode"] == LINK_MODE}
    blobs = list({blob for _, blob in symbolic})
    if len(blobs) > _MOST_LINKS:
        raise ForgeError(f"The repository has over {_MOST_LINKS} symbolic links.")
    targets = dict(zip(blobs, side_by_side([partial(read, blob) for blob in blobs]), strict=True))
    submodules = {Link(each["path"]) for tree in trees for each in tree if each["mode"] == SUBMODULE_MODE}
    return [*submodules, *(Link(path, targets[blob]) for path, blob in symbolic)]


def _whole_tree(client: Client, commit: str) -> list[Any]:
    path, query = f"/git/trees/{commit}", {"recursive": "true"}
    reply = client.get(path, query)
    entries: list[Any] = list(reply["tree"] or ())
    if not reply["truncated"]:
        return entries
    # Only Gitea has pages.
    pages = range(2, math.ceil(reply.get("total_count", 0) / max(len(entries), 1)) + 1)
    if not 0 < len(pages) < _MOST_TREE_PAGES:
        raise ForgeError("The repository has more files than the forge lists.")
    replies = side_by_side([partial(client.get, path, {**query, "page": page}) for page in pages])
    return entries + [each for reply in replies for each in reply["tree"]]
