"""The phrases that all reports share. They are plain text: each report escapes them in its own way."""

from collections.abc import Iterator

from gate.model.case import Outcome
from gate.model.finding import Finding
from gate.model.reason import Reason
from gate.model.text import one_line, plural
from gate.model.verdict import PASSED, Verdict
from gate.report.result import Result, SuiteResult
from gate.rules import classification
from gate.rules.classification import Classification
from gate.rules.judgement import Counts, JudgedCase
from gate.rules.marks import ABSENT, FAIL, MARKS, PASS, UNGRADED

ICONS = {Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.INCONCLUSIVE: "⚠️"}
CASE_ICONS = {Outcome.FAILED: "❌", Outcome.UNGRADED: "❔"}
DETAILS_HIDDEN = "Questions, answers and reasons are left out; `details: full` includes them."
_SQUARES = str.maketrans({PASS: "🟩", FAIL: "🟥", UNGRADED: "🟨", ABSENT: "⬜"})
_BARS = "▁▂▃▄▅▆▇█"
_STEADY_RUNS = 5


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


def tally(counts: Counts) -> str:
    ungraded = f", {counts.ungraded} ungraded" if counts.ungraded else ""
    return f"{counts.passed} of {counts.total} passed ({rate(counts.passed, counts.total)}%){ungraded}"


def suite_summary(result: SuiteResult) -> str:
    judgement, parts = result.judgement, []
    if judgement.verdict is Verdict.INCONCLUSIVE:
        parts.append(f"inconclusive, {judgement.reason.title}")
    elif judgement.reason is Reason.REGRESSIONS:
        parts.append(plural(judgement.regressions or 0, "regression"))
    elif judgement.reason is Reason.CRITICAL_FAILED:
        parts.append(judgement.reason.title)
    if judgement.counts and judgement.counts.total:
        parts.append(f"{tally(judgement.counts)}, needs {result.policy.min_pass_rate.normalize():f}%")
    if judgement.regressions and judgement.reason is not Reason.REGRESSIONS:
        parts.append(plural(judgement.regressions, "suspected regression"))
    if result.unchecked:
        parts.append(f"regressions not checked ({result.unchecked})")
    return "; ".join(parts)


def summary(result: Result) -> str:
    if len(result.suites) == 1:
        return suite_summary(result.suites[0])
    verdicts = [suite.judgement.verdict for suite in result.suites]
    parts = [f"{verdicts.count(Verdict.PASS)} of {len(verdicts)} suites passed"]
    for verdict, word in ((Verdict.FAIL, "failed"), (Verdict.INCONCLUSIVE, "inconclusive")):
        if verdict in verdicts:
            parts.append(f"{verdicts.count(verdict)} {word}")
    unchecked = sum(bool(suite.unchecked) for suite in result.suites)
    return ", ".join(parts) + (f"; regressions not checked in {unchecked}" if unchecked else "")


def headline(result: Result) -> str:
    return f"{ICONS[result.verdict]} {one_line(result.title)}: {summary(result)}"


def let_through(result: Result) -> str | None:
    if result.exit_code != PASSED or result.verdict is Verdict.PASS:
        return None
    return f"The verdict is {result.verdict}. The step is green only because of `fail-on: {result.fail_on}`."


def status(result: Result) -> str:
    return f"{result.verdict}, let through by fail-on: {summary(result)}" if let_through(result) else summary(result)


def quotes(found: Finding, most: int = 20) -> list[str]:
    shown = [one_line(quote, 400) for quote in found.quotes[:most]]
    if len(found.quotes) > most:
        shown.append(f"and {len(found.quotes) - most} more")
    if found.said:
        shown.append(one_line(found.said, 400))
    return shown


def annotation(result: Result) -> str:
    worst = result.worst_first[0]
    lines = [headline(result), let_through(result)]
    for found in worst.judgement.findings[:1]:
        lines += [found.cause, *quotes(found, 10), found.remedy, *worst.notes]
    return "\n".join(filter(None, lines))


def remedies(result: SuiteResult) -> list[str]:
    return list(dict.fromkeys(found.remedy for found in result.judgement.findings))


def wrong_cases(result: SuiteResult) -> list[JudgedCase]:
    """The cases that did not pass, worst first. The order does not depend on the platform's."""

    def badness(judged: JudgedCase) -> tuple[object, ...]:
        case, change = judged.case, judged.change
        order = [*Classification].index(change) if change else 1
        failed = case.outcome is Outcome.FAILED
        regressed = change is Classification.REGRESSED
        return judged.quarantined, not regressed, not judged.critical, not failed, order, case.score or 0, case.name

    return sorted((each for each in result.judgement.cases if each.case.outcome is not Outcome.PASSED), key=badness)


def tags(judged: JudgedCase) -> list[str]:
    case = judged.case
    remark = f"ungraded: {case.remark}" if case.outcome is Outcome.UNGRADED else case.remark
    role = "critical" if judged.critical else "quarantined" if judged.quarantined else None
    return [tag for tag in (judged.change, role, remark) if tag]


