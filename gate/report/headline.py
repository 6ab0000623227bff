"""A result in one line."""

from collections import Counter

from gate.model.reason import Reason
from gate.model.text import one_line, plural
from gate.model.verdict import PASSED, Verdict
from gate.report.figures import rate
from gate.report.result import Result, SuiteResult
from gate.rules.classification import Classification
from gate.rules.judgement import Counts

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
