"""The job summary and the PR comment."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from gate.model.case import Outcome
from gate.model.finding import Finding
from gate.model.text import block, cell, code, label, one_line, plural
from gate.model.verdict import Verdict
from gate.report import wording
from gate.report.result import Result, SuiteResult
from gate.rules.classification import Classification
from gate.rules.judgement import JudgedCase

COMMENT_BYTES = 65_000
"""GitHub's limit is 65,535 on its strictest reading. The rest is for the comment's marker."""
_OPEN_CASES = 3
"""More would push the advice off the screen. The rest are folded."""
_EXCERPT = 240
_FULL_TEXT = 10_000
_FRAME_BYTES = 600
"""Kept for the folds, and for the line that counts what was left out."""


def render(result: Result, limit: int) -> str:
    """At most `limit` bytes. It shrinks by whole cases, and says how many it left out."""
    head = [f"### {wording.ICONS[result.verdict]} {label(result.title)}: {wording.summary(result)}"]
    head += filter(None, [wording.let_through(result)])
    if len(result.suites) == 1:
        return _join([*head, *_Section(result.suites[0], result).fit(limit - _size(head))]) + "\n"
    head.append(_table(result))
    return _join([*head, *_sections(result, limit - _size(head) - _FRAME_BYTES)]) + "\n"


def _table(result: Result) -> str:
    rows = (
        f"| {wording.ICONS[suite.judgement.verdict]} {cell(label(suite.name, 60))} | {wording.suite_summary(suite)} |"
        for suite in result.worst_first
    )
    return "\n".join(["| Suite | Result |", "|---|---|", *rows])


def _sections(result: Result, room: int) -> list[str]:
    suites = result.worst_first
    weights = [1 if suite.judgement.verdict is Verdict.PASS else 8 for suite in suites]
    red: list[str] = []
    green: list[str] = []
    omitted: list[SuiteResult] = []
    for index, suite in enumerate(suites):
        title = f"---\n\n### {wording.ICONS[suite.judgement.verdict]} {label(suite.name)}"
        section = _Section(suite, result)
        share = min(room, max(room * weights[index] // sum(weights[index:]), 4000))
        if parts := section.fit(share - _size([title])):
            (green if section.quiet and not section.top else red).extend([title, *parts])
            room -= _size([title, *parts])
        else:
            omitted.append(suite)
    parts = [*red, *_fold("Passing suites", green)]
    if omitted:
        cases = plural(sum(len(wording.wrong_cases(suite)) for suite in omitted), "case")
        parts.append(f"Left out for size: {plural(len(omitted), 'suite')}, with {cases} that did not pass.")
    return parts


class _Section:
    """One suite: what is wrong, what to do, and the rest folded."""

    def __init__(self, suite: SuiteResult, result: Result) -> None:
        self._suite, self._result = suite, result
        self._wrong = wording.wrong_cases(suite)
        passed = suite.judgement.verdict is Verdict.PASS
        shown = (
            not judged.quarantined and (not passed or judged.change is Classification.REGRESSED)
            for judged in self._wrong
        )
        self._open = min(sum(shown), _OPEN_CASES)
        self.quiet = passed and not self._open
        self.top = [*map(_finding, suite.judgement.findings), *filter(None, [" ".join(wording.notes(suite))])]
        if names := wording.releasable(suite):
            self.top.append(f"Passing steadily, so ready to leave `quarantine`: {_names(names)}")

    def fit(self, room: int) -> list[str]:
        """Empty if not even the frame fits."""
        suite = self._suite
        advice = [f"**What to do:** {' '.join(remedies)}"] if (remedies := wording.remedies(suite)) else []
        advice += _links(suite, self._result) if advice else []
        facts, changes = self._facts(), _changes(suite)
        room -= _size([*self.top, *advice, *facts]) + _FRAME_BYTES
        if room < 0:
            return []
        changes = changes if _size(changes) <= room // 2 else []
        room -= _size(changes)
        cases = _fit_cases(self._wrong, room)
        passing = sorted(each.case.name for each in suite.judgement.cases if each.case.outcome is Outcome.PASSED)
        listed = [f"**Passed ({len(passing)}):** {_names(passing, 200)}"] if passing else []
        listed = listed if _size([*cases, *listed]) <= room else []
        left_out = len(self._wrong) - len(cases)
        rest = []
        if left_out:
            rest.append(f"Left out for size: {plural(left_out, 'case')} that did not pass. `json-report` has all.")
        if self.quiet:
            return [*self.top, *_fold("Details", [*cases, *rest, *changes, *listed, *facts])]
        more = cases[self._open :]
        return [
            *self.top,
            *cases[: self._open],
            *_fold(f"{len(more)} more that did not pass", more),
            *rest,
            *advice,
            *changes,
            *_fold("Passing cases and run facts" if listed else "Run facts", [*listed, *facts]),
        ]

    def _facts(self) -> list[str]:
        suite, result = self._suite, self._result
        lines = [f"- {name}: {code(text)}" for name, text in wording.facts(suite, result.commit)]
        parts = ["\n".join(lines)] if lines else []
        parts += [] if suite.judgement.findings else _links(suite, result)
        if result.details_hidden and self._wrong:
            parts.append(wording.DETAILS_HIDDEN)
        return parts


def _fit_cases(cases: Iterable[JudgedCase], room: int) -> list[str]:
    fitted: list[str] = []
    for judged in cases:
        text = _case(judged, full=True)
        if _size([text]) > room and not fitted:
            text = _case(judged, full=False)
        room -= _size([text])
        if room < 0:
            break
        fitted.append(text)
    return fitted


def _case(judged: JudgedCase, *, full: bool) -> str:
    title = f"{wording.CASE_ICONS[judged.case.outcome]} **{code(judged.case.name, 255)}**"
    heading = " · ".join([title, *wording.tags(judged)])
    said = wording.said(judged)
    # Code spans wrap on a narrow screen and fenced blocks do not, so a block is only for what a span cuts off.
    lines = [f"- {name}: {code(text, _EXCERPT)}" for name, text in said]
    if strip := wording.strip(judged):
        lines.insert(0, f"- {strip}")
    if measures := wording.measures(judged):
        lines.append("- " + " · ".join(f"{name} {label(text, _EXCERPT)}" for name, text in measures))
    cut = [(name, text) for name, text in said if full and len(one_line(text)) > _EXCERPT]
    whole = [part for name, text in cut for part in (f"{name}:", block(text, _FULL_TEXT))]
    return _join([heading, "\n".join(lines), *_fold("Full text", whole)])


def _finding(found: Finding) -> str:
    return _join([found.cause, "\n".join(f"- {code(quote, 400)}" for quote in wording.quotes(found))])


def _changes(suite: SuiteResult) -> list[str]:
    lines = "\n".join(f"- {name}: {_names(names)}" for name, names in wording.movements(suite))
    if moved := suite.difference:
        previous = _link("previous run", moved.url) if moved.url else "previous run"
        lead = f"Since the agent's {previous} ({moved.passed} of {moved.total} passed; it may be anyone's)"
        return [f"{lead}:\n{lines}" if lines else f"{lead}, nothing changed."]
    trend = wording.trend(suite)
    return [*filter(None, [trend and f"Pass rate: {trend}", lines])]


def _links(suite: SuiteResult, result: Result) -> list[str]:
    urls = {"Open the run": suite.run and suite.run.url, "Job log": result.job_url}
    return [*filter(None, [" · ".join(_link(text, url) for text, url in urls.items() if url)])]


def _link(text: str, url: str) -> str:
    return f"[{text}](<{quote(url, safe=':/?=&%[]')}>)"


def _names(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(code(name, 80) for name in names[:most]) + more


def _fold(summary: str, parts: Sequence[str]) -> list[str]:
    """`summary` is live HTML, so it takes our own words only."""
    return [_join([f"<details><summary>{summary}</summary>", *parts, "</details>"])] if parts else []


def _join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _size(parts: Iterable[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)
