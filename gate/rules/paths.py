"""`paths`: the globs of GitHub's own path filter."""

import re
from collections.abc import Iterable, Sequence

from gate.model import values

_TOKEN = re.compile(r"\*\*/|\*+|\[[^\]]+\]|\\.|.")


def patterns(text: str) -> tuple[str, ...]:
    """Reads the setting. Raises a ValueError with the cause and the remedy."""
    globs = values.lines(text)
    for glob in globs:
        try:
            _compile(glob)
        except re.error:
            raise ValueError(f"{glob!r} is not a valid glob. Put a backslash before a literal ?, + or [.") from None
        if re.search(r"[,{]|\\\w", glob.replace("\\,", "").replace("\\{", "")):
            raise ValueError(f"{glob!r} would match nothing. Write one glob a line, with / and without braces.")
    if globs and all(glob.startswith("!") for glob in globs):
        raise ValueError("every glob excludes, so nothing would ever run. Put `**` on the first line.")
    return globs


def touches(globs: Sequence[str], files: Iterable[str]) -> bool:
    """Whether any file is included. Of the globs that match a file, the last one decides."""
    filters = [(_compile(glob), not glob.startswith("!")) for glob in reversed(globs)]
    return any(next((includes for glob, includes in filters if glob.fullmatch(file)), False) for file in files)


def _compile(glob: str) -> re.Pattern[str]:
    path = re.sub(r"^\.?/", "", glob.removeprefix("!")).removesuffix("/")
    # A folder's name also stands for what is in it. GitHub would match nothing, and so skip every run.
    inside = "" if path.endswith("*") else "(?:/.*)?"
    return re.compile("".join(map(_expression, _TOKEN.findall(path))) + inside, re.DOTALL)


def _expression(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else ".*"
    if token in ("?", "+") or (token.startswith("[") and len(token) > 1):
        return token
    return re.escape(token[-1])
