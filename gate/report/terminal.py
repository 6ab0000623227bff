"""The report in a terminal or a job's log, in the order of the Markdown one."""

from collections.abc import Iterator
from itertools import groupby

from gate.model.reason import Finding
from gate.model.text import one_line
from gate.report import text
from gate.report.result import Result, SuiteResult
from gate.report.text import (
    DETAILS_HIDDEN,
    ICONS,
    Group,
    evidence,
    grouped_cases,
    headline,
    let_through,
    merge_advice,
    names,
    quotes,
    said,
    suite_summary,
    tags,
)

_MOST_CASES = 20


def render(result: Result) -> Iterator[str]:
    yield ""
    yield headline(result)
    yield from filter(None, [merge_advice(result), let_through(result)])
    for suite in result.worst_first:
        if len(result.suites) > 1:
            yield ""
            yield f"{ICONS[suite.judgement.verdict]} {one_line(suite.name)}: {suite_summary(suite)}"
        yield from _top(suite)
        yield from _cases(suite, result.details_hidden)
        yield from _rest(suite)


def annotation(result: Result) -> str:
    worst = result.worst_first[0]
    lines = [headline(result), let_through(result)]
    if result.verdict.is_red:
        found = worst.judgement.findings[0]
        lines += [found.cause, *quotes(found, 10), found.remedy, *worst.notes]
    return "\n".join(filter(None, lines))


def cause(found: Finding) -> Iterator[str]:
    yield found.cause
    yield from (f"  - {quote}" for quote in quotes(found, 100))


def _top(suite: SuiteResult) -> Iterator[str]:
    yield from filter(None, [text.tested(suite, one_line)])
    for found in suite.judgement.findings:
        yield from cause(found)
    yield from text.warnings(suite, one_line)
    yield from (f"What to do: {remedy}" for remedy in text.remedies(suite))


def _cases(suite: SuiteResult, details_hidden: bool) -> Iterator[str]:
    cases, red = grouped_cases(suite), suite.judgement.verdict.is_red
    for group, members in groupby(cases[:_MOST_CASES], lambda grouped: grouped.group):
        yield f"{group.title}:"
        for grouped in members:
            judged = grouped.judged
            title = f"  {grouped.icon} {one_line(judged.case.name, 200)}"
            yield " · ".join(filter(None, [title, *tags(judged), evidence(judged, suite.comparison, one_line)]))
            if red and group is not Group.EXCUSED:
                yield from (f"     {label}: {one_line(text, 300)}" for label, text in said(judged))
    if len(cases) > _MOST_CASES:
        yield f"  and {len(cases) - _MOST_CASES} more. `json-report` has all."
    if suite.said_hidden or (red and cases and details_hidden):
        yield DETAILS_HIDDEN


def _rest(suite: SuiteResult) -> Iterator[str]:
    yield from text.good_news(suite, one_line)
    since = " since the previous run" if suite.difference else ""
    yield from (f"{label}{since}: {names(moved, one_line)}" for label, moved in text.movements(suite))
    if spent := text.spending(suite):
        yield f"Spent: {spent}"
    if suite.run and suite.run.url:
        yield f"Run: {suite.run.url}"
