"""A file as a checkout of some commit would have it: behind links, in a submodule, or in LFS."""

import hashlib
import posixpath
import re
from dataclasses import dataclass

from gate.forge.interface import Entry, Folder, Forge, ForgeError, Tree
from gate.model.target import Link

LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s(?:.*\n)*?oid sha256:(\w{64})")
_MOST_LINKS = 10
"""A longer chain of links is taken to be a loop."""


@dataclass(frozen=True)
class Unreadable:
    """A file whose content cannot be had. Two that are equal have the same content."""

    where: str
    """In words for the report."""
    identity: str
    sha256: str | None = None


Stored = bytes | Unreadable | None
"""None if the commit surely has no such file."""


async def read_file(forge: Forge, commit: str, path: str) -> Stored:
    return await _read(forge, Tree(commit), path, _MOST_LINKS)


def may_be(stored: Stored, content: bytes) -> bool:
    """Whether a checkout of the stored file can have this content. It may have changed the line ends."""
    if isinstance(stored, Unreadable):
        return stored.sha256 in (None, hashlib.sha256(content).hexdigest())
    return stored is not None and stored.splitlines() == content.splitlines()


async def _read(forge: Forge, tree: Tree, path: str, links_left: int) -> Stored:
    found, entry = await _nearest_entry(forge, tree, path)
    rest = path.removeprefix(found)
    if isinstance(entry, Link):
        target = entry.leads_to
        if target is None or not links_left:
            return Unreadable("behind a link that leaves the repository", f"{entry.target}{rest}")
        return await _read(forge, tree, posixpath.normpath(target + rest), links_left - 1)
    if isinstance(entry, Tree) and rest:
        try:
            return await _read(forge, entry, rest.removeprefix("/"), links_left)
        except ForgeError:
            return Unreadable("in a submodule that the gate cannot read", f"{entry.commit}{rest}")
    if not isinstance(entry, bytes) or rest:
        return None
    if pointer := LFS_POINTER.match(entry):
        return Unreadable("in Git LFS", pointer[1].decode(), pointer[1].decode())
    return entry


async def _nearest_entry(forge: Forge, tree: Tree, path: str) -> tuple[str, Entry]:
    """The path's own entry, or else that of the nearest folder, link or submodule on the way to it."""
    while path:
        entry = await forge.entry(tree, path)
        if entry is not None:
            return path, entry
        path = posixpath.dirname(path)
    return "", Folder()
