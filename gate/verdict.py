"""Judges a run. Pure: no I/O, no clock, and exact arithmetic."""

import fnmatch
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gate import changes, history
from gate.changes import Change
from gate.history import Past
from gate.reasons import Finding, Reason, Verdict, finding
from gate.run import Case, Outcome, Run
from gate.settings.model import Suite
from gate.text import one_line


@dataclass(frozen=True, slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    ungraded: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.ungraded

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.passed + other.passed, self.failed + other.failed, self.ungraded + other.ungraded)


@dataclass(frozen=True, slots=True)
class Judged:
    case: Case
    critical: bool = False
    quarantined: bool = False
    change: Change | None = None
    before: str = ""
    """The case's marks in the history."""
    extra: str = ""
    """Its marks in the confirming runs."""


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    """What stands in the way of a pass, the deciding one first."""
    counts: Counts | None = None
    cases: tuple[Judged, ...] = ()
    removed: tuple[str, ...] = ()
    regressions: int | None = None
    """None where there was no history to compare with."""
    rerun: tuple[str, ...] = ()
    """Keys of the cases that another run should confirm. Empty when no more money is to be spent."""

    @property
    def reason(self) -> Reason:
        return self.findings[0].reason if self.findings else Reason.THRESHOLD_MET

    @property
    def verdict(self) -> Verdict:
        return self.reason.verdict


def judge(
    run: Run | None, suite: Suite, past: Past | None = None, extras: Sequence[Run] = (), trouble: Iterable[Finding] = ()
) -> Judgement:
    """`extras` are confirming runs: they bear on regressions only. `trouble` is what went wrong around the runs."""
    findings = list(dict.fromkeys([run.problem, *trouble] if run and run.problem else trouble))
    if run is None or (findings and not run.total and not run.cases):
        return Judgement(tuple(findings))
    keys = history.keys_of(run.cases) if past else []
    cases = _mark(run, suite)
    if past:
        cases = _compare(cases, keys, past, extras)
    tally = Counter(judged.case.outcome for judged in cases if not judged.quarantined)
    counts = Counts(tally[Outcome.PASSED], tally[Outcome.FAILED], tally[Outcome.UNGRADED] + run.missing)
    rules = [*_critical_rule(run, cases, suite), *_threshold_rule(counts, suite)]
    # Whatever cut the run short already explains its gaps.
    whole = run.finished and not run.problem
    findings += [found for found in rules if whole or found.reason.verdict is Verdict.FAIL]
    if not run.finished and not findings:
        findings.append(finding(Reason.TIMEOUT))
    judgement = Judgement(tuple(findings), counts, cases)
    if past:
        judgement = _regression_rule(judgement, run, _absent(past, keys), suite, len(extras))
    return replace(judgement, findings=tuple(sorted(judgement.findings, key=_rank)))


def _rank(found: Finding) -> int:
    # A run on other instructions says nothing about ours, not even that they fail.
    if found.reason is Reason.INSTRUCTIONS_DIFFER:
        return 0
    return 1 if found.reason.verdict is Verdict.FAIL else 2


def _glob(patterns: Sequence[str]) -> re.Pattern[str]:
    """Only `*` and `?` are wild: brackets are common in names, as in "[billing] refund"."""
    return re.compile("|".join(fnmatch.translate(_fold(pattern).replace("[", "[[]")) for pattern in patterns))


def _names(cases: Iterable[Case]) -> set[str]:
    return {_fold(name) for case in cases for name in (case.name, case.key)}


def _matcher(patterns: Sequence[str]) -> Callable[[Case], bool]:
    glob = _glob(patterns)
    return lambda case: bool(patterns) and any(map(glob.match, _names([case])))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name).casefold())


def _mark(run: Run, suite: Suite) -> tuple[Judged, ...]:
    is_critical, is_quarantined = _matcher(suite.critical), _matcher(suite.quarantine)
    return tuple(
        Judged(case, critical := is_critical(case), not critical and is_quarantined(case)) for case in run.cases
    )


