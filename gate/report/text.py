"""The words and numbers that all reports share: the headline, the advice, and how figures and names are written.

Where a function in this package takes `quote`, it passes outside text through it, so that each report can escape it in
its own way.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from gate.model.reason import PASSED, Finding, Reason, Verdict
from gate.model.text import one_line, percent, plural
from gate.report.result import Result, SuiteResult
from gate.rules.classify import Classification
from gate.rules.evidence import Comparison
from gate.rules.threshold import Counts

Quote = Callable[[str], str]

ICONS = {Verdict.SKIPPED: "⏭️", Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.INCONCLUSIVE: "⚠️"}
DETAILS_HIDDEN = "Questions, answers and the platform's own messages are left out. `details: full` includes them."
_SHOWN_BY_THE_FIGURES = (Reason.THRESHOLD_MET, Reason.BELOW_THRESHOLD, Reason.REGRESSIONS)
"""The headline needs no words for these reasons."""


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
    if judgement.verdict is Verdict.INCONCLUSIVE:
        parts.append(f"inconclusive, {judgement.reason.title}")
    elif judgement.reason not in _SHOWN_BY_THE_FIGURES:
        parts.append(judgement.reason.title)
    if regressed := judgement.count(Classification.REGRESSED):
        parts.append(plural(regressed, "regression"))
    if tally := _tally(result):
        parts.append(f"{tally}, needs {percent(result.policy.min_pass_rate)}")
    if quarantined := sum(each.quarantined for each in judgement.cases):
        parts.append(f"{quarantined} quarantined")
    return "; ".join(parts)


def _tally(result: SuiteResult) -> str | None:
    """Of the results that the threshold judged."""
    judgement, pool = result.judgement, result.judgement.pool
    counts = pool.counts if pool else judgement.counts
    if not counts or not counts.total:
        return None
    runs = f" in {pool.runs} runs" if pool and pool.runs > 1 else ""
    ungraded = f", {counts.ungraded} ungraded" if counts.ungraded else ""
    return f"{counts.passed} of {counts.total} passed{runs} ({rate(counts.passed, counts.total)}%){ungraded}"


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


def quotes(found: Finding, most: int = 20) -> list[str]:
    shown = [one_line(quote, 400) for quote in found.quotes[:most]]
    if len(found.quotes) > most:
        shown.append(f"and {len(found.quotes) - most} more")
    if found.said:
        shown.append(one_line(found.said, 400))
    return shown


def base_branch(comparison: Comparison, quote: Quote) -> str:
    """The branch whose history was read."""
    return quote(comparison.history_branch) if comparison.history_branch else "the base branch"


def base_revision(comparison: Comparison) -> str:
    """What a run of the base runs."""
    if comparison.base_is_live:
        return "the live agent"
    return "the base commit" if comparison.base and comparison.base.commit else "the base's file"


def names(texts: Sequence[str], quote: Quote, most: int = 10) -> str:
    return listed([quote(one_line(text, 80)) for text in texts[:most]], len(texts))


def listed(shown: Sequence[str], total: int) -> str:
    separator = "; " if any("," in each for each in shown) else ", "
    return separator.join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")


def rate(passed: int, total: int) -> str:
    """Rounded down, so that a rate below the threshold never reads as meeting it."""
    whole, tenth = divmod(passed * 1000 // total, 10)
    return f"{whole}.{tenth}"


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 60 else f"{int(value // 60)} min {int(value % 60)} s"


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
