"""Grades a case by `pass-when`. A scorer gives only a number, so the user says which numbers pass."""

import itertools
import json
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gate.model import values
from gate.model.run import Case, Details, Outcome
from gate.platforms.hosted.http import seconds_between, without_stack
from gate.platforms.hosted.mastra.server import Result, Score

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
    r"(?P<quote>['\"`]?)(?P<scorer>[^\s'\"`<>=≥≤][^'\"`<>=≥≤]*?)(?P=quote)\s*(?::\s*)?"
    rf"(?P<sign>{'|'.join([*_SPELLINGS, *_COMPARISONS])})\s*"
    r"(?P<bound>[-+]?(?:[0-9]{1,9}(?:\.[0-9]{1,12})?|\.[0-9]{1,12}))\s*(?P<percent>%?)"
)
# Only after a number, since a scorer's id may be "Tone and style".
_SEPARATOR = re.compile(r"(?<=[0-9%])\s*(?:[,;]|&&|\s(?i:and)\s)")
_WRONG_TOOL_CALLS = {
    "TOOL_MOCK_MISMATCH": "it called a tool with other arguments than its mock's",
    "TOOL_MOCK_EXHAUSTED": "it called a tool more often than its mocks allow",
    "TOOL_MOCK_NOT_DECLARED": "it called a tool that has no mock",
}
_THREW = "the agent threw an error"
_SETUP_ERROR = "EXPERIMENT_"
"""How the code of an error begins if the item never reached the agent."""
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


def read_rules(text: str) -> tuple[Rule, ...]:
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
    candidates = (low - 1, low, (low + high) / 2, high, high + 1)
    return not any(one.holds(score) and other.holds(score) for score in candidates)


def graded(case: Case, rules: Sequence[Rule], result: Result, scores: Collection[Score]) -> Case:
    """The dataset's case, with what a run made of it."""
    # Mastra stores no score that came with an error, so a single case's reply is read the same way.
    by_scorer = {each.scorer_id: each.score for each in scores if each.score is not None and each.error is None}
    abstained = {each.scorer_id for each in scores if each.not_scorable and each.error is None}
    applying = [rule for rule in rules if rule.scorer not in abstained]
    broken = [rule for rule in applying if rule.scorer in by_scorer and not rule.holds(by_scorer[rule.scorer])]
    # Scorers also run on the empty output of an agent that threw, so an error comes first.
    if result.error:
        outcome, remark = _outcome_of_error(result.error.code or "")
    else:
        outcome, remark = _outcome(applying, by_scorer, broken)
    scorers = scorers_of(broken or rules)
    seconds = seconds_between(result.started_at, result.completed_at)
    return replace(
        case,
        outcome=outcome,
        remark=remark,
        scorer=", ".join(scorers),
        latency_ms=None if seconds is None else seconds * 1000,
        tokens=result.tokens,
        details=_details(result, [each for each in scores if each.scorer_id in scorers]),
        agent_error=remark == _THREW,
    )


def _outcome_of_error(code: str) -> tuple[Outcome, str | None]:
    if code in _WRONG_TOOL_CALLS:
        return Outcome.FAILED, _WRONG_TOOL_CALLS[code]
    return Outcome.UNGRADED, "Mastra could not set the case up" if code.startswith(_SETUP_ERROR) else _THREW


def _outcome(rules: Sequence[Rule], scores: Mapping[str, float], broken: list[Rule]) -> tuple[Outcome, str | None]:
    if broken:
        misses = (f"{rule.scorer} is {number(scores[rule.scorer])}, needs {rule.demand}" for rule in broken)
        return Outcome.FAILED, "; ".join(misses)
    if not rules:
        return Outcome.UNGRADED, "every scorer abstained"
    # A scorer that throws leaves no trace but the lack of its score.
    if silent := [scorer for scorer in scorers_of(rules) if scorer not in scores]:
        return Outcome.UNGRADED, f"no score from {', '.join(silent)}"
    return Outcome.PASSED, None


def tokens_of(cases: Iterable[Case]) -> int | None:
    return sum(case.tokens or 0 for case in cases) or None


def _details(result: Result, scores: list[Score]) -> Details:
    if result.error:
        reason = without_stack(result.error.message or "")
    else:
        reason = "\n".join(f"{each.scorer_id}: {without_stack(each.reason)}" for each in scores if each.reason)
    return Details(
        question=_text(result.input),
        expected=_text(result.ground_truth),
        answer=_text(result.output) if result.target_type == "workflow" else result.answer,
        reason=reason or None,
        tools=tuple(call.name for call in result.tool_calls or () if call.name),
    )


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
