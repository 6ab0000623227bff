"""Matches cases by name or glob, in any letter case."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from gate.model.case import Case
from gate.model.text import one_line


def glob(patterns: Sequence[str]) -> re.Pattern[str]:
    """Only `*` and `?` are wild: brackets are common in names, as in "[billing] refund"."""
    return re.compile("|".join(fnmatch.translate(fold(pattern).replace("[", "[[]")) for pattern in patterns))


def names_of(cases: Iterable[Case]) -> set[str]:
    return {fold(name) for case in cases for name in (case.name, case.key)}


def matcher(patterns: Sequence[str]) -> Callable[[Case], bool]:
    pattern = glob(patterns)
    return lambda case: bool(patterns) and any(map(pattern.match, names_of([case])))


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name).casefold())
