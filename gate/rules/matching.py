"""Matches cases by name or glob, and changed files by the globs of GitHub's own path filter."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gate.model import values
from gate.model.run import Case
from gate.model.target import Link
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


_TOKEN = re.compile(r"\*\*/|\*+|(?:\[[^\]]+\]|\\.|[^?+])[?+]?|.", re.DOTALL)
"""A wildcard, or a character or a range together with the `?` or `+` after it."""
_MISREAD = (
    (r"(^|\s)#", "holds a comment. Remove it, or put a backslash before a # that is part of a name"),
    (r"[@!+*?]\(.*\)|\|", "is an extended glob, which GitHub's filter lacks. Write one glob a line"),
    (r"[,{]|\\\w|[*/]\s|\s\*", "would match nothing. Write one glob a line, with / and without braces"),
    (r"\[[!^]", "negates a range, which GitHub's filter cannot do. Exclude with a ! at the start of a line"),
    (r"^\^|\.\*\$$", "is a regular expression. Write a glob, such as agent/**"),
    (r"(^|/)\.\.(/|$)|//|/\./", "is not a plain path. Write it from the top of the repository"),
    (r"""^["'`]|["'`;]$""", "has a stray quote or semicolon. Remove it"),
)
"""What is often typed for a glob, but would match other files than were meant, and so skip a run."""
_MOST_NAMES = 1000
"""For one file. A link to a folder above itself would give it names without end."""


def patterns(text: str) -> tuple[str, ...]:
    """Reads the setting. Raises a ValueError with the cause and the remedy."""
    globs = values.lines(text.removeprefix("\ufeff"))
    for glob in globs:
        unescaped = re.sub(r"\\\W", "_", glob.removeprefix("!"))
        for pattern, problem in _MISREAD:
            if re.search(pattern, unescaped):
                raise ValueError(f"{glob!r} {problem}.")
        if not glob.isprintable() or unescaped != unescaped.strip():
            raise ValueError(f"{glob!r} holds an invisible character or a stray space. Type it again.")
        try:
            _Glob(glob)
        except re.error:
            raise ValueError(f"{glob!r} is not a valid glob. Put a backslash before a literal [.") from None
    if globs and all(glob.startswith("!") for glob in globs):
        raise ValueError("every glob excludes, so nothing would ever run. Put `**` on the first line.")
    return globs


def literally(path: str) -> str:
    """The glob for just this path."""
    return re.sub(r"[*?+\[\\!]", r"\\\g<0>", path)


def included(
    globs: Sequence[str], files: Iterable[str], links: Sequence[Link] = (), folders: Sequence[tuple[str, str]] = ()
) -> list[str]:
    """The files that the globs include under any of their names. Of the globs that match a name, the last decides.

    `folders` has other places that a glob may be counted from: for each, a prefix to add to a name, and one to remove.
    """
    compiled = [_Glob(glob) for glob in reversed(globs)]
    link_paths = {link.path for link in links}
    targets = [(link.path, target) for link in links if (target := link.leads_to)]

    def includes(name: str, is_folder: bool) -> bool:
        name = unicodedata.normalize("NFC", name)
        others = [added + name.removeprefix(removed) for added, removed in folders if name.startswith(removed)]
        for glob in compiled:
            if glob.excludes and glob.matches(name):
                return False
            if not glob.excludes and any(glob.matches(each, is_folder) for each in (name, *others)):
                return True
        return False

    return [file for file in files if any(includes(*name) for name in _names(file, file in link_paths, targets))]


def _names(file: str, is_folder: bool, targets: Sequence[tuple[str, str]]) -> list[tuple[str, bool]]:
    """Every path by which a checkout reaches the file, each with whether other files may lie below it."""
    names = [(file, is_folder)]
    for name, has_files in names:
        for link, target in targets:
            if target == ".":
                reached = (f"{link}/{name}", has_files)
            elif f"{name}/".startswith(f"{target}/"):
                reached = (link + name.removeprefix(target), has_files)
            elif has_files and target.startswith(f"{name}/"):
                reached = (link, True)
            else:
                continue
            if not name.startswith(f"{link}/") and reached not in names and len(names) < _MOST_NAMES:
                names.append(reached)
    return names


class _Glob:
    def __init__(self, glob: str) -> None:
        self.excludes = glob.startswith("!")
        path = re.sub(r"^\.?/|^\.$", "", unicodedata.normalize("NFC", glob).removeprefix("!")).removesuffix("/") or "**"
        # A folder's name also stands for what is in it. GitHub would match nothing, and so skip every run.
        inside = "" if path.endswith("*") and not path.endswith("\\*") else "(?:/.*)?"
        self._whole = re.compile(self._expression(path) + inside, re.DOTALL)
        self._parts = path.split("/")

    def matches(self, name: str, is_folder: bool = False) -> bool:
        """For a folder, whether it may match a file in it."""
        if self._whole.fullmatch(name):
            return True
        if not is_folder:
            return False
        for part, folder in zip(self._parts, name.split("/"), strict=False):
            if "**" in part:
                return True
            if not re.fullmatch(self._expression(part), folder, re.DOTALL):
                return False
        return len(self._parts) > name.count("/") + 1

    def _expression(self, glob: str) -> str:
        return "".join(map(self._token_expression, _TOKEN.findall(glob)))

    def _token_expression(self, token: str) -> str:
        """A `+`, a `?` or a bracket also matches itself, as in `+server.ts` and `[id]/route.ts`."""
        if token == "**/":
            return "(?:.*/)?"
        if token.startswith("*"):
            return "[^/]*" if token == "*" else ".*"
        atom, quantifier = (token[:-1], token[-1]) if token[-1] in "?+" and token[:-1] != "\\" else (token, "")
        itself = re.escape(atom.removeprefix("\\") or atom)
        one = f"(?:{_range(atom)}|{itself})" if atom.startswith("[") and len(atom) > 1 else f"(?:{itself})"
        if not quantifier:
            return one
        # In a shell a `?` is any one character. That reading may add a run, but never rule one out.
        after = "[^/]" if quantifier == "?" and not self.excludes else re.escape(quantifier)
        return f"(?:{one}{quantifier}|{one}{after})"


def _range(brackets: str) -> str:
    """GitHub's ranges hold letters and digits. Other brackets, such as `[...slug]` or `[user-id]`, are a name."""
    inside = brackets[1:-1]
    in_order = all(low <= high for low, high in re.findall(r"(\w)-(\w)", inside))
    return f"[{'-'.join(map(re.escape, inside.split('-')))}]" if in_order and "--" not in inside else "(?!)"
