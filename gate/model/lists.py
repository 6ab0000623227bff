"""Splits a list as people type it: one item a line, with YAML's dashes, or as JSON."""

import json
import re

_AS_JSON = 'Write one item a line, or JSON such as ["a", "[b]"].'
# A name such as "[billing] refund" starts with a bracket too, but with no quote after it.
_OPENS_JSON = re.compile(r"""\[\s*(["']|\]?$)""")
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_DASH = re.compile(r"-(\s+|$)")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\["\\])*"|'(?:[^']|'')*')(?:\s+#.*)?""")
_COMMENT = re.compile(r"(^|\s)#\s.*")
_BROKEN = re.compile(r"[\0\ud800-\udfff]")


def items(text: str) -> list[str]:
    """Raises a ValueError for what could be meant in two ways."""
    text = text.strip()
    lines = _lines(text)
    if _BRACKETED.fullmatch(text) or (_OPENS_JSON.match(text) and _is_json(text)):
        found = _from_json(text)
    elif any(map(_DASH.match, lines)):
        found = [_after_dash(line) for line in lines if not line.startswith("#")]
    else:
        found = [item for line in lines for item in _in_line(line)]
    return [line for item in found for line in _lines(item)]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _from_json(text: str) -> list[str]:
    if not _is_json(text):
        raise ValueError(f"it looks like a list in brackets, but is not valid JSON. {_AS_JSON}")
    found: list[str] = json.loads(text, parse_int=str, parse_float=str)
    if not all(isinstance(item, str) and not _BROKEN.search(item) for item in found):
        raise ValueError(f"each item must be plain text. {_AS_JSON}")
    return found


def _in_line(line: str) -> list[str]:
    """A flag that is repeated gives several lines, and each may be a list."""
    if _OPENS_JSON.match(line):
        return _from_json(line)
    return [_unquoted(line)]


def _after_dash(line: str) -> str:
    dash = _DASH.match(line)
    if not dash:
        raise ValueError("only some of its lines start with a dash. Give one to every line, or to none.")
    item = line[dash.end() :]
    if _QUOTED.fullmatch(item):
        return _unquoted(item)
    return _COMMENT.sub("", item)


def _unquoted(item: str) -> str:
    quoted = _QUOTED.fullmatch(item)
    if not quoted:
        return item
    inner = quoted[1][1:-1]
    if item.startswith("'"):
        return inner.replace("''", "'")
    return re.sub(r"\\(.)", r"\1", inner)
