"""The job summary and the pull request's comment."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from urllib.parse import quote

from gate.model.reason import Finding
from gate.model.run import Outcome
from gate.model.text import block, cell, code, label, one_line, plural
from gate.report import text
from gate.report.result import Result, SuiteResult
from gate.report.text import (
    DETAILS_HIDDEN,
    ICONS,
    Group,
    Grouped,
    evidence,
    grouped_cases,
    let_through,
    merge_advice,
    names,
    quotes,
    said,
    suite_summary,
    summary,
    tags,
)

COMMENT_BYTES = 65_000
"""GitHub's limit is 65,535 on its strictest reading. The rest is for the comment's marker."""
_RED_WEIGHT = 8
"""A red suite gets this many times the room of a green one."""
_SMALLEST_SHARE = 4000


def render(result: Result, limit: int) -> str:
    """At most `limit` bytes. It shrinks by whole cases, and says how many it left out."""
    title = f"### {ICONS[result.verdict]} {label(result.title)}: {summary(result)}"
    advice = merge_advice(result)
    tested = {text.tested(suite, code) for suite in result.suites} - {None}
    shared = tested.pop() if len(tested) == 1 else None
    lead = [part for part in (advice and f"**{advice}**", let_through(result), shared) if part]
    if len(result.suites) == 1:
        return join([title, *Section(result.suites[0], result, lead).fit(limit - size([title]))]) + "\n"
    red = [suite for suite in result.worst_first if suite.judgement.verdict.is_red]
    head = [title, " ".join(lead), _table(red or result.worst_first)]
    return join([*head, *_sections(result, limit - size(head) - FRAME_BYTES, tested_said=bool(shared))]) + "\n"


def _table(suites: Iterable[SuiteResult]) -> str:
    rows = (
        f"| {ICONS[each.judgement.verdict]}\N{NO-BREAK SPACE}{cell(label(each.name, 60))} | {suite_summary(each)} |"
        for each in suites
    )
    return "\n".join(["| Suite | Result |", "|---|---|", *rows])


def _sections(result: Result, room: int, *, tested_said: bool) -> list[str]:
    suites = result.worst_first
    weights = [_RED_WEIGHT if suite.judgement.verdict.is_red else 1 for suite in suites]
    shown: list[str] = []
    quiet: list[str] = []
    omitted: list[Section] = []
    for index, suite in enumerate(suites):
        title = f"---\n\n### {ICONS[suite.judgement.verdict]} {label(suite.name)}: {suite_summary(suite)}"
        tested = None if tested_said else text.tested(suite, code)
        section = Section(suite, result, [tested] if tested else [])
        share = min(room, max(room * weights[index] // sum(weights[index:]), _SMALLEST_SHARE))
        if parts := section.fit(share - size([title])):
            (quiet if section.quiet else shown).extend([title, *parts])
            room -= size([title, *parts])
        else:
            omitted.append(section)
    parts = [*shown, *fold("Suites that passed or were skipped", quiet)]
    if omitted:
        cases = plural(sum(len(section.cases) for section in omitted), "case")
        parts.append(f"Left out for size: {plural(len(omitted), 'suite')}, with {cases} that did not pass.")
    return parts


FRAME_BYTES = 900
"""Kept for the folds, the groups' titles, and the line that counts what was left out."""


class Section:
    def __init__(self, suite: SuiteResult, result: Result, lead: Sequence[str]) -> None:
        """`lead` opens the first paragraph."""
        self._suite, self._result, self._lead = suite, result, lead
        self.cases = grouped_cases(suite)
        self._warnings = list(text.warnings(suite, label))
        tolerated = any(grouped.group is Group.BROKEN for grouped in self.cases)
        self._folded = not suite.judgement.verdict.is_red and not tolerated
        self.quiet = self._folded and not self._warnings

    def fit(self, room: int) -> list[str]:
        """Empty if not even the frame fits."""
        suite = self._suite
        top, news, facts = self._top(), list(text.good_news(suite, code)), self._facts()
        room -= size([*top, *news, *facts]) + FRAME_BYTES
        if room < 0:
            return []
        movements = _movements(suite)
        if size(movements) > room // 2:
            movements = []
        room -= size(movements)
        cases = case_parts(suite, self.cases, room, folded=self._folded)
        passing = _passing(suite)
        if size([*cases, *passing]) > room:
            passing = []
        if self._folded:
            return [*top, *news, *fold("Details", [*cases, *movements, *passing, *facts])]
        return [*top, *cases, *news, *fold("Passing cases and run facts", [*movements, *passing, *facts])]

    def _top(self) -> list[str]:
        suite = self._suite
        parts = [" ".join(self._lead), *map(_finding, suite.judgement.findings), " ".join(self._warnings)]
        if remedies := text.remedies(suite):
            parts.append(" ".join(["**What to do:**", *remedies, self._links()]).rstrip())
        return [part for part in parts if part]

    def _facts(self) -> list[str]:
        suite, result = self._suite, self._result
        parts = ["\n".join(f"- {name}: {code(text)}" for name, text in text.facts(suite, result.commit))]
        if not suite.judgement.verdict.is_red:
            parts.append(self._links())
        if suite.said_hidden or (result.details_hidden and self.cases):
            parts.append(DETAILS_HIDDEN)
        return [part for part in parts if part]

    def _links(self) -> str:
        run = self._suite.run
        urls = {"Open the run": run.url if run else None, "Job log": self._result.job_url}
        return " · ".join(link(text, url) for text, url in urls.items() if url)


