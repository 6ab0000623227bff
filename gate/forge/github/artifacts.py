"""History artifacts: their names, their listing, who made them, and their download."""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from functools import partial
from typing import Any

from gate.forge.github.client import Client, HttpError, attempt, explain, is_forbidden, side_by_side, unless_missing
from gate.forge.github.event import BRANCH_EVENTS, is_about_a_change
from gate.forge.github.repository import is_on_branch
from gate.forge.interface import ForgeError
from gate.history.format import MAX_BYTES


class CorruptArtifact(ForgeError):
    """Asking again would not help, but an older artifact may be whole."""


class ArtifactsForbidden(ForgeError):
    """The token may not list them."""


PREFIX = "eval-history-"
_READABLE_LENGTH = 80


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    created_at: datetime
    job: int
    """The workflow run that uploaded it."""


class Trust(Enum):
    DIRECT = auto()
    """From this repository's push, schedule or dispatch on the branch."""
    INDIRECT = auto()
    """From a workflow that nobody outside could have edited, but which may have tested any commit."""
    NONE = auto()


def artifact_name(title: str, branch: str, subject: str | None = None) -> str:
    readable = _slug(f"{title}\n{branch}")[:_READABLE_LENGTH].strip("-")
    identity = "\n".join([title, branch, subject] if subject else [title, branch])
    return f"{PREFIX}{readable}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:8]}"


def may_name_history_of(name: str, branch: str) -> bool:
    """Whether `artifact_name` could have given this name for some title."""
    if not name.startswith(PREFIX):
        return False
    readable = name.removeprefix(PREFIX).rpartition("-")[0]
    # A cut name may also have lost a hyphen at each end.
    may_be_cut = len(readable) >= _READABLE_LENGTH - 2
    return may_be_cut or readable.endswith(_slug(branch).strip("-"))


def reads_alike(one: str, other: str) -> bool:
    """Whether the titles behind two names differ only in letter case or punctuation."""
    return one.rpartition("-")[0] == other.rpartition("-")[0]


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).lower()


_PERMISSION = "actions: read"
_MOST_OF_ONE_NAME = 1000
_MOST_OF_ANY_NAME = 300
_RUN_FROM_DEFAULT_BRANCH = ("workflow_run", "repository_dispatch")


def listing(
    client: Client, names: Sequence[str | None], branch: str, *, newest_only: bool
) -> tuple[list[Artifact], bool]:
    """Those that may be the branch's, newest first, and whether `newest_only` left some out.

    None stands for the names of all gates.
    """
    listings = side_by_side([partial(_of_name, client, name, branch, newest_only) for name in names])
    # An upload between two pages puts one entry on both.
    found = {artifact for artifacts, _ in listings for artifact in artifacts}
    newest_first = sorted(found, key=lambda artifact: (artifact.created_at, artifact.id), reverse=True)
    return newest_first, any(is_cut for _, is_cut in listings)


def _of_name(client: Client, name: str | None, branch: str, newest_only: bool) -> tuple[list[Artifact], bool]:
    entries, total = attempt(lambda: _entries(client, name, newest_only), _PERMISSION)
    found = [
        Artifact(entry["id"], entry["name"], _time_of(entry), entry["workflow_run"]["id"])
        for entry in entries
        if _is_named(entry["name"], name, branch) and _may_be_of(entry, branch, client.event.default_branch)
    ]
    if name and not newest_only and not found and total > _MOST_OF_ONE_NAME >= len(entries):
        raise ForgeError(f"None of {len(entries)} artifacts named {name} is the base branch's own. Delete the others.")
    return found, len(entries) < total


def _time_of(entry: Any) -> datetime:
    """GitHub's description allows null. Such an artifact is read first, so that no other is taken to include it."""
    text = entry["created_at"]
    return datetime.fromisoformat(text) if text else datetime.max.replace(tzinfo=UTC)


