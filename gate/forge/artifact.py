"""A history artifact: its name, what a listing says of it, and how far it can be trusted."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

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


def artifact_name(title: str, branch: str) -> str:
    names = f"{title}\n{branch}"
    readable = _slug(names)[:_READABLE_LENGTH].strip("-")
    return f"{PREFIX}{readable}-{hashlib.sha256(names.encode(errors='replace')).hexdigest()[:8]}"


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
