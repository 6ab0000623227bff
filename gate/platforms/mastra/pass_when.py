"""`pass-when`. A scorer gives only a number, with no range or direction, so the user says which numbers pass."""

import itertools
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gate.model import values

EXAMPLE = "Write one rule a line, such as accuracy >= 0.8 or toxicity <= 0.1."

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_SPELLINGS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<=", "==": "="}
_RULE = re.compile(
    rf"(?P<quote>['\"`]?)(?P<scorer>{values.ID})(?P=quote)\s*:?\s*"
    rf"(?P<sign>{'|'.join([*_SPELLINGS, *_COMPARISONS])})\s*"
    r"(?P<bound>[-+]?(?:[0-9]{1,9}(?:\.[0-9]{1,12})?|\.[0-9]{1,12}))\s*(?P<percent>%?)"
)
_SEPARATOR = re.compile(r"[,;]|&&|\s(?i:and)\s")
_DECIMALS = 12
"""A score is rounded to these, because a scorer's 0.1 + 0.7 arrives as 0.7999999999999999."""


@dataclass(frozen=True)
class Rule:
    scorer: str
    sign: str
    bound: float

    def holds(self, score: float) -> bool:
        return _COMPARISONS[self.sign](round(score, _DECIMALS), self.bound)

    @property
    def demand(self) -> str:
        return f"{self.sign} {number(self.bound)}"

    def __str__(self) -> str:
        return f"{self.scorer} {self.demand}"


def number(value: float) -> str:
    return f"{round(value, _DECIMALS):.15g}"


def scorers_of(rules: Sequence[Rule]) -> list[str]:
    return list(dict.fromkeys(rule.scorer for rule in rules))


def read(text: str) -> tuple[Rule, ...]:
    """Raises a ValueError with the cause and the remedy."""
    typed = [part for line in values.lines(text) for part in _parts(line)]
    if text.strip() and not typed:
        raise ValueError(f"it holds no rule. {EXAMPLE}")
    rules = tuple(dict.fromkeys(map(_rule, typed)))
    for one, other in itertools.combinations(rules, 2):
        if one.scorer == other.scorer and _exclude_each_other(one, other):
            raise ValueError(f"no score meets both {one} and {other}. Correct one of them.")
    return rules


def _parts(line: str) -> list[str]:
    """In a workflow's block of text, a YAML comment arrives as part of the value."""
    line = line.partition("#")[0]
    if re.search(r"[0-9],[0-9]+(?![\w.-])", line):
        raise ValueError(f"{line!r} has a comma in a number. Write it with a point, as in 0.8.")
    return [part.strip() for part in _SEPARATOR.split(line) if part.strip()]


def _rule(text: str) -> Rule:
    match = _RULE.fullmatch(text) or _RULE.fullmatch(text.strip("'\"`"))
    if not match:
        raise ValueError(f"{text!r} is not a rule. {EXAMPLE}")
    if match["percent"]:
        raise ValueError(f"{text!r} has a percentage, but scores have no fixed range. Use the scorer's own number.")
    return Rule(match["scorer"], _SPELLINGS.get(match["sign"], match["sign"]), float(match["bound"]))


def _exclude_each_other(one: Rule, other: Rule) -> bool:
    low, high = sorted((one.bound, other.bound))
    trials = (low - 1, low, (low + high) / 2, high, high + 1)
    return not any(one.holds(score) and other.holds(score) for score in trials)
