"""Plain git: what the workspace's repository holds, and a checkout of another commit beside it.

Nothing here writes to the workspace or to its `.git`.
"""

import asyncio
import base64
import os
import re
import shutil
import signal
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from gate.forge.files import LFS_POINTER
from gate.forge.interface import (
    LINK_MODE,
    SUBMODULE_MODE,
    Entry,
    Folder,
    ForgeError,
    Remote,
    Tree,
    commit_id,
)
from gate.model.target import Link
from gate.runtime.documents import MAX_FILE_BYTES

_OF_ONE_REPOSITORY = re.compile(r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|PREFIX|SHALLOW_FILE)")
"""Git sets these for a hook. They would lead every command to the user's own repository."""

USUAL_DEFAULT_BRANCHES = ("main", "master")


class GitFailed(ForgeError):
    """Git's own words stay out of the text, since they can quote an address with a password."""

    def __init__(self, command: str, exit_code: int | None) -> None:
        super().__init__(f"`git {command}` ended with exit code {exit_code}. Check that git works in this checkout.")


class _Listed(NamedTuple):
    mode: str
    id: str


def top_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def checkouts_in(workspace: Path) -> list[Path]:
    """The workspace if it is a checkout, or else the outermost checkouts in its folders."""
    for pattern in (".git", "*/.git", "*/*/.git"):
        if found := sorted(path.parent for path in workspace.glob(pattern)):
            return found
    return []


def head_from_files(top: Path) -> str | None:
    """The commit that is checked out, if the files that a CI's checkout writes say so. The image has no git."""
    with suppress(OSError, ValueError):
        head = (top / ".git/HEAD").read_text().strip()
        if head.startswith("ref: refs/heads/"):
            head = (top / ".git" / head.removeprefix("ref: ")).read_text().strip()
        return commit_id(head)
    return None


