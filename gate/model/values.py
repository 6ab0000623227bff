"""Reads single values as people type them. Each ValueError gives the cause and the remedy."""

import difflib
import re
from collections.abc import Callable, Iterable
from decimal import Decimal

from gate.model import lists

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


def percent(text: str) -> Decimal:
    match = re.fullmatch(rf"{_NUMBER}\s*(%?)", text)
    if not match or Decimal(match[1]) > 100:
        raise ValueError(f"{text!r} is not a percentage. Use a number from 0 to 100, such as 90 or 92.5.")
    value = Decimal(match[1])
    if 0 < value <= 1 and not match[2]:
        raise ValueError(f"{text!r} is ambiguous. Write {(value * 100).normalize():f}% or {value}%, with the sign.")
    return value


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


def lines(text: str) -> tuple[str, ...]:
    items = tuple(dict.fromkeys(lists.items(text)))
    if len(items) > MAX_LIST_ITEMS or any(len(item) > 500 for item in items):
        raise ValueError(f"use at most {MAX_LIST_ITEMS} items, one a line, of up to 500 characters each.")
    return items


def secret(text: str) -> str:
    text = re.sub(r"(?i)^bearer\s+", "", text)
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("it holds a space, a line break or a character outside ASCII. Store the key alone.")
    return text
