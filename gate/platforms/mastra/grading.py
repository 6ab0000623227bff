"""Makes a case of an item's result and its scores."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gate.model.run import Case, Details, Outcome
from gate.platforms.mastra.pass_when import Rule, number, scorers_of
from gate.platforms.mastra.replies import Result, Score
from gate.platforms.wire import seconds_between, without_stack


@dataclass(frozen=True)
class Grader:
    rules: Sequence[Rule]
    names: Mapping[str, str]
    lasting_keys: Mapping[str, str]

    def case(self, result: Result, scores: Collection[Score]) -> Case:
        # Mastra stores no score that came with an error, so a single case's reply is read the same way.
        values = {each.scorer_id: each.score for each in scores if each.score is not None and each.error is None}
        broken = [rule for rule in self.rules if rule.scorer in values and not rule.holds(values[rule.scorer])]
        outcome, remark = self._outcome(result, values, broken)
        scorers = scorers_of(broken or self.rules)
        seconds = seconds_between(result.started_at, result.completed_at)
        return Case(
            key=result.item_id,
            name=self._name(result.item_id),
            outcome=outcome,
            remark=remark,
            scorer=", ".join(scorers),
            latency_ms=None if seconds is None else seconds * 1000,
            tokens=result.tokens,
            details=_details(result, [each for each in scores if each.scorer_id in scorers]),
            lasting_key=self.lasting_keys.get(result.item_id),
        )

    def unanswered(self, key: str) -> Case:
        remark = "its request got no clear answer, and was not repeated"
        return Case(key, self._name(key), Outcome.UNGRADED, remark, lasting_key=self.lasting_keys.get(key))

    def _name(self, key: str) -> str:
        return self.names.get(key, key)

    def _outcome(self, result: Result, values: Mapping[str, float], broken: list[Rule]) -> tuple[Outcome, str | None]:
        # Scorers also run on the empty output of an agent that threw.
        if result.error:
            return Outcome.UNGRADED, "the agent threw an error"
        # A scorer that throws leaves no trace but the lack of its score.
        if silent := [scorer for scorer in scorers_of(self.rules) if scorer not in values]:
            return Outcome.UNGRADED, f"no score from {', '.join(silent)}"
        if broken:
            misses = (f"{rule.scorer} is {number(values[rule.scorer])}, needs {rule.demand}" for rule in broken)
            return Outcome.FAILED, "; ".join(misses)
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
        answer=result.answer,
        reason=reason or None,
        tools=tuple(call.name for call in result.tool_calls or () if call.name),
    )


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