@dataclass(frozen=True)
class Repository:
    top: Path
    environment: Mapping[str, str] = field(repr=False)
    config: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Git gets it in its own environment, so that a secret in it is neither in a file nor on a command line."""

    def at(self, top: Path, *config: tuple[str, str]) -> "Repository":
        return replace(self, top=top, config=(*self.config, *config))

    async def commit(self, ref: str) -> str | None:
        return await self.answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    async def head(self) -> str:
        return (await self.run("rev-parse", "--verify", "HEAD")).decode().strip()

    async def default_branches(self) -> tuple[str, ...]:
        """The one that origin names, or else those that it may be."""
        named = await self.answer("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
        return (named.removeprefix("refs/remotes/origin/"),) if named else USUAL_DEFAULT_BRANCHES

    async def parents(self, commit: str) -> list[str]:
        # From the object itself, since a shallow clone hides them from every other command.
        header = (await self.run("cat-file", "commit", commit)).partition(b"\n\n")[0]
        return [parent.decode() for parent in re.findall(rb"(?m)^parent (\w+)$", header)]

    async def edits(self, *, untracked: bool) -> list[str]:
        """The files that differ from the commit that is checked out."""
        scope = ("-uall", "--ignore-submodules=none") if untracked else ("-uno", "--ignore-submodules=untracked")
        lines = await self.records("status", "--porcelain", "-z", "--no-renames", *scope)
        return [line[3:].removesuffix("/") for line in lines]

    async def listing(self, commit: str, *arguments: str) -> dict[str, _Listed]:
        listed = {}
        for line in await self.records("ls-tree", "-z", commit, *arguments):
            details, _, path = line.partition("\t")
            mode, _, object_id = details.split()
            listed[path] = _Listed(mode, object_id)
        return listed

    async def changed_since(self, before: Mapping[str, _Listed], *, untracked: bool) -> list[str]:
        """The files in which the working tree differs from a listing, which may be another repository's."""
        now = await self.listing("HEAD", "-r")
        committed = {path for path, _ in before.items() ^ now.items()}
        return sorted({*committed, *await self.edits(untracked=untracked)})

    async def entry(self, commit: str, path: str) -> Entry | None:
        listed = (await self.listing(commit, "--", f":(literal){path}")).get(path)
        if listed is None:
            return None
        if listed.mode == SUBMODULE_MODE:
            return Tree(listed.id, str(self.top / path))
        if listed.mode == LINK_MODE:
            return await self._link(path, listed)
        if listed.mode.startswith("04"):
            return Folder()
        # With the filters, it is what a checkout would write: an LFS file's content, for one.
        return await self.run("cat-file", "--filters", f"{commit}:{path}", most=MAX_FILE_BYTES)

    async def links(self, commits: Iterable[str]) -> list[Link]:
        entries = {entry for commit in commits for entry in (await self.listing(commit, "-r")).items()}
        submodules = [Link(path) for path, listed in entries if listed.mode == SUBMODULE_MODE]
        return submodules + [await self._link(path, listed) for path, listed in entries if listed.mode == LINK_MODE]

    async def _link(self, path: str, listed: _Listed) -> Link:
        return Link(path, os.fsdecode(await self.run("cat-file", "blob", listed.id)))

    async def answer(self, *arguments: str) -> str | None:
        """For a command that fails where it has no answer."""
        with suppress(GitFailed):
            return os.fsdecode(await self.run(*arguments)).removesuffix("\n")
        return None

    async def records(self, *arguments: str) -> list[str]:
        return os.fsdecode(await self.run(*arguments)).split("\0")[:-1]

    async def run(self, *arguments: str, most: int | None = None) -> bytes:
        """With `most`, the output is cut one byte past that, and the rest is never read."""
        try:
            process = await asyncio.create_subprocess_exec(
                "git",
                *arguments,
                cwd=self.top,
                env=self._variables(),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError:
            raise ForgeError("Git could not be started. Install git 2.31 or later.") from None
        assert process.stdout
        output = bytearray()
        try:
            while chunk := await process.stdout.read(2**16):
                output += chunk
                if most is not None and len(output) > most:
                    return bytes(output[: most + 1])
            await process.wait()
        finally:
            if process.returncode is None:
                # The whole group, since a fetch runs in helpers that would go on writing.
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.communicate()
        if process.returncode:
            raise GitFailed(arguments[0], process.returncode)
        return bytes(output)

    def _variables(self) -> dict[str, str]:
        variables = {name: value for name, value in self.environment.items() if not _OF_ONE_REPOSITORY.fullmatch(name)}
        # Without optional locks, `git status` leaves the index as it is.
        variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        # A folder whose `.git` is missing or broken must not be taken for the repository around it.
        variables["GIT_CEILING_DIRECTORIES"] = str(self.top.parent)
        inherited = variables.get("GIT_CONFIG_COUNT", "")
        first = int(inherited) if inherited.isdecimal() else 0
        for number, (key, value) in enumerate(self.config, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(first + len(self.config))}


@dataclass(frozen=True)
class Checkout:
    """The base commit in a temporary folder."""

    top: Path
    folder: Path
    """Its counterpart of the folder in which the gate runs."""
    workspace_top: Path
    changed: tuple[str, ...]
    """The files in which the workspace differs from it, counted from the top."""


async def check_out(workspace: Repository, commit: str, remote: Remote | None, into: Path) -> Checkout:
    """`into` is an empty folder. Without a remote, what the workspace lacks is fetched from its own origin."""
    here = Path.cwd().resolve()
    # The gate may run in a folder of the repository, or in one above it.
    outer = workspace.top if here.is_relative_to(workspace.top) else Path(os.path.commonpath([here, workspace.top]))
    top, folder = (into / path.relative_to(outer.parent) for path in (workspace.top, here))
    url = remote.url if remote else await workspace.answer("config", "remote.origin.url")
    copy = workspace.at(top, ("core.hooksPath", os.devnull), *(_access(remote) if remote else ()))
    try:
        listing = await _fill(copy, workspace, commit, url or "")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ForgeError(
            f"The temporary folder could not be written: {error.strerror}. Check its free space."
        ) from None
    # In a job, what is untracked was installed or built there.
    changed = await workspace.changed_since(listing, untracked=remote is None)
    return Checkout(top, folder, workspace.top, tuple(changed))


def _access(remote: Remote) -> list[tuple[str, str]]:
    """The token goes to the forge alone, wherever a submodule or an LFS server may be."""
    if not remote.token:
        return []
    login = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
    header = f"http.{remote.server}/.extraHeader"
    return [
        # An empty value drops the machine's own headers and helpers. A helper could store the token.
        ("credential.helper", ""),
        (header, ""),
        (header, f"Authorization: Basic {login}"),
        (f"url.{remote.server}/.insteadOf", f"git@{urlsplit(remote.server).hostname}:"),
    ]


async def _fill(empty: Repository, source: Repository, commit: str, url: str) -> dict[str, _Listed]:
    """Checks the commit out, and returns its listing. `source` is the same repository in the workspace."""
    empty.top.mkdir(parents=True, exist_ok=True)
    copy = empty.at(empty.top, ("remote.origin.url", url))
    await copy.run("init", "--quiet", "--template=", f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}")
    await _borrow_objects(copy, source)
    if not await copy.commit(commit):
        try:
            await copy.run("fetch", "--depth=1", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "origin", commit)
        except GitFailed:
            raise ForgeError(
                f"Commit `{commit[:12]}` is not in the checkout, and could not be fetched. Let the job read the "
                "repository and its submodules (`contents: read`), or check out their whole history."
            ) from None
    without_lfs = replace(copy, environment={**copy.environment, "GIT_LFS_SKIP_SMUDGE": "1"})
    await without_lfs.run("checkout", "--quiet", "--detach", commit)
    await _fill_lfs_files(copy, source)
    listing = await copy.listing(commit, "-r")
    for path, listed in listing.items():
        # A submodule that the job left out is an empty folder.
        if listed.mode == SUBMODULE_MODE and not _is_empty_folder(source.top / path):
            address = await _submodule_url(copy, path, url)
            await _fill(empty.at(empty.top / path), source.at(source.top / path), listed.id, address)
    return listing


async def _borrow_objects(copy: Repository, source: Repository) -> None:
    """So that only what the workspace lacks is fetched. A partial clone has commits without their files."""
    if not (source.top / ".git").exists() or await source.answer("config", "--get-regexp", r"remote\..*\.promisor"):
        return
    common = source.top / os.fsdecode(await source.run("rev-parse", "--git-common-dir")).removesuffix("\n")
    (copy.top / ".git/objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    if (common / "shallow").exists():
        shutil.copyfile(common / "shallow", copy.top / ".git/shallow")


async def _fill_lfs_files(copy: Repository, source: Repository) -> None:
    """Those that are pointers in the workspace stay pointers, since the job has not asked for them."""
    paths = await copy.records("ls-files", "-z", ":(attr:filter=lfs)")
    left_out = [path for path in paths if _is_lfs_pointer(source.top / path)]
    if len(left_out) == len(paths):
        return
    wanted = sorted(set(paths) - set(left_out))
    try:
        await copy.run("lfs", "install", "--local", "--skip-repo")
        await copy.run("lfs", "pull", "--exclude=", f"--include={','.join(wanted) if left_out else ''}", "origin")
    except GitFailed:
        raise ForgeError("The base's LFS files could not be fetched. Check that `git lfs pull` works here.") from None


def _is_lfs_pointer(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(LFS_POINTER.match(file.read(1024)))
    return False


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


async def _submodule_url(copy: Repository, path: str, parent_url: str) -> str:
    """Not by `git submodule init`, which would write a password in the parent's address to a file."""
    settings = {}
    with suppress(GitFailed):
        for record in await copy.records("config", "-z", "--file=.gitmodules", "--list"):
            key, _, value = record.partition("\n")
            settings[key] = value
    names = [key.removesuffix(".path") for key, value in settings.items() if key.endswith(".path") and value == path]
    url = settings.get(f"{names[0]}.url", "") if names else ""
    if not url.startswith(("./", "../")):
        return url
    while url.startswith("../"):
        url, parent_url = url.removeprefix("../"), parent_url.rpartition("/")[0]
    return f"{parent_url}/{url.removeprefix('./')}"
