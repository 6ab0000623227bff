"""The report in a terminal or a job's log, in the order of the Markdown one."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gate.model.reason import Finding
from gate.model.text import one_line
from gate.report import cases, suite
from gate.report.cases import Grouped
from gate.report.result import Result, SuiteResult
from gate.report.text import DETAILS_HIDDEN, ICONS, headline, let_through, merge_advice, names, quotes, suite_summary

_MOST_CASES = 20


def render(result: Result) -> Iterator[str]:
    yield ""
    yield headline(result)
    yield from filter(None, [merge_advice(result), let_through(result)])
    for checked in result.worst_first:
        if len(result.suites) > 1:
            yield ""
            yield f"{ICONS[checked.judgement.verdict]} {one_line(checked.name)}: {suite_summary(checked)}"
        yield from _top(checked)
        yield from _body(checked, result.details_hidden)
        yield from _rest(checked)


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


def _top(result: SuiteResult) -> Iterator[str]:
    yield from filter(None, [suite.tested(result, one_line)])
    for found in result.judgement.findings:
        yield from cause(found)
    yield from (f"  - {line}" for line in suite.skip(result, one_line))
    yield from filter(None, [suite.usage(result)])
    yield from suite.warnings(result, one_line)
    yield from (f"What to do: {remedy}" for remedy in suite.remedies(result))
    if line := suite.quarantine_line(result):
        yield suite.PASTE_QUARANTINE
        yield f"  {line}"


def _body(result: SuiteResult, details_hidden: bool) -> Iterator[str]:
    entries = cases.entries(result)
    shown = entries[:_MOST_CASES]
    yield from _cases(result, [entry for entry in shown if not entry.group.is_set_aside])
    if changes := list(suite.changes(result, one_line)):
        yield f"{suite.SUITE_CHANGED}:"
        yield from (f"  - {line}" for line in changes)
    yield from _cases(result, [entry for entry in shown if entry.group.is_set_aside])
    if len(entries) > len(shown):
        yield f"  and {len(entries) - len(shown)} more. `json-report` has all."
    if result.said_hidden or (entries and details_hidden):
        yield DETAILS_HIDDEN


def _cases(result: SuiteResult, entries: Sequence[Grouped]) -> Iterator[str]:
    """A terminal has no folds. A red report leaves out the answers of the cases that are set aside."""
    for group, members in groupby(entries, lambda entry: entry.group):
        yield f"{group.value}:"
        for entry in members:
            judged = entry.judged
            title = f"  {entry.icon} {one_line(cases.title(judged.case), 200)}"
            evidence = cases.evidence(judged, result.comparison, one_line)
            yield " · ".join(filter(None, [title, *cases.tags(judged), evidence]))
            if not (group.is_set_aside and result.judgement.verdict.is_red):
                yield from (f"     {label}: {one_line(text, 300)}" for label, text in cases.said(judged).items())


def _rest(result: SuiteResult) -> Iterator[str]:
    yield from suite.good_news(result, one_line)
    for label, moved in suite.since_previous_run(result).items():
        yield f"{label} since the previous run: {names(moved, one_line)}"
    if spent := suite.spending(result):
        yield f"Spent: {spent}"
    if result.run and result.run.url:
        yield f"Run: {result.run.url}"
