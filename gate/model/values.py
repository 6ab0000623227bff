"""Reads values as people type them. Each ValueError gives the cause and the remedy."""

import difflib
import json
import re
from collections.abc import Callable, Iterable
from decimal import Decimal

ID = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}"
"""An id of this form is inert in a URL's path, in Markdown code and in a shell."""
MAX_LIST_ITEMS = 1000
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_TIME_PART = rf"{_NUMBER}\s*(hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)"
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def nearest(typed: str, words: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(typed.lower()[:100], list(words), 1, cutoff)), None)


def hint(typed: str, words: Iterable[str]) -> str:
    words = list(words)
    near = nearest(typed, words)
    return f"Did you mean {near!r}?" if near else f"Use one of: {', '.join(words)}."


def word(*words: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"{text!r} is not known. {hint(text, words)}")
        return text.lower()

    return read


def boolean(text: str) -> bool:
    synonyms = {"yes": "true", "on": "true", "no": "false", "off": "false"}
    return word("true", "false")(synonyms.get(text.lower(), text)) == "true"


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not lowest <= int(text) <= highest:
            raise ValueError(f"{text!r} is not valid. Use a whole number from {lowest} to {highest}.")
        return int(text)

    return read


def percent(text: str, highest: int = 100) -> Decimal:
    match = re.fullmatch(rf"{_NUMBER}\s*(%?)", text)
    if not match or Decimal(match[1]) > highest:
        raise ValueError(f"{text!r} is not a percentage. Use a number from 0 to {highest}, such as 90 or 92.5.")
    value = Decimal(match[1])
    if 0 < value <= 1 and not match[2]:
        raise ValueError(f"{text!r} is ambiguous. Write {(value * 100).normalize():f}% or {value}%, with the sign.")
    return value


def increase(text: str) -> Decimal:
    return percent(text.removeprefix("+"), highest=10_000)


def git_ref(text: str) -> str:
    if text.startswith("-") or not re.fullmatch(r"[\w./@{}~^+#-]{1,200}", text):
        raise ValueError(f"{text!r} is not a git ref. Name a branch, a tag or a commit, such as origin/main.")
    return text


def branch_name(text: str) -> str:
    name = text.removeprefix("refs/heads/")
    part = r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"
    if len(name) > 100 or not re.fullmatch(rf"{part}(?:/{part})*", name) or name.endswith(".lock"):
        raise ValueError(f"{text!r} is not a branch's name. Use letters, digits, '-' and '/', as in eval-history.")
    return name


def duration(text: str) -> float:
    spelt = text.lower()
    if re.fullmatch(_NUMBER, spelt):
        spelt += "s"
    parts = re.findall(_TIME_PART, spelt) if re.fullmatch(rf"(?:{_TIME_PART}\s*)+", spelt) else []
    units = [unit[0] for _, unit in parts]
    seconds = sum(float(number) * _SECONDS_IN[unit[0]] for number, unit in parts)
    if len(set(units)) < len(units) or not 0 < seconds <= 24 * 3600:
        raise ValueError(f"{text!r} is not valid. Use a time above 0 and up to 24h, such as 90s, 15m or 1h30m.")
    return seconds


def identifier(text: str) -> str:
    if not re.fullmatch(ID, text):
        raise ValueError(f"{text!r} is not an id. Copy the id alone: letters, digits, '-', '_' and '.'.")
    return text


def short_text(text: str) -> str:
    if len(text) > 200 or "\n" in text:
        raise ValueError("use one line of at most 200 characters.")
    return text


def shell_line(text: str) -> str:
    """A CRLF would end up in the last word of each line."""
    return text.replace("\r\n", "\n")


def lines(text: str) -> tuple[str, ...]:
    items = tuple(dict.fromkeys(list_items(text)))
    if len(items) > MAX_LIST_ITEMS or any(len(item) > 500 for item in items):
        raise ValueError(f"use at most {MAX_LIST_ITEMS} items, one a line, of up to 500 characters each.")
    return items


def secret(text: str) -> str:
    text = re.sub(r"(?i)^bearer\s+", "", text)
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("it holds a space, a line break or a character outside ASCII. Store the key alone.")
    return text


_AS_JSON = 'Write one item a line, or JSON such as ["a", "[b]"].'
# A name such as "[billing] refund" starts with a bracket too, but with no quote after it.
_OPENS_JSON = re.compile(r"""\[\s*(["']|\]?$)""")
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_DASH = re.compile(r"-(\s+|$)")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\["\\])*"|'(?:[^']|'')*')(?:\s+#.*)?""")
_COMMENT = re.compile(r"(^|\s)#\s.*")
UNTYPABLE = re.compile(r"[\0\ud800-\udfff]")


def list_items(text: str) -> list[str]:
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
    if not all(isinstance(item, str) and not UNTYPABLE.search(item) for item in found):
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
