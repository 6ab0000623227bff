"""Writes files whole or not at all, and leaves them to the workspace's owner."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path


def why_unwritable(path: Path) -> str | None:
    try:
        if path.exists() and not path.is_file():
            return "is a folder or a device. Name a file"
        parent = next(folder for folder in path.absolute().parents if folder.exists())
    except OSError as error:
        return f"cannot be written: {error.strerror}. Choose another path"
    if not parent.is_dir():
        return f"lies under {parent.name!r}, which is a file. Choose another path"
    return None if os.access(parent, os.W_OK) else "is in a folder that cannot be written. Choose another path"


def write(path: Path, chunks: Iterable[str], workspace: Path | None = None) -> None:
    path = path.resolve()
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(exist_ok=True)
        _hand_over(folder, workspace)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            file.writelines(chunks)
        _hand_over(draft, workspace)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _hand_over(path: Path, workspace: Path | None) -> None:
    # A container action runs as root; later steps and a self-hosted runner's clean-up do not.
    if workspace and hasattr(os, "geteuid") and os.geteuid() == 0:
        owner = workspace.stat()
        os.chown(path, owner.st_uid, owner.st_gid)
