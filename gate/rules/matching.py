"""Matches cases by name or glob, and changed files by the globs of GitHub's own path filter."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gate.model import values
from gate.model.run import Case
from gate.model.text import casefolded


class Matcher:
    """Remembers its answers, so that each poll pays only for the names that are new in it."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = {pattern: casefolded(pattern) for pattern in patterns}
        self._literals = {folded for folded in self._patterns.values() if not {"*", "?"} & set(folded)}
        globs = [_name_expression(folded) for folded in self._patterns.values() if folded not in self._literals]
        self._globs = re.compile("|".join(globs)) if globs else None
        self._answers: dict[str, bool] = {}

    def matches(self, case: Case) -> bool:
        return bool(self._patterns) and (self._matches(case.name) or self._matches(case.key))

    def unmatched(self, cases: Iterable[Case]) -> list[str]:
        """The patterns that match none of the cases."""
        names = {casefolded(name) for case in cases for name in (case.name, case.key)}
        left = {pattern: folded for pattern, folded in self._patterns.items() if folded not in names}
        return [
            pattern
            for pattern, folded in left.items()
            if not any(map(re.compile(_name_expression(folded)).match, names))
        ]

    def _matches(self, name: str) -> bool:
        if name not in self._answers:
            folded = casefolded(name)
            self._answers[name] = folded in self._literals or bool(self._globs and self._globs.match(folded))
        return self._answers[name]


@lru_cache(128)
def matcher(patterns: tuple[str, ...]) -> Matcher:
    return Matcher(patterns)


def _name_expression(glob: str) -> str:
    """Only `*` and `?` are wild: brackets are common in names, as in "[billing] refund"."""
    return fnmatch.translate(glob.replace("[", "[[]"))


_TOKEN = re.compile(r"\*\*/|\*+|\[[^\]]+\]|\\.|.")


def patterns(text: str) -> tuple[str, ...]:
    """Reads the setting. Raises a ValueError with the cause and the remedy."""
    globs = values.lines(text)
    for glob in globs:
        try:
            _compile_path(glob)
        except re.error:
            raise ValueError(f"{glob!r} is not a valid glob. Put a backslash before a literal ?, + or [.") from None
        if re.search(r"[,{]|\\\w", glob.replace("\\,", "").replace("\\{", "")):
            raise ValueError(f"{glob!r} would match nothing. Write one glob a line, with / and without braces.")
    if globs and all(glob.startswith("!") for glob in globs):
        raise ValueError("every glob excludes, so nothing would ever run. Put `**` on the first line.")
    return globs


def touches(globs: Sequence[str], files: Iterable[str]) -> bool:
    """Whether any file is included. Of the globs that match a file, the last one decides."""
    filters = [(_compile_path(glob), not glob.startswith("!")) for glob in reversed(globs)]
    return any(next((includes for glob, includes in filters if glob.fullmatch(file)), False) for file in files)


def _compile_path(glob: str) -> re.Pattern[str]:
    path = re.sub(r"^\.?/", "", glob.removeprefix("!")).removesuffix("/")
    # A folder's name also stands for what is in it. GitHub would match nothing, and so skip every run.
    inside = "" if path.endswith("*") else "(?:/.*)?"
    return re.compile("".join(map(_path_expression, _TOKEN.findall(path))) + inside, re.DOTALL)


def _path_expression(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else ".*"
    if token in ("?", "+") or (token.startswith("[") and len(token) > 1):
        return token
    return re.escape(token[-1])
