"""A branch of plain files in one folder, which is read and written without a git binary.

GitHub's API can make any commit. Gitea's can start a branch only from another one, which would bring the user's code
with it, so there the commit is pushed by git's own HTTP protocol.
"""

import hashlib
import struct
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from gate.forge.github import GitHub
from gate.forge.github.client import REQUEST_SECONDS, Client, HttpError, attempt, unless_missing
from gate.forge.interface import ForgeError
from gate.model.text import one_line

T = TypeVar("T")

_READ, _WRITE = "contents: read", "contents: write"
_FILE_MODE = "100644"


class WriteRefused(ForgeError):
    """By the token's permissions or the branch's rules, so that another try would not help."""


class _Rejected(Exception):
    """The branch was not moved, for the reason that is this exception's text."""


@dataclass(frozen=True)
class Branch:
    forge: GitHub
    name: str

    @property
    def repository_url(self) -> str:
        """Without the job's address, it is relative to the branch's page."""
        return (self.forge.ci.job_url or "../..").partition("/actions/runs/")[0]

    @property
    def files_url(self) -> str:
        return f"{self.repository_url}/{'raw/branch' if self.forge.on_gitea else 'raw'}/{self.name}"

    @property
    def page_url(self) -> str:
        return f"{self.repository_url}/{'src/branch' if self.forge.on_gitea else 'tree'}/{self.name}"

    async def tip(self) -> str | None:
        """None if there is no such branch."""
        return await self._reading(lambda client: _tip(client, self.name))

    async def read(self, path: str, most: int, commit: str | None) -> bytes | None:
        """The file at that commit, or else at the tip. None if it is not there."""
        return await self._reading(lambda client: unless_missing(lambda: client.file(path, self._ref(commit), most)))

    async def file_names(self, commit: str | None) -> list[str]:
        """Empty if there is no such branch."""
        return await self._reading(lambda client: _file_names(client, self._ref(commit)))

    async def check_permission(self) -> None:
        """Raises WriteRefused if the token may not write. It changes no branch."""
        await self._writing(_check_permission)

    async def commit(self, parent: str | None, files: Mapping[str, str], message: str) -> bool:
        """Makes these files the branch's whole content. False if its tip is no longer `parent`."""
        return await self._writing(lambda client: _commit(client, self.name, parent, files, message))

    def _ref(self, commit: str | None) -> str:
        # On GitHub a tag of the same name could be taken for the branch. Gitea looks for a branch first.
        return commit or (self.name if self.forge.on_gitea else f"refs/heads/{self.name}")

    async def _reading(self, work: Callable[[Client], T]) -> T:
        return await self.forge.call(lambda client: attempt(lambda: work(client), _READ))

    async def _writing(self, work: Callable[[Client], T]) -> T:
        def write(client: Client) -> T:
            try:
                return work(client)
            except HttpError as error:
                if error.status in (401, 403, 404) and not error.is_rate_limit:
                    cause = f"The token may not write to {self.name!r} (HTTP {error.status})."
                    raise WriteRefused(f"{cause} Add `{_WRITE}` to the job's permissions.") from None
                raise

        return await self.forge.call(lambda client: attempt(lambda: write(client), _WRITE))


def _tip(client: Client, branch: str) -> str | None:
    # Both list every ref that begins with the name, and Gitea gives a single match without the list around it.
    route = "refs" if client.event.on_gitea else "matching-refs"
    found = unless_missing(lambda: client.get(f"/git/{route}/heads/{branch}")) or []
    refs = found if isinstance(found, list) else [found]
    return next((str(ref["object"]["sha"]) for ref in refs if ref["ref"] == f"refs/heads/{branch}"), None)


def _file_names(client: Client, ref: str) -> list[str]:
    entries = unless_missing(lambda: client.get("/contents", {"ref": ref}))
    if entries is None:
        # A token that may not read the code gets 404 as well.
        client.get("/contents")
    return [entry["path"] for entry in entries or ()]


def _check_permission(client: Client) -> None:
    if client.event.on_gitea:
        _git_request(client, "GET", "info/refs?service=git-receive-pack")
    else:
        client.request("POST", "/git/blobs", {"content": "\n"})


def _commit(client: Client, branch: str, parent: str | None, files: Mapping[str, str], message: str) -> bool:
    write = _push if client.event.on_gitea else _commit_by_api
    try:
        write(client, branch, parent, files, message)
    except _Rejected as error:
        said = one_line(str(error), 200)
        # Just after another job's write, GitHub may still give the old tip.
        if "fast forward" in said or "already exists" in said or _tip(client, branch) != parent:
            return False
        remedy = "Exempt it from the repository's branch rules, or choose another name."
        raise WriteRefused(f"The commit to {branch!r} was refused ({said}). {remedy}") from None
    return True


