"""Sorts the cases that need a word into the groups that a reader acts on, worst first."""

from dataclasses import dataclass
from enum import Enum

from gate.model.case import Outcome
from gate.model.reason import Reason
from gate.report.result import SuiteResult
from gate.rules.classification import UNDER_SUSPICION, Classification
from gate.rules.judgement import JudgedCase


class Group(Enum):
    BROKEN = ("❌", "Broken by this change")
    FAILED = ("❌", "Failed")
    SUSPECTED = ("⚠️", "May be broken")
    UNGRADED = ("❔", "Not graded")
    EXCUSED = ("", "Not caused by this change")

    def __init__(self, icon: str, title: str) -> None:
        self.icon, self.title = icon, title


_EXCUSES = {Classification.BROKEN_ON_BASE: "🚧", Classification.FAILS_ON_BASE: "🚧", Classification.FLAKY: "🎲"}
_QUARANTINED = "💤"


@dataclass(frozen=True)
class Grouped:
    group: Group
    judged: JudgedCase

    @property
    def icon(self) -> str:
        if self.judged.quarantined:
            return _QUARANTINED
        return self.group.icon or _EXCUSES[self.judged.classification or Classification.FLAKY]


def grouped_cases(result: SuiteResult) -> list[Grouped]:
    """The order does not depend on the platform's."""
    on_rate = any(found.reason is Reason.BELOW_THRESHOLD for found in result.judgement.findings)
    found = [Grouped(group, judged) for judged in result.judgement.cases if (group := _group(judged, on_rate))]
    groups = {group: place for place, group in enumerate(Group)}
    ranks = {classification: place for place, classification in enumerate([None, *Classification])}

    def badness(grouped: Grouped) -> tuple[object, ...]:
        judged = grouped.judged
        rank = ranks[judged.classification]
        return groups[grouped.group], judged.quarantined, not judged.critical, rank, judged.case.name

    return sorted(found, key=badness)


def _group(judged: JudgedCase, on_rate: bool) -> Group | None:
    """`on_rate` says that the threshold failed, so that no suspicion was followed up."""
    outcome, classification = judged.case.outcome, judged.classification
    if judged.quarantined:
        return None if outcome is Outcome.PASSED else Group.EXCUSED
    if classification is Classification.REGRESSED:
        return Group.BROKEN
    if outcome is Outcome.FAILED and (judged.critical or (on_rate and classification not in _EXCUSES)):
        return Group.FAILED
    if classification in (*UNDER_SUSPICION, Classification.SUSPECT):
        return Group.SUSPECTED
    if outcome is Outcome.FAILED:
        return Group.EXCUSED if classification in _EXCUSES else Group.FAILED
    return Group.UNGRADED if outcome is Outcome.UNGRADED else None
