"""How commits and branches are related."""

from typing import Any
from urllib.parse import quote

from github import GithubException

from gate.forge.client import Client, attempt

PERMISSION = "contents: read"


def is_on_branch(client: Client, sha: str, branch: str) -> bool:
    """Whether the commit is the tip of this repository's branch, or behind it. False if either is unknown."""
    return attempt(lambda: _is_on_branch(client, sha, f"refs/heads/{branch}"), PERMISSION)


def _is_on_branch(client: Client, sha: str, ref: str) -> bool:
    try:
        if client.event.on_gitea:
            # Gitea refuses a job's token the comparison, on a private repository.
            ahead = client.get("/commits", {"sha": sha, "not": ref, "limit": 1, "stat": "false"})
            return bool(ahead == [])
        return bool(compare(client, ref, sha)["ahead_by"] == 0)
    except GithubException as error:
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