def strip(judged: JudgedCase) -> str:
    """The case's recent outcomes on the base branch, then its outcomes in this step."""
    now = MARKS[judged.case.outcome] + judged.extra
    return f"{judged.before[-classification.WINDOW :]} → {now}".translate(_SQUARES) if judged.before else ""


def said(judged: JudgedCase) -> list[tuple[str, str]]:
    """What was said in a case, each part with its label. All of it is outside text."""
    details = judged.case.details
    if not details:
        return []
    parts = {
        "Question": details.question,
        "Expected": details.expected,
        "Answer (cut by the platform)" if details.answer_truncated else "Answer": details.answer,
        "Reason": details.reason,
        "Omits": "; ".join(details.omissions) or None,
        "Differences": details.differences,
    }
    return [(label, text) for label, text in parts.items() if text is not None]


def measures(judged: JudgedCase) -> list[tuple[str, str]]:
    case, details = judged.case, judged.case.details
    parts = {
        "score": None if case.score is None else f"{case.score:g} of {case.top_score}",
        "scorer": case.scorer,
        "sources": details and ", ".join(details.sources),
        "tools": details and ", ".join(details.tools),
        "latency": case.latency_ms and seconds(case.latency_ms / 1000),
        "tokens": case.tokens and f"{case.tokens:,}",
    }
    return [(label, str(text)) for label, text in parts.items() if text]


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 60 else f"{int(value // 60)} min {int(value % 60)} s"


def notes(result: SuiteResult) -> Iterator[str]:
    """Remarks in our own words."""
    run = result.run
    if run and run.finished and run.missing:
        yield f"{plural(run.missing, 'result')} never arrived, counted as ungraded."
    yield from result.notes
    if result.extra_runs:
        yield f"{plural(1 + len(result.extra_runs), 'run')} spent: {len(result.extra_runs)} to confirm regressions."
    if quarantined := sum(judged.quarantined for judged in result.judgement.cases):
        yield f"{plural(quarantined, 'quarantined case')} left out of the verdict."


def releasable(result: SuiteResult) -> list[str]:
    """Quarantined cases that now pass steadily."""
    return sorted(
        judged.case.name
        for judged in result.judgement.cases
        if judged.quarantined
        and judged.case.outcome is Outcome.PASSED
        and classification.graded(judged.before).endswith(PASS * _STEADY_RUNS)
    )


def movements(result: SuiteResult) -> list[tuple[str, list[str]]]:
    """Named groups of cases that changed, against the history or else the agent's previous run."""
    if moved := result.difference:
        groups = {
            "Now failing": list(moved.now_failing),
            "Now passing": list(moved.now_passing),
            "New": list(moved.added),
            "Removed": list(moved.removed),
        }
    else:
        passing = [judged for judged in result.judgement.cases if judged.case.outcome is Outcome.PASSED]
        classes = {
            "Fixed": Classification.FIXED,
            "Flaky, passed this time": Classification.FLAKY,
            "New": Classification.NEW,
        }
        groups = {
            label: sorted(judged.case.name for judged in passing if judged.change is change)
            for label, change in classes.items()
        }
        groups["Removed"] = list(result.judgement.removed)
    return [(label, names) for label, names in groups.items() if names]


def trend(result: SuiteResult) -> str | None:
    """The share of all cases that passed, quarantined ones too, since the history does not know which those were."""
    past = [counts for counts in result.trend if counts[1]]
    cases = result.judgement.cases
    if not past or not cases or not result.run or not result.run.finished:
        return None
    now = (sum(judged.case.outcome is Outcome.PASSED for judged in cases), len(cases) + result.run.missing)
    shares = [passed / total for passed, total in [*past, now]]
    floor = min(*shares, 0.8)
    bars = "".join(_BARS[round((share - floor) / (1 - floor) * (len(_BARS) - 1))] for share in shares)
    return f"{bars[:-1]} {rate(*past[-1])}% on the base branch → {bars[-1]} {rate(*now)}% now"


def facts(result: SuiteResult, commit: str | None) -> list[tuple[str, str]]:
    run = result.run
    if not run:
        return [("Commit", commit[:7])] if commit else []
    latencies = sorted(case.latency_ms / 1000 for case in run.cases if case.latency_ms)
    parts = {
        "Agent": " ".join(filter(None, [result.subject.platform, result.subject.agent_id, result.subject.version])),
        "Model": run.model,
        "Tokens": run.tokens and f"{run.tokens:,}",
        "Latency": latencies and f"median {seconds(latencies[len(latencies) // 2])}, slowest {seconds(latencies[-1])}",
        "Duration": run.seconds and seconds(run.seconds),
        "Commit": commit and commit[:7],
        "Run": run.id,
        "Confirming runs": ", ".join(filter(None, result.extra_runs)),
    }
    return [(label, str(text)) for label, text in parts.items() if text]