def _commit_by_api(client: Client, branch: str, parent: str | None, files: Mapping[str, str], message: str) -> None:
    entries = [{"path": path, "mode": _FILE_MODE, "type": "blob", "content": text} for path, text in files.items()]
    tree = client.request("POST", "/git/trees", {"tree": entries})["sha"]
    parents = [parent] if parent else []
    commit = client.request("POST", "/git/commits", {"message": message, "tree": tree, "parents": parents})["sha"]
    try:
        if parent:
            client.request("PATCH", f"/git/refs/heads/{branch}", {"sha": commit, "force": False})
        else:
            client.request("POST", "/git/refs", {"ref": f"refs/heads/{branch}", "sha": commit})
    except HttpError as error:
        if error.status in (409, 422):
            raise _Rejected(error.message) from None
        raise


# What follows is described in git's manual pages gitprotocol-http, gitprotocol-pack and gitformat-pack.

_OBJECT_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_AUTHOR = "Agent Eval Gate <agent-eval-gate@noreply.invalid>"


def _push(client: Client, branch: str, parent: str | None, files: Mapping[str, str], message: str) -> None:
    """The server moves the branch only if it is still at `parent`."""
    offered = _git_request(client, "GET", "info/refs?service=git-receive-pack")
    pack = _Pack("sha256" if b"object-format=sha256" in offered else "sha1")
    blobs = {path: pack.add("blob", text.encode()) for path, text in sorted(files.items())}
    entries = (f"{_FILE_MODE} {path}\0".encode() + bytes.fromhex(blob) for path, blob in blobs.items())
    signature = f"{_AUTHOR} {int(time.time())} +0000"
    lines = [f"tree {pack.add('tree', b''.join(entries))}"]
    lines += [f"parent {parent}"] if parent else []
    lines += [f"author {signature}", f"committer {signature}", "", message, ""]
    commit = pack.add("commit", "\n".join(lines).encode())

    ref = f"refs/heads/{branch}"
    command = f"{parent or '0' * len(commit)} {commit} {ref}\0report-status object-format={pack.algorithm}".encode()
    reply = _git_request(
        client, "POST", "git-receive-pack", b"%04x%s0000%s" % (len(command) + 4, command, pack.whole())
    )
    report = list(_packet_lines(reply))
    if f"ok {ref}" not in report:
        raise _Rejected(report[-1].removeprefix(f"ng {ref} "))


class _Pack:
    def __init__(self, algorithm: str) -> None:
        self.algorithm = algorithm
        self._objects: dict[str, bytes] = {}

    def add(self, kind: str, content: bytes) -> str:
        """Returns the object's id."""
        object_id = hashlib.new(self.algorithm, f"{kind} {len(content)}\0".encode() + content).hexdigest()
        # The type and four bits of the size, then seven more bits a byte. The top bit says that more follow.
        header, rest = [_OBJECT_TYPES[kind] << 4 | len(content) & 0x0F], len(content) >> 4
        while rest:
            header[-1] |= 0x80
            header.append(rest & 0x7F)
            rest >>= 7
        self._objects[object_id] = bytes(header) + zlib.compress(content, level=1)
        return object_id

    def whole(self) -> bytes:
        content = struct.pack(">4sII", b"PACK", 2, len(self._objects)) + b"".join(self._objects.values())
        return content + hashlib.new(self.algorithm, content).digest()


def _packet_lines(reply: bytes) -> Iterator[str]:
    """Each starts with its length in four hex digits, and a length of zero ends them."""
    while length := int(reply[:4], 16):
        yield reply[4:length].decode(errors="replace").strip()
        reply = reply[length:]


def _git_request(client: Client, method: str, path: str, content: bytes | None = None) -> bytes:
    url = f"{client.event.api_url.removesuffix('/api/v1')}/{client.event.repository}.git/{path}"
    headers = {"Content-Type": "application/x-git-receive-pack-request"} if content else {}
    with client.network.blocking_client() as http:
        login = ("x-access-token", client.token)
        response = http.request(method, url, content=content, headers=headers, auth=login, timeout=REQUEST_SECONDS)
    if not response.is_success:
        raise HttpError(response.status_code, response.text, response.headers)
    return response.content