def _finding(found: Finding) -> str:
    return join([found.cause, "\n".join(f"- {code(quote, 400)}" for quote in quotes(found))])


def _passing(suite: SuiteResult) -> list[str]:
    passing = sorted(each.case.name for each in suite.judgement.cases if each.case.outcome is Outcome.PASSED)
    return [f"**Passed ({len(passing)}):** {names(passing, code, 200)}"] if passing else []


def _movements(suite: SuiteResult) -> list[str]:
    lines = "\n".join(f"- {name}: {names(moved, code)}" for name, moved in text.movements(suite))
    if moved := suite.difference:
        previous = link("previous run", moved.url) if moved.url else "previous run"
        lead = f"Since the agent's {previous} ({moved.passed} of {moved.total} passed; it may be anyone's)"
        return [f"{lead}:\n{lines}" if lines else f"{lead}, nothing changed."]
    return [lines] if lines else []


_OPEN_CASES = 3
_OPEN_EXCUSES = 5
_CASES_WITH_FULL_TEXT = 10
"""After these, room for one more case is worth more than the rest of a long answer."""
_EXCERPT = 240
_FULL_TEXT = 10_000


def case_parts(result: SuiteResult, cases: Sequence[Grouped], room: int, *, folded: bool) -> list[str]:
    """As many whole cases as fit in `room` bytes. With `folded`, the caller folds them all."""
    blamed = [grouped for grouped in cases if grouped.group is not Group.EXCUSED]
    excused = cases[len(blamed) :]
    overview = [] if folded else _overview(result, excused)
    fitted = _fit(result, cases, room - size(overview))
    left_out = []
    if len(fitted) < len(cases):
        count = plural(len(cases) - len(fitted), "case")
        left_out.append(f"Left out for size: {count} that did not pass. `json-report` has all.")
    if folded:
        return [*_titled(fitted), *left_out]
    shown = min(len(blamed), _OPEN_CASES)
    more, answers = fitted[shown : len(blamed)], fitted[len(blamed) :]
    return [
        *_titled(fitted[:shown]),
        *fold(f"{len(more)} more that did not pass", _titled(more)),
        *overview,
        *fold(
            "Their answers", [text for grouped, text in answers if said(grouped.judged) or len(excused) > _OPEN_EXCUSES]
        ),
        *left_out,
    ]


def _overview(result: SuiteResult, excused: Sequence[Grouped]) -> list[str]:
    if not excused:
        return []
    lines = [f"- {_heading(result, grouped)}" for grouped in excused[:_OPEN_EXCUSES]]
    if len(excused) > _OPEN_EXCUSES:
        lines.append(f"- and {len(excused) - _OPEN_EXCUSES} more")
    return [f"#### {Group.EXCUSED.title}", "\n".join(lines)]


def _titled(fitted: Sequence[tuple[Grouped, str]]) -> list[str]:
    parts = []
    for group, entries in groupby(fitted, lambda entry: entry[0].group):
        parts += [f"#### {group.title}", *(text for _, text in entries)]
    return parts


def _fit(result: SuiteResult, cases: Iterable[Grouped], room: int) -> list[tuple[Grouped, str]]:
    fitted: list[tuple[Grouped, str]] = []
    for grouped in cases:
        text = _case(result, grouped, full=len(fitted) < _CASES_WITH_FULL_TEXT)
        if size([text]) > room and not fitted:
            text = _case(result, grouped, full=False)
        room -= size([text])
        if room < 0:
            break
        fitted.append((grouped, text))
    return fitted


def _heading(result: SuiteResult, grouped: Grouped) -> str:
    judged = grouped.judged
    name = label(judged.case.name, 255)
    title = name if grouped.group is Group.EXCUSED else f"**{name}**"
    return " · ".join(
        filter(None, [f"{grouped.icon} {title}", *tags(judged), evidence(judged, result.comparison, label)])
    )


def _case(result: SuiteResult, grouped: Grouped, *, full: bool) -> str:
    parts = said(grouped.judged)
    # Code spans wrap on a narrow screen and fenced blocks do not, so a block is only for what a span cuts off.
    lines = "\n".join(f"- {name}: {code(text, _EXCERPT)}" for name, text in parts)
    cut = [(name, text) for name, text in parts if full and len(one_line(text)) > _EXCERPT]
    whole = [part for name, text in cut for part in (f"{name}:", block(text, _FULL_TEXT))]
    return join([_heading(result, grouped), lines, *fold("Full text", whole)])


def link(text: str, url: str) -> str:
    return f"[{text}](<{quote(url, safe=':/?=&%[]')}>)"


def fold(summary: str, parts: Sequence[str]) -> list[str]:
    """`summary` is live HTML, so it takes our own words only."""
    return [join([f"<details><summary>{summary}</summary>", *parts, "</details>"])] if parts else []


def join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def size(parts: Iterable[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)
