"""Matches cases by name or glob, in any letter case."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gate.model.case import Case
from gate.model.text import one_line


class Matcher:
    """Remembers its answers, so that each poll pays only for the names that are new in it."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = {pattern: casefolded(pattern) for pattern in patterns}
        self._literals = {folded for folded in self._patterns.values() if not {"*", "?"} & set(folded)}
        globs = [_expression(folded) for folded in self._patterns.values() if folded not in self._literals]
        self._globs = re.compile("|".join(globs)) if globs else None
        self._answers: dict[str, bool] = {}

    def matches(self, case: Case) -> bool:
        return bool(self._patterns) and (self._matches(case.name) or self._matches(case.key))

    def unmatched(self, cases: Iterable[Case]) -> list[str]:
        """The patterns that match none of the cases."""
        names = {casefolded(name) for case in cases for name in (case.name, case.key)}
        left = {pattern: folded for pattern, folded in self._patterns.items() if folded not in names}
        return [
            pattern for pattern, folded in left.items() if not any(map(re.compile(_expression(folded)).match, names))
        ]

    def _matches(self, name: str) -> bool:
        if name not in self._answers:
            folded = casefolded(name)
            self._answers[name] = folded in self._literals or bool(self._globs and self._globs.match(folded))
        return self._answers[name]


@lru_cache(128)
def matcher(patterns: tuple[str, ...]) -> Matcher:
    return Matcher(patterns)


def casefolded(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name).casefold())


def _expression(glob: str) -> str:
    """Only `*` and `?` are wild: brackets are common in names, as in "[billing] refund"."""
    return fnmatch.translate(glob.replace("[", "[[]"))
