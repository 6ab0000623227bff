"""The report in a terminal or a job's log."""

from collections.abc import Iterator

from gate.model.finding import Finding
from gate.model.text import one_line
from gate.model.verdict import Verdict
from gate.report import wording
from gate.report.result import Result, SuiteResult

_MOST_CASES = 20


def render(result: Result) -> Iterator[str]:
    yield ""
    yield wording.headline(result)
    yield from filter(None, [wording.let_through(result)])
    for suite in result.worst_first:
        if len(result.suites) > 1:
            yield ""
            yield f"{wording.ICONS[suite.judgement.verdict]} {one_line(suite.name)}: {wording.suite_summary(suite)}"
        yield from _suite(suite, result.details_hidden)


def cause(found: Finding) -> Iterator[str]:
    yield found.cause
    yield from (f"  - {quote}" for quote in wording.quotes(found, 100))


def _suite(suite: SuiteResult, details_hidden: bool) -> Iterator[str]:
    for found in suite.judgement.findings:
        yield from cause(found)
    yield from wording.notes(suite)
    wrong, red = wording.wrong_cases(suite), suite.judgement.verdict is not Verdict.PASS
    for judged in wrong[:_MOST_CASES]:
        title = f"  {wording.CASE_ICONS[judged.case.outcome]} {one_line(judged.case.name, 200)}"
        yield " · ".join(filter(None, [title, *wording.tags(judged), wording.strip(judged)]))
        yield from (f"     {label}: {one_line(text, 300)}" for label, text in wording.said(judged) if red)
    if len(wrong) > _MOST_CASES:
        yield f"  and {len(wrong) - _MOST_CASES} more. `json-report` has all."
    if wrong and red and details_hidden:
        yield wording.DETAILS_HIDDEN
    since = " since the previous run" if suite.difference else ""
    groups = [(label + since, names) for label, names in wording.movements(suite)]
    for label, names in [*groups, ("Ready to leave quarantine", wording.releasable(suite))]:
        if names:
            yield f"{label} ({len(names)}): {one_line(', '.join(names[:50]), 300)}"
    yield from (f"What to do: {remedy}" for remedy in wording.remedies(suite))
    if suite.run and suite.run.url:
        yield f"Run: {suite.run.url}"
