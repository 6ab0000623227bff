"""Markdown in which outside text reads as text, and cannot act.

GitHub and Gitea find mentions, references and links after parsing, where no escape helps. So each word that is not
certain to be inert goes in a code span, and all other words are left as they are.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from urllib.parse import quote

from gate.model.text import code, one_line, shorten

_MAY_ACT = re.compile(
    r"""
    [@\#$<>\[\]{}\\`|~^\uff20\uff03]          # Mentions, references, math, HTML, links and other markup.
    | &.*;                               # An entity.
    | www |   \.[^\W\d]{2} | //          # A host's name, or an address.
    | :(?!\d\d(?!\w))[\w+-]              # A scheme or an emoji, but not a time of day.
    | !\w                                # Gitea's reference to a pull request.
    | [^\W\d]-\d                         # GH-12, or a ticket in an outside tracker.
    | (?<![0-9a-z])[0-9a-f]{7,}(?![0-9a-z])  # A commit.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EMPHASIS = re.compile(r"[*_]")
_NOT_A_LETTER = re.compile(r"\W+")
_LEAST_LIKENESS = 0.5
"""Two answers with less in common differ everywhere, and marking that would help nobody."""
_WORDS_BEFORE_A_DIFFERENCE = 8


def prose(text: str, limit: int = 200) -> str:
    """For use inside a line. At its start, a dash or a number could open a list."""
    line = one_line(text, limit) or "(empty)"
    # JSON is code throughout, and would read as a row of spans.
    return code(line, limit) if line.startswith(('{"', "[{", '["')) else _words(line.split())


def contrasted(before: str, now: str, limit: int) -> tuple[str, str]:
    """Two texts as prose, with the words that differ in bold. Long ones are cut so that the first difference shows."""
    old, new = one_line(before), one_line(now)
    pairs = zip(old.split(), new.split(), strict=False)
    shared = [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    skipped = " ".join(shared[:-_WORDS_BEFORE_A_DIFFERENCE])
    if old != new and max(len(old), len(new)) > limit and len(skipped) > limit // 4:
        old, new = (f"…{text.removeprefix(skipped)}" for text in (old, new))
    # Twice as much is compared as is shown, so that no word seems to differ only because its twin was cut off.
    old_words, new_words = ([_bare(word) for word in text[: 2 * limit].split()] for text in (old, new))
    matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
    if matcher.ratio() < _LEAST_LIKENESS:
        return prose(old, limit), prose(new, limit)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    removed = {index for _, start, end, _, _ in edits for index in range(start, end)}
    added = {index for _, _, _, start, end in edits for index in range(start, end)}
    return _with_bold(shorten(old, limit), removed), _with_bold(shorten(new, limit), added)


def _bare(word: str) -> str:
    """Case and punctuation alone make no difference worth marking."""
    return _NOT_A_LETTER.sub(" ", word).strip().casefold()


def _with_bold(text: str, bold: Collection[int]) -> str:
    parts = []
    for is_bold, group in groupby(enumerate((text or "(empty)").split()), lambda pair: pair[0] in bold):
        words = _words([word for _, word in group])
        parts.append(f"**{words}**" if is_bold else words)
    return " ".join(parts)


def _words(words: Sequence[str]) -> str:
    parts = []
    for may_act, group in groupby(words, lambda word: bool(_MAY_ACT.search(word))):
        text = " ".join(group)
        parts.append(code(text, len(text)) if may_act else _EMPHASIS.sub(r"\\\g<0>", text))
    return " ".join(parts)


def link(text: str, url: str) -> str:
    return f"[{text}](<{quote(url, safe=':/?=&%[]')}>)"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def fold(summary: str, parts: Sequence[str]) -> list[str]:
    """`summary` is live HTML, so it takes our own words only."""
    return [join([f"<details><summary>{summary}</summary>", *parts, "</details>"])] if any(parts) else []


def join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def size(parts: Iterable[str]) -> int:
    """In bytes, once they are joined."""
    return sum(len(part.encode()) + 2 for part in parts)