def _entries(client: Client, name: str | None, newest_only: bool) -> tuple[list[Any], int]:
    query = {"name": name} if name else {}
    try:
        # Asked for no page, GitHub gives the first and Gitea gives all. Gitea's first would be the oldest.
        first = client.get("/actions/artifacts", {**query, "per_page": 100})
    except HttpError as error:
        if is_forbidden(error):
            raise ArtifactsForbidden(explain(error, _PERMISSION)) from None
        raise
    entries, total = first["artifacts"], first["total_count"]
    # GitHub promises no order, so the first page is taken for the newest only if it looks so.
    ids = [entry["id"] for entry in entries]
    if len(entries) < total and not (newest_only and ids == sorted(ids, reverse=True)):
        pages = client.pages_for(min(total, _MOST_OF_ONE_NAME if name else _MOST_OF_ANY_NAME))[1:]
        for reply, _ in side_by_side([partial(client.page, "/actions/artifacts", query, page) for page in pages]):
            entries += reply["artifacts"]
    return entries, total


def _is_named(found: str, wanted: str | None, branch: str) -> bool:
    return found == wanted if wanted else may_name_history_of(found, branch)


def _may_be_of(entry: Any, branch: str, default_branch: str | None) -> bool:
    run = entry.get("workflow_run")
    if not run or entry.get("expired"):
        return False
    # Gitea's listing has neither of these fields, and the deployment of a bare commit has no branch.
    from_fork = run.get("head_repository_id", run.get("repository_id")) != run.get("repository_id")
    return not from_fork and run.get("head_branch") in (branch, default_branch, run.get("head_sha"), None, "")


def trust(client: Client, artifact: Artifact, branch: str) -> Trust:
    """A fork can upload under the same name from a branch of the same name, and so can a pull request."""
    run = attempt(lambda: unless_missing(lambda: client.get(f"/actions/runs/{artifact.job}")), _PERMISSION)
    if not run or not run.get("event") or is_about_a_change(run["event"]) or _is_from_fork(client, run):
        return Trust.NONE
    ran_on, default_branch = _branch_of(client, run), client.event.default_branch
    if run["event"] in BRANCH_EVENTS:
        return Trust.DIRECT if ran_on == branch else Trust.NONE
    if run["event"] in _RUN_FROM_DEFAULT_BRANCH and ran_on and ran_on == default_branch:
        return Trust.INDIRECT
    # Any commit can be deployed, a fork's too, and the workflow that then runs is that commit's.
    for each in dict.fromkeys([branch, default_branch or branch]):
        if is_on_branch(client, run["head_sha"], each):
            return Trust.INDIRECT
    return Trust.NONE


def _is_from_fork(client: Client, run: Any) -> bool:
    if client.event.on_gitea:
        # Gitea does not say. There a fork runs in this repository only through a pull request.
        return False
    return bool((run.get("head_repository") or {}).get("id") != run["repository"]["id"])


def _branch_of(client: Client, run: Any) -> str | None:
    if client.event.on_gitea:
        # Unlike head_branch, the path tells a tag from a branch.
        return str(run["path"]).partition("@refs/heads/")[2] or None
    return str(run.get("head_branch") or "") or None


def download(client: Client, artifact: Artifact, file_name: str | None) -> bytes | None:
    """The history file's content, or None if the artifact is gone. Raises CorruptArtifact if it holds none."""
    fetch = partial(client.download, f"/actions/artifacts/{artifact.id}/zip", MAX_BYTES)
    content = attempt(lambda: unless_missing(fetch, (404, 410)), _PERMISSION)
    if content is None:
        return None
    if len(content) <= MAX_BYTES:
        content = _unpack(content, file_name)
    if len(content) > MAX_BYTES:
        raise CorruptArtifact(f"The artifact is over {MAX_BYTES // 2**20} MiB. Upload the history file alone.")
    return content


def _unpack(content: bytes, file_name: str | None) -> bytes:
    # upload-artifact can also store a single file unzipped.
    if not content.startswith(b"PK"):
        return content
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            chosen = names if len(names) == 1 else [name for name in names if name.split("/")[-1] == file_name]
            if len(chosen) != 1:
                raise CorruptArtifact("The artifact does not hold one history file. Upload that file alone.")
            with archive.open(chosen[0]) as file:
                return file.read(MAX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise CorruptArtifact("The artifact is not a valid zip file. Delete it.") from None
