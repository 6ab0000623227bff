"""Keeps keys and tokens out of everything that is written."""

import base64
import dataclasses
import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from gate.model.text import printable

T = TypeVar("T")

_NO_TEXT = frozenset({type(None), bool, int, float})
"""Most fields of a case are of these kinds, so they are tried first."""


class Censor:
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
        """A copy of nested dataclasses, tuples and dicts with every string censored."""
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
                copies[id(item)] = kind(*[copy(getattr(item, name)) for name in kind.__dataclass_fields__])
            return copies[id(item)]

        result: T = copy(value)
        return result
