"""Fetches the newest history artifact that the base branch itself produced."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice

import httpx
from github import GithubException

from gate.forge.client import REQUEST_SECONDS, Client, attempt
from gate.forge.errors import ForgeError
from gate.rules.history_format import MAX_BYTES

_PERMISSION = "actions: read"
_TRUSTED_EVENTS = ("push", "schedule", "workflow_dispatch")
_MOST_LISTED = 1000


def fetch(client: Client, name: str, branch: str, file_name: str | None) -> bytes | None:
    """The history file's content, or None if the branch has none."""
    return attempt(lambda: _fetch(client, name, branch, file_name), _PERMISSION)


def _fetch(client: Client, name: str, branch: str, file_name: str | None) -> bytes | None:
    for artifact_id in _trustworthy(client, name, branch):
        content = _download(client, artifact_id)
        if content is not None:
            return _unpack(content, file_name)
    return None


def _trustworthy(client: Client, name: str, branch: str) -> Iterator[int]:
    listed = [artifact.raw_data for artifact in islice(client.repo.get_artifacts(name), _MOST_LISTED)]
    for artifact in sorted(listed, key=lambda artifact: artifact["id"], reverse=True):
        run = artifact.get("workflow_run") or {}
        # A fork can upload under the same name from a branch of the same name, and so can a pull request.
        if (
            artifact["name"] == name
            and not artifact.get("expired")
            and run.get("head_branch") == branch
            and run.get("head_repository_id") == run.get("repository_id", "unknown")
            and client.repo.get_workflow_run(run["id"]).event in _TRUSTED_EVENTS
        ):
            yield artifact["id"]
    if len(listed) == _MOST_LISTED:
        raise ForgeError(f"None of {_MOST_LISTED} artifacts named {name} is the base branch's own. Delete the others.")


def _download(client: Client, artifact_id: int) -> bytes | None:
    url = f"{client.event.api_url}/repos/{client.event.repository}/actions/artifacts/{artifact_id}/zip"
    content = bytearray()
    try:
        # httpx drops the Authorization header when a redirect leaves the origin.
        with (
            client.network.blocking_client() as http,
            http.stream(
                "GET",
                url,
                headers={"Authorization": f"Bearer {client.token}"},
                timeout=REQUEST_SECONDS,
                follow_redirects=True,
            ) as response,
        ):
            if response.status_code == 410:
                return None
            if not response.is_success:
                raise GithubException(response.status_code)
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise ForgeError(f"The artifact is over {MAX_BYTES // 2**20} MiB. Upload the history file alone.")
    except httpx.HTTPError as error:
        raise ForgeError(f"The download failed ({type(error).__name__}). Re-run the job.") from None
    return bytes(content)


def _unpack(content: bytes, file_name: str | None) -> bytes:
    # upload-artifact can also store a single file unzipped.
    if not content.startswith(b"PK"):
        return content
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            chosen = names if len(names) == 1 else [name for name in names if name.split("/")[-1] == file_name]
            if len(chosen) != 1:
                raise ForgeError("The artifact does not hold one history file. Upload that file alone.")
            with archive.open(chosen[0]) as file:
                return file.read(MAX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error):
        raise ForgeError("The artifact is not a valid zip file. Delete it.") from None
