"""A platform's answer that it will not do what was asked."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ErrorReply:
    """A 4xx reply in JSON."""

    status: int
    body: Any
    starting: bool

    @property
    def message(self) -> str:
        return " ".join(_messages(self.body))


def _messages(body: Any, depth: int = 4) -> list[str]:
    """The human-readable parts of an error. Whole bodies are never shown: they can echo prompts."""
    if isinstance(body, str):
        return [body]
    if isinstance(body, dict):
        body = [body.get(key) for key in ("message", "msg", "detail", "error", "issues", "reason")]
    if isinstance(body, list) and depth:
        return [text for part in body[:10] for text in _messages(part, depth - 1) if text]
    return []
