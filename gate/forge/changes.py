"""The files that a pull request or a merge group changes."""

from contextlib import suppress
from functools import partial
from typing import Any

from gate.forge import commits, pulls
from gate.forge.client import Client, attempt
from gate.forge.errors import ForgeError
from gate.forge.threads import side_by_side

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
        return attempt(lambda: _of_merge_group(client), commits.PERMISSION)
    if event.pull and event.in_change:
        return attempt(lambda: _of_pull(client), pulls.PERMISSION)
    return None


def _of_merge_group(client: Client) -> list[Any] | None:
    event = client.event
    if not event.base_sha or not event.sha:
        return None
    files: list[Any] = commits.compare(client, event.base_sha, event.sha)["files"]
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
