"""What a report says of one case: its heading, its evidence and what was said in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from gate.history.model import Tally
from gate.model.run import Case, Outcome
from gate.model.text import one_line, plural
from gate.report.result import SuiteResult
from gate.report.text import Quote, base_branch, base_revision, seconds
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase
from gate.rules.evidence import Comparison


class Group(Enum):
    """The headings under which cases are shown, in their order."""

    BROKEN = "Broken by this change"
    WORSE = "Worse than the base branch's record"
    FAILED = "Failed"
    SUSPECTED = "May be broken"
    UNGRADED = "Not graded"
    EXCUSED = "Not caused by this change"
    QUARANTINED = "Quarantined"

    @property
    def is_regression(self) -> bool:
        return self in (Group.BROKEN, Group.WORSE)

    @property
    def is_set_aside(self) -> bool:
        """Whether its cases are no concern of the author's, so that a line each is enough."""
        return self in (Group.EXCUSED, Group.QUARANTINED)


class _Shown(NamedTuple):
    group: Group
    icon: str
    tag: str | None = None


_SHOWN: dict[Classification | None, _Shown] = {
    Classification.REGRESSED: _Shown(Group.BROKEN, "❌"),
    Classification.UNCONFIRMED: _Shown(Group.SUSPECTED, "⚠️", "not confirmed"),
    Classification.UNPROVEN: _Shown(Group.SUSPECTED, "⚠️", "too few runs to be sure"),
    Classification.DOUBTED: _Shown(Group.SUSPECTED, "⚠️", "the base may fail it too"),
    Classification.SUSPECT: _Shown(Group.SUSPECTED, "⚠️", "too weak a record to call it a break"),
    Classification.NO_BASELINE: _Shown(Group.FAILED, "❌", "no baseline"),
    Classification.NOT_RERUN: _Shown(Group.FAILED, "❌", "not run again"),
    Classification.BROKEN_ON_BASE: _Shown(Group.EXCUSED, "🚧", "already broken"),
    Classification.FAILS_ON_BASE: _Shown(Group.EXCUSED, "🚧", "fails on the base too"),
    Classification.FLAKY: _Shown(Group.EXCUSED, "🎲", "flaky"),
}
_FAILED = _Shown(Group.FAILED, "❌")


@dataclass(frozen=True)
class Grouped:
    """A case that a report shows in full."""

    judged: JudgedCase
    group: Group
    icon: str


def entries(result: SuiteResult) -> list[Grouped]:
    """The worst first, whatever the platform's order."""
    groups = {group: place for place, group in enumerate(Group)}
    ranks = {classification: place for place, classification in enumerate([None, *Classification])}

    def badness(entry: Grouped) -> tuple[object, ...]:
        judged = entry.judged
        return groups[entry.group], not judged.critical, ranks[judged.classification], judged.case.name

    return sorted(filter(None, (_entry(judged, result) for judged in result.judgement.cases)), key=badness)


def _entry(judged: JudgedCase, result: SuiteResult) -> Grouped | None:
    outcome, shown = judged.case.outcome, _SHOWN.get(judged.classification)
    if judged.quarantined:
        return None if outcome is Outcome.PASSED else Grouped(judged, Group.QUARANTINED, "💤")
    if shown and shown.group is Group.BROKEN:
        return Grouped(judged, Group.BROKEN if result.judgement.of_commit else Group.WORSE, shown.icon)
    if outcome is Outcome.FAILED:
        # No excuse holds for a critical case.
        shown = shown if shown and not judged.critical else _FAILED
        return Grouped(judged, shown.group, shown.icon)
    if shown and (shown.group is Group.SUSPECTED or (outcome is Outcome.UNGRADED and shown.group is Group.EXCUSED)):
        return Grouped(judged, shown.group, shown.icon)
    return Grouped(judged, Group.UNGRADED, "❔") if outcome is Outcome.UNGRADED else None


