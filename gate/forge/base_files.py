"""Reads a file as it was before the change, without a checkout."""

import base64
from typing import Any
from urllib.parse import quote

from github import GithubException

from gate.forge import changes, commits, pulls
from gate.forge.client import Client, attempt
from gate.forge.errors import ForgeError

MAX_BYTES = 2**20


def read(client: Client, path: str) -> bytes | None:
    """At most one byte over MAX_BYTES. None if the base has no such file."""
    ref = attempt(lambda: _base(client), commits.PERMISSION)
    if not ref.strip("0"):
        # The push that creates a branch has only zeros before it.
        return None
    content = attempt(lambda: _read(client, path, ref), commits.PERMISSION)
    if content is None and (former := changes.former_name(client, path)):
        return attempt(lambda: _read(client, former, ref), commits.PERMISSION)
    return content


def read_tested(client: Client, path: str) -> bytes | None:
    """The file at the commit under test."""
    commit = client.event.sha
    if not commit:
        raise ForgeError("The event names no commit. Run the gate on `pull_request`.")
    return attempt(lambda: _read(client, path, commit), commits.PERMISSION)


def _base(client: Client) -> str:
    event = client.event
    if event.merge_sha:
        # The payload's base.sha can be older than the base that GitHub merged with.
        return commits.first_parent(client, event.merge_sha)
    if event.base_sha:
        return event.base_sha
    if event.in_change and event.pull and event.on_gitea:
        return str(attempt(lambda: client.get(f"/pulls/{event.pull}"), pulls.PERMISSION)["merge_base"])
    if event.in_change and event.base_branch and event.sha:
        return str(commits.compare(client, f"refs/heads/{event.base_branch}", event.sha)["merge_base_commit"]["sha"])
    if event.default_branch:
        return event.default_branch
    raise ForgeError("The event names no base commit. Provide the base's text in base-file.")


def _read(client: Client, path: str, ref: str) -> bytes | None:
    try:
        entry = client.get(f"/contents/{quote(path)}", {"ref": ref})
    except GithubException as error:
        if error.status != 404:
            raise
        # An unknown commit gives 404 too, and so does a token that may not read the code.
        client.get("/contents", {"ref": ref})
        return None
    is_folder = isinstance(entry, list)
    return None if is_folder else _content(client, entry, path, ref)[: MAX_BYTES + 1]


def _content(client: Client, entry: Any, path: str, ref: str) -> bytes:
    if entry["type"] != "file":
        raise ForgeError("On the base, the file is a link or a submodule. Provide the base's text in base-file.")
    if entry.get("encoding") == "base64":
        return base64.b64decode(entry["content"])
    # A large file's content is left out of its entry.
    route = "raw" if client.event.on_gitea else "contents"
    return client.download(f"/{route}/{quote(path)}?ref={quote(ref)}", MAX_BYTES, "application/vnd.github.raw+json")
