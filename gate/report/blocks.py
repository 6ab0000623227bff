"""Pieces of Markdown, and their size."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote


def link(text: str, url: str) -> str:
    return f"[{text}](<{quote(url, safe=':/?=&%[]')}>)"


def fold(summary: str, parts: Sequence[str]) -> list[str]:
    """`summary` is live HTML, so it takes our own words only."""
    return [join([f"<details><summary>{summary}</summary>", *parts, "</details>"])] if parts else []


def join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def size(parts: Iterable[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)