def title(case: Case) -> str:
    """An id tells a reader nothing, so a case without a name gets its question beside it, where that may be shown."""
    question = case.details.question if case.details and case.unnamed else None
    return f"{case.name} ({one_line(question, 60)})" if question else case.name


def titles(cases: Iterable[JudgedCase]) -> list[str]:
    return sorted(title(judged.case) for judged in cases)


def tags(judged: JudgedCase) -> list[str]:
    case = judged.case
    found = [
        "new" if judged.added else None,
        _SHOWN.get(judged.classification, _FAILED).tag,
        "critical" if judged.critical else None,
        "quarantined" if judged.quarantined else None,
        ": ".join(filter(None, ["ungraded" if case.outcome is Outcome.UNGRADED else None, case.remark])),
    ]
    return [tag for tag in found if tag]


def evidence(judged: JudgedCase, comparison: Comparison, quote: Quote) -> str | None:
    """Such as "passed 29 of 30 times on main, 0 of 7 here"."""
    record, branch = judged.record, base_branch(comparison, quote)
    parts = []
    history = record.tally if record else Tally()
    if record and record.broken and judged.classification is not Classification.REGRESSED:
        parts.append(f"failing on {branch}" + (f" since commit {quote(record.since[:7])}" if record.since else ""))
        history = Tally()
    tallies = {f"on {branch}": history, f"with {base_revision(comparison)}": judged.base_tally}
    if history.runs or judged.on_base or judged.repeats:
        tallies["here"] = judged.tally
    elif judged.classification in UNDER_SUSPICION:
        parts.append("not run again")
    counted = [(place, tally) for place, tally in tallies.items() if tally.runs]
    for index, (place, tally) in enumerate(counted):
        times = f"{tally.passed} of {tally.runs}" if index else f"passed {tally.passed} of {plural(tally.runs, 'time')}"
        parts.append(f"{times} {place}")
    sides = {f"with {base_revision(comparison)}": judged.on_base, "here": (judged.case, *judged.repeats)}
    for place, results in sides.items():
        ungraded = sum(case.outcome is Outcome.UNGRADED for case in results)
        if ungraded and len(results) > 1:
            parts.append(f"no grade in {ungraded} of {len(results)} runs {place}")
    return ", ".join(parts) or None


BEFORE, NOW = "Before", "Now"


def said(judged: JudgedCase) -> dict[str, str]:
    """What was said in a case, each part under its label. All of it is outside text."""
    details = (_first_with(Outcome.FAILED, (judged.case, *judged.repeats)) or judged.case).details
    if not details:
        return {}
    before = base_answer(judged)
    answer = details.answer
    if answer is not None and details.answer_truncated:
        answer += " (cut by the platform)"
    parts = {
        "Question": details.question,
        "Expected": details.expected,
        BEFORE: before,
        "Answer" if before is None else NOW: answer,
        "Reason": details.reason,
        "Omits": "; ".join(details.omissions) or None,
        "Differences": details.differences,
        "Sources": ", ".join(details.sources) or None,
        "Tools": ", ".join(details.tools) or None,
    }
    return {label: text for label, text in parts.items() if text is not None}


def base_answer(judged: JudgedCase) -> str | None:
    """An answer with which the case passed on the base."""
    passing = _first_with(Outcome.PASSED, judged.on_base)
    return passing.details.answer if passing and passing.details else None


def _first_with(outcome: Outcome, cases: Sequence[Case]) -> Case | None:
    return next((case for case in cases if case.outcome is outcome), None)


def measures(case: Case) -> dict[str, str]:
    parts = {
        "score": None if case.score is None else f"{case.score:g} of {case.top_score}",
        "scorer": case.scorer,
        "latency": case.latency_ms and seconds(case.latency_ms / 1000),
        "tokens": case.tokens and f"{case.tokens:,}",
    }
    return {label: str(text) for label, text in parts.items() if text}
