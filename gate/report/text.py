"""The words and numbers that all reports share.

Where a function takes `quote`, it passes outside text through it, so that each report can escape in its own way.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from gate.history.model import PASS, Tally, graded
from gate.model.reason import PASSED, Finding, Reason, Verdict
from gate.model.run import Case, Outcome, Run
from gate.model.text import one_line, plural
from gate.report.result import Result, SuiteResult
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase
from gate.rules.evidence import Comparison
from gate.rules.threshold import Counts

Quote = Callable[[str], str]

DETAILS_HIDDEN = "Questions, answers and the platform's own messages are left out. `details: full` includes them."
_TAGS = {
    Classification.NEW: "new",
    Classification.NO_BASELINE: "no baseline",
    Classification.DOUBTED: "also failed in the base branch's latest run",
    Classification.FAILS_ON_BASE: "fails on the base too",
    Classification.BROKEN_ON_BASE: "already broken",
    Classification.FLAKY: "flaky",
}


def quotes(found: Finding, most: int = 20) -> list[str]:
    shown = [one_line(quote, 400) for quote in found.quotes[:most]]
    if len(found.quotes) > most:
        shown.append(f"and {len(found.quotes) - most} more")
    if found.said:
        shown.append(one_line(found.said, 400))
    return shown


def tags(judged: JudgedCase) -> list[str]:
    case = judged.case
    found = [_TAGS.get(judged.classification) if judged.classification else None]
    if judged.classification is Classification.FAILS_ON_BASE and not judged.on_base:
        found = ["the tested file is unchanged"]
    if judged.critical:
        found.append("critical")
    if judged.quarantined:
        found.append("quarantined")
    found.append(f"ungraded: {case.remark}" if case.outcome is Outcome.UNGRADED else case.remark)
    return [tag for tag in found if tag]


def evidence(judged: JudgedCase, comparison: Comparison, quote: Quote) -> str | None:
    """Such as "passed 29 of 30 times on main, 0 of 7 here"."""
    record = judged.record
    branch = quote(comparison.history_branch) if comparison.history_branch else "the base branch"
    if record and record.broken and judged.classification is not Classification.REGRESSED:
        since = f" since commit {quote(record.since[:7])}" if record.since else ""
        return f"failing on {branch}{since}"
    places = [
        (record.tally if record else Tally(), f"on {branch}"),
        (judged.base_tally, "with the live agent" if comparison.base_is_live else "with the base's file"),
    ]
    known = [(tally, place) for tally, place in places if tally.runs]
    if not known:
        return None
    (first, where), *rest = [*known, (judged.tally, "here")]
    opening = f"passed {first.passed} of {plural(first.runs, 'time')} {where}"
    return ", ".join([opening, *(f"{tally.passed} of {tally.runs} {place}" for tally, place in rest if tally.runs)])


def said(judged: JudgedCase) -> list[tuple[str, str]]:
    """What was said in a case, each part with its label. All of it is outside text."""
    details = (_first_with(Outcome.FAILED, (judged.case, *judged.repeats)) or judged.case).details
    if not details:
        return []
    before = base_answer(judged)
    answer = "Answer" if before is None else "Now"
    parts = {
        "Question": details.question,
        "Expected": details.expected,
        "Before": before,
        f"{answer} (cut by the platform)" if details.answer_truncated else answer: details.answer,
        "Reason": details.reason,
        "Omits": "; ".join(details.omissions) or None,
        "Differences": details.differences,
        "Sources": ", ".join(details.sources) or None,
        "Tools": ", ".join(details.tools) or None,
    }
    return [(label, text) for label, text in parts.items() if text is not None]


def base_answer(judged: JudgedCase) -> str | None:
    """An answer with which the case passed on the base."""
    passing = _first_with(Outcome.PASSED, judged.on_base)
    return passing.details.answer if passing and passing.details else None


def _first_with(outcome: Outcome, cases: Iterable[Case]) -> Case | None:
    return next((case for case in cases if case.outcome is outcome), None)


def names(texts: Sequence[str], quote: Quote, most: int = 10) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(quote(one_line(text, 80)) for text in texts[:most]) + more


def measures(judged: JudgedCase) -> list[tuple[str, str]]:
    case = judged.case
    parts = {
        "score": None if case.score is None else f"{case.score:g} of {case.top_score}",
        "scorer": case.scorer,
        "latency": case.latency_ms and seconds(case.latency_ms / 1000),
        "tokens": case.tokens and f"{case.tokens:,}",
    }
    return [(label, str(text)) for label, text in parts.items() if text]


def rate(passed: int, total: int) -> str:
    """Rounded down, so that a rate below the threshold never reads as meeting it."""
    whole, tenth = divmod(passed * 1000 // total, 10)
    return f"{whole}.{tenth}"


def figures(counts: Counts | None) -> dict[str, float | None]:
    """The counts under their public names, for programs to read."""
    if counts is None:
        return dict.fromkeys(("pass_rate", "passed", "failed", "ungraded", "total"))
    return {
        "pass_rate": float(rate(counts.passed, counts.total)) if counts.total else None,
        "passed": counts.passed,
        "failed": counts.failed,
        "ungraded": counts.ungraded,
        "total": counts.total,
    }


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 60 else f"{int(value // 60)} min {int(value % 60)} s"


ICONS = {Verdict.SKIPPED: "⏭️", Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.INCONCLUSIVE: "⚠️"}


def headline(result: Result) -> str:
    return f"{ICONS[result.verdict]} {one_line(result.title)}: {summary(result)}"


def summary(result: Result) -> str:
    if len(result.suites) == 1:
        return suite_summary(result.suites[0])
    verdicts = Counter(suite.judgement.verdict for suite in result.suites)
    parts = [f"{verdicts[Verdict.PASS]} of {len(result.suites)} suites passed"]
    others = {Verdict.FAIL: "failed", Verdict.INCONCLUSIVE: "inconclusive", Verdict.SKIPPED: "skipped"}
    return ", ".join(parts + [f"{verdicts[verdict]} {word}" for verdict, word in others.items() if verdicts[verdict]])


def suite_summary(result: SuiteResult) -> str:
    judgement, parts = result.judgement, []
    regressed = judgement.count(Classification.REGRESSED)
    if judgement.verdict is Verdict.INCONCLUSIVE:
        parts.append(f"inconclusive, {judgement.reason.title}")
    elif judgement.reason in (Reason.CRITICAL_FAILED, Reason.MANY_LOSSES, Reason.PATHS_UNCHANGED):
        parts.append(judgement.reason.title)
    if regressed:
        parts.append(plural(regressed, "regression"))
    if judgement.counts and judgement.counts.total:
        parts.append(f"{_tally(judgement.counts)}, needs {result.policy.min_pass_rate.normalize():f}%")
    return "; ".join(parts)


def _tally(counts: Counts) -> str:
    ungraded = f", {counts.ungraded} ungraded" if counts.ungraded else ""
    return f"{counts.passed} of {counts.total} passed ({rate(counts.passed, counts.total)}%){ungraded}"


def let_through(result: Result) -> str | None:
    if result.exit_code != PASSED or not result.verdict.is_red:
        return None
    return f"The verdict is {result.verdict}. The step is green only because of `fail-on: {result.fail_on}`."


def merge_advice(result: Result) -> str | None:
    if not result.in_change or result.verdict is Verdict.SKIPPED or let_through(result):
        return None
    return {Verdict.PASS: "OK to merge.", Verdict.FAIL: "Do not merge."}.get(result.verdict, "Do not merge yet.")


def status(result: Result) -> str:
    return f"{result.verdict}, let through by fail-on: {summary(result)}" if let_through(result) else summary(result)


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


_STEADY_RUNS = 5


def tested(result: SuiteResult, quote: Quote) -> str | None:
    run, comparison = result.run, result.comparison
    if not run or not run.cases:
        return None
    version = f" (agent version {quote(run.version)})" if run.version else ""
    files = " and ".join(map(quote, result.subject.files))
    if not files:
        return f"Tested the agent as it is deployed{version}, not a file of this commit."
    if not run.tested:
        return f"It is not proven that this commit's {files} is what ran{version}."
    if comparison.same_as_base:
        return f"Tested this commit's {files}{version}. It is the same as on the base."
    if comparison.runs_base:
        other = "the live agent" if comparison.base_is_live else "the base's file"
        return f"Tested this commit's {files}{version}, with {other} to compare."
    return f"Tested this commit's {files}{version}."


def warnings(result: SuiteResult, quote: Quote) -> Iterator[str]:
    """What the top of even a green report must say."""
    judgement, comparison, run = result.judgement, result.comparison, result.run
    if comparison.starts_history and judgement.counts:
        yield "Regressions were not checked: there is no history yet, and this run starts it."
    if comparison.borrows_history and comparison.history_branch:
        yield f"The base branch has no history, so that of {quote(comparison.history_branch)} was used."
    suspects = _named(result, *UNDER_SUSPICION, Classification.SUSPECT)
    if suspects and not judgement.verdict.is_red:
        yield f"⚠️ Still under suspicion, though not enough to block: {names(suspects, quote)}."
    if run and run.finished and run.missing:
        yield f"{plural(run.missing, 'result')} never arrived, counted as ungraded."
    yield from result.notes
    if toss := result.coin_toss:
        yield (
            f"The base branch itself missed `min-pass-rate` in {toss.misses} of its last {toss.runs} runs, so that "
            f"threshold is a coin toss. Set `min-pass-rate: {toss.safe_rate}%`, and let `max-regressions` guard "
            "single cases."
        )


def good_news(result: SuiteResult, quote: Quote) -> Iterator[str]:
    if fixed := _named(result, Classification.FIXED):
        yield f"✨ Fixed by this change: {names(fixed, quote)}."
    if passing := _named(result, Classification.PASSES_NOW):
        yield f"Failing on the base branch but passing here, in too few runs to be sure: {names(passing, quote)}."
    if steady := sorted(judged.case.name for judged in result.judgement.cases if _may_leave_quarantine(judged)):
        yield f"Passing steadily, so ready to leave `quarantine`: {names(steady, quote)}."


def _may_leave_quarantine(judged: JudgedCase) -> bool:
    steady = judged.record is not None and graded(judged.record.strip).endswith(PASS * _STEADY_RUNS)
    return judged.quarantined and judged.case.outcome is Outcome.PASSED and steady


def _named(result: SuiteResult, *classifications: Classification) -> list[str]:
    cases = result.judgement.cases
    return sorted(each.case.name for each in cases if each.classification in classifications and not each.quarantined)


def remedies(result: SuiteResult) -> list[str]:
    judgement = result.judgement
    found = [found.remedy for found in judgement.findings if judgement.verdict.is_red]
    return list(dict.fromkeys(found))


def movements(result: SuiteResult) -> list[tuple[str, Sequence[str]]]:
    """Named groups of cases that changed, against the history or else the agent's previous run."""
    groups: dict[str, Sequence[str]]
    if moved := result.difference:
        groups = {
            "Now failing": moved.now_failing,
            "Now passing": moved.now_passing,
            "New": moved.added,
            "Removed": moved.removed,
        }
    else:
        groups = {
            "New": _named(result, Classification.NEW),
            "Removed": result.judgement.removed,
        }
    return [(label, found) for label, found in groups.items() if found]


def spending(result: SuiteResult) -> str | None:
    if not result.reruns or not result.run:
        return None
    lengths = 1 + result.rerun_cases / max(result.run.total, 1)
    return f"{plural(1 + len(result.reruns), 'run')}, {lengths:.2f} suite-lengths in all"


def facts(result: SuiteResult, commit: str | None) -> list[tuple[str, str]]:
    """All of it is outside text."""
    run, comparison = result.run or Run(), result.comparison
    latencies = sorted(case.latency_ms / 1000 for case in run.cases if case.latency_ms)
    parts = {
        "Agent": result.run and " ".join(filter(None, [result.subject.platform, result.subject.agent_id, run.version])),
        "SHA-256 of what was tested": run.tested,
        "History": comparison.history_runs and plural(comparison.history_runs, "run"),
        "Spent": spending(result),
        "Model": run.model,
        "Tokens": run.tokens and f"{run.tokens:,}",
        "Latency": latencies and f"median {seconds(latencies[len(latencies) // 2])}, slowest {seconds(latencies[-1])}",
        "Duration": run.seconds and seconds(run.seconds),
        "Commit": commit and commit[:7],
        "Run": run.id,
    }
    return [(label, str(text)) for label, text in parts.items() if text]