def _compare(cases: Sequence[Judged], keys: Sequence[str], past: Past, extras: Sequence[Run]) -> tuple[Judged, ...]:
    trusted = [run for run in extras if not run.problem or run.problem.reason is not Reason.INCONSISTENT_REPLY]
    reruns = [history.marks_of(run) for run in trusted]
    compared = []
    for judged, key in zip(cases, keys, strict=True):
        before, mark = past.cases.get(key, ""), history.MARKS[judged.case.outcome]
        extra = "" if mark == history.PASS else "".join(marks.get(key, "") for marks in reruns)
        change = changes.classify(before, mark, extra)
        compared.append(Judged(judged.case, judged.critical, judged.quarantined, change, before, extra))
    return tuple(compared)


def _absent(past: Past, keys: Sequence[str]) -> dict[str, str]:
    present = set(keys)
    return {key: strip for key, strip in past.cases.items() if key not in present}


def _threshold_rule(counts: Counts, suite: Suite) -> Iterator[Finding]:
    needed = math.ceil(Fraction(suite.min_pass_rate) * counts.total / 100)
    if not counts.total:
        yield finding(Reason.EMPTY_SUITE)
    elif counts.passed + counts.ungraded < needed:
        cause = f"{needed} of {counts.total} cases must pass, and {counts.failed} failed."
        yield finding(Reason.BELOW_THRESHOLD, cause=cause)
    elif counts.passed < needed:
        cause = f"{needed} of {counts.total} cases must pass. {counts.passed} did, and {counts.ungraded} had no grade."
        yield finding(Reason.UNGRADED, cause=cause)


def _critical_rule(run: Run, cases: Sequence[Judged], suite: Suite) -> Iterator[Finding]:
    critical = [judged.case for judged in cases if judged.critical]
    if failed := [case.name for case in critical if case.outcome is Outcome.FAILED]:
        yield finding(Reason.CRITICAL_FAILED, *failed)
    ungraded = [case.name for case in critical if case.outcome is Outcome.UNGRADED]
    if ungraded or (suite.critical and run.missing):
        yield finding(Reason.CRITICAL_UNGRADED, *ungraded)
    names = _names(critical)
    unmatched = [
        each for each in suite.critical if _fold(each) not in names and not any(map(_glob([each]).match, names))
    ]
    if unmatched and run.cases and not run.missing:
        yield finding(Reason.CRITICAL_UNMATCHED, *unmatched)


def _regression_rule(judgement: Judgement, run: Run, absent: dict[str, str], suite: Suite, spent: int) -> Judgement:
    gated = [judged for judged in judgement.cases if not judged.quarantined]
    suspects = [judged for judged in gated if judged.change is Change.REGRESSED]
    gone = (history.name_in(key) for key, strip in absent.items() if strip[-1] != history.ABSENT)
    judgement = replace(judgement, regressions=len(suspects), removed=() if run.missing else tuple(gone))
    allowed = suite.max_regressions
    if allowed is None:
        return judgement
    all_spent = spent >= suite.confirm_runs
    confirmed = [judged for judged in suspects if all_spent and (not spent or history.FAIL in judged.extra)]
    if len(confirmed) > allowed:
        cause = f"{len(confirmed)} of the base branch's steady cases broke, and `max-regressions` is {allowed}."
        return replace(judgement, findings=(*judgement.findings, finding(Reason.REGRESSIONS, cause=cause)))
    ungraded = [each for each in gated if each.case.outcome is Outcome.UNGRADED and history.PASS not in each.extra]
    unseen = sum(changes.is_steady(each.before) for each in ungraded)
    unseen += min(run.missing, sum(map(changes.is_steady, absent.values())))
    if judgement.findings or len(suspects) + unseen <= allowed:
        return judgement
    cause = (
        f"Of the cases that pass steadily on the base branch, {len(suspects)} failed without confirmation "
        f"and {unseen} had no grade. That could be more than the {allowed} allowed."
    )
    may_spend = len(suspects) > allowed and not all_spent and not suite.run_id
    rerun = tuple(judged.case.key for judged in suspects) if may_spend else ()
    return replace(judgement, findings=(finding(Reason.REGRESSIONS_UNKNOWN, cause=cause),), rerun=rerun)
