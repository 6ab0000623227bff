"""Makes outside text safe to write: no secrets, no control characters, and no markup that acts."""

import base64
import dataclasses
import operator
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import quote

# Controls, bidirectional overrides, lone surrogates and the two code points that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# cmark-gfm does not treat a span of over 80 backticks as code.
_LONG_TICKS = re.compile(r"`{20,}")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    return shorten(" ".join(printable(text).split()), limit)


def shorten(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def log_line(text: str) -> str:
    """A line that no runner reads as a command: `::` counts after any indent, and `##[` anywhere."""
    line = re.sub(r"##(?=\w*\[)", "## ", printable(text).replace("\n", " "))
    return line.replace("::", "> ::", 1) if line.lstrip().startswith("::") else line


def code(text: str, limit: int = 200) -> str:
    """A Markdown code span. Escapes would not do: GitHub finds mentions and references after parsing."""
    body, ticks = _delimit(one_line(text, limit) or "(empty)", 1)
    pad = " " if "`" in body else ""
    return f"{ticks}{pad}{body}{pad}{ticks}"


def cell(markdown: str) -> str:
    return markdown.replace("|", "\\|")


def block(text: str, limit: int | None = None, language: str = "text") -> str:
    body, fence = _delimit(shorten(printable(text), limit), 3)
    return f"{fence}{language}\n{body}\n{fence}"


def _delimit(text: str, shortest: int) -> tuple[str, str]:
    body = _LONG_TICKS.sub("`" * 20, text)
    longest = max(map(len, re.findall(r"`+", body)), default=0)
    return body, "`" * max(shortest, longest + 1)


def percent(value: Decimal) -> str:
    return f"{value.normalize():f}%"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


T = TypeVar("T")

_NO_TEXT = frozenset({type(None), bool, int, float})
"""Most fields of a case are of these kinds, so they are tried first."""


class Redactor:
    """Removes secrets. It runs before any shortening or escaping, which would hide a secret from it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms: set[str] = set()
        for secret in filter(None, (printable(secret).strip() for secret in secrets)):
            raw = secret.encode()
            forms |= {secret, quote(raw, safe=""), base64.b64encode(raw).decode().rstrip("=")}
            # The random part of "12|abc..." or "sk_abc..." is a secret without its prefix too.
            forms.update(re.findall(r"[A-Za-z0-9]{20,}", secret))
        self._forms = sorted((form for form in forms if len(form) >= 4), key=len, reverse=True)

    def text(self, text: str) -> str:
        text = printable(text)
        for form in self._forms:
            text = text.replace(form, "***")
        return text

    def record(self, value: T) -> T:
        """A copy of nested dataclasses, tuples and dicts with every string redacted."""
        # A case is reached through its run and through its judgement, and is copied once.
        copies: dict[int, Any] = {}

        def copy(item: Any) -> Any:
            kind = type(item)
            if kind in _NO_TEXT:
                return item
            if kind is str:
                return self.text(item)
            if kind is tuple:
                return tuple(map(copy, item))
            if kind is dict:
                return {copy(key): copy(entry) for key, entry in item.items()}
            if not dataclasses.is_dataclass(kind):
                return item
            if id(item) not in copies:
                values = [getattr(item, name) for name in kind.__dataclass_fields__]
                copied = [value if type(value) in _NO_TEXT else copy(value) for value in values]
                # Few records hold a secret, and building a frozen one anew is slow.
                copies[id(item)] = item if all(map(operator.is_, copied, values)) else kind(*copied)
            return copies[id(item)]

        result: T = copy(value)
        return result


def casefolded(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name).casefold())
