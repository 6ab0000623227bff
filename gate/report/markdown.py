"""The job summary and the pull request's comment."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from gate.model.reason import Finding
from gate.model.run import Outcome
from gate.model.text import block, cell, code, one_line, plural
from gate.report import cases, suite
from gate.report.cases import BEFORE, NOW, Grouped
from gate.report.markup import bullets, contrasted, fold, join, link, prose, size
from gate.report.result import Result, SuiteResult
from gate.report.text import DETAILS_HIDDEN, ICONS, let_through, merge_advice, names, quotes, suite_summary, summary

COMMENT_BYTES = 65_000
"""GitHub's limit is 65,535 on its strictest reading. The rest is for the comment's marker."""
_FRAME_BYTES = 900
"""Kept for the folds, the groups' titles, and the line that counts what was left out."""
_RED_WEIGHT = 8
"""A red suite gets this many times the room of a green one."""
_SMALLEST_SHARE = 4000
_OPEN_CASES = 3
_OPEN_LINES = 5
_CASES_WITH_FULL_TEXT = 10
"""After these, room for one more case is worth more than the rest of a long answer."""
_EXCERPT = 240
_FULL_TEXT = 10_000


def render(result: Result, limit: int) -> str:
    """At most `limit` bytes. It shrinks by whole cases, and says how many it left out."""
    title = f"### {ICONS[result.verdict]} {prose(result.title, 100)}: {summary(result)}"
    advice = merge_advice(result)
    tested = {suite.tested(each, code) for each in result.suites} - {None}
    shared = tested.pop() if len(tested) == 1 else None
    lead = " ".join(filter(None, [advice and f"**{advice}**", let_through(result), shared]))
    if len(result.suites) == 1:
        return join([title, *_Section(result.suites[0], result, lead).fit(limit - size([title]))]) + "\n"
    red = [each for each in result.worst_first if each.judgement.verdict.is_red]
    head = [title, lead, _table(red or result.worst_first)]
    return join([*head, *_sections(result, limit - size(head) - _FRAME_BYTES, tested_is_said=bool(shared))]) + "\n"


def _table(suites: Iterable[SuiteResult]) -> str:
    rows = (
        f"| {ICONS[each.judgement.verdict]}\N{NO-BREAK SPACE}{cell(prose(each.name, 60))} | {suite_summary(each)} |"
        for each in suites
    )
    return "\n".join(["| Suite | Result |", "|---|---|", *rows])


def _sections(result: Result, room: int, *, tested_is_said: bool) -> list[str]:
    suites = result.worst_first
    weights = [_RED_WEIGHT if each.judgement.verdict.is_red else 1 for each in suites]
    shown: list[str] = []
    quiet: list[str] = []
    omitted: list[_Section] = []
    for index, each in enumerate(suites):
        title = f"---\n\n### {ICONS[each.judgement.verdict]} {prose(each.name, 100)}: {suite_summary(each)}"
        section = _Section(each, result, "" if tested_is_said else suite.tested(each, code) or "")
        share = max(room * weights[index] // sum(weights[index:]), _SMALLEST_SHARE, size([title]) + section.least_room)
        if parts := section.fit(min(room, share) - size([title])):
            (quiet if section.is_quiet else shown).extend([title, *parts])
            room -= size([title, *parts])
        else:
            omitted.append(section)
    parts = [*shown, *fold("Suites that passed or were skipped", quiet)]
    if omitted:
        count = plural(sum(len(section.entries) for section in omitted), "case")
        parts.append(f"Left out for size: {plural(len(omitted), 'suite')}, with {count} that did not pass.")
    return parts


class _Section:
    """One suite, from top to bottom: the verdict's causes, the cases that broke, what changed, and the rest."""

    def __init__(self, checked: SuiteResult, result: Result, lead: str) -> None:
        self._suite, self._result = checked, result
        self.entries = cases.entries(checked)
        has_regression = any(entry.group.is_regression for entry in self.entries)
        self._folds_cases = not checked.judgement.verdict.is_red and not has_regression

        notices = [suite.usage(checked) or "", " ".join(suite.warnings(checked, prose))]
        causes = [*map(_finding, checked.judgement.findings), bullets(suite.skip(checked, code))]
        self._top = [lead, *causes, *notices, *self._what_to_do()]
        changes = bullets(suite.changes(checked, prose))
        self._changes = [f"#### {suite.SUITE_CHANGED}", changes] if changes else []
        line = suite.quarantine_line(checked)
        self._paste = [suite.PASTE_QUARANTINE, block(line, language="yaml")] if line else []
        self._news = list(suite.good_news(checked, prose))
        self._facts = self._run_facts()
        self.is_quiet = self._folds_cases and not any(notices) and not changes
        self.least_room = size([*self._top, *self._paste, *self._changes, *self._news, *self._facts]) + _FRAME_BYTES

    def fit(self, room: int) -> list[str]:
        """Empty if it needs more than `room` even without its cases."""
        room -= self.least_room
        if room < 0:
            return []
        previous = _since_previous_run(self._suite)
        if size(previous) > room // 2:
            previous = []
        room -= size(previous)
        blamed, set_aside = self._cases(room)
        passing = _passing(self._suite)
        if size([*blamed, *set_aside, *passing]) > room:
            passing = []
        rest = [*previous, *passing, *self._facts]
        if self._folds_cases:
            return [*self._top, *self._changes, *self._news, *fold("Details", [*blamed, *set_aside, *rest])]
        last = fold("Passing cases and run facts", rest)
        return [*self._top, *blamed, *self._paste, *self._changes, *set_aside, *self._news, *last]

    def _cases(self, room: int) -> tuple[list[str], list[str]]:
        """As many whole cases as fit: those that need attention, and those that are set aside."""
        set_aside = [entry for entry in self.entries if entry.group.is_set_aside]
        count = len(self.entries) - len(set_aside)
        overview = [] if self._folds_cases else _overview(self._suite, set_aside)
        fitted = _fit(self._suite, self.entries, room - size(overview))
        left_out = []
        if missing := len(self.entries) - len(fitted):
            left_out.append(f"Left out for size: {plural(missing, 'case')} that did not pass. `json-report` has all.")
        if self._folds_cases:
            return _under_titles(fitted), left_out
        shown = min(count, _OPEN_CASES)
        more = fold(f"{len(fitted[shown:count])} more that did not pass", _under_titles(fitted[shown:count]))
        answers = [text for entry, text in fitted[count:] if cases.said(entry.judged) or len(set_aside) > _OPEN_LINES]
        return [*_under_titles(fitted[:shown]), *more], [*overview, *fold("Their answers", answers), *left_out]

    def _what_to_do(self) -> list[str]:
        if not (remedies := suite.remedies(self._suite)):
            return []
        return [" ".join(["**What to do:**", *remedies, self._links()]).rstrip()]

    def _run_facts(self) -> list[str]:
        checked, result = self._suite, self._result
        parts = [bullets(f"{label}: {prose(text)}" for label, text in suite.facts(checked, result.commit).items())]
        if not checked.judgement.verdict.is_red:
            parts.append(self._links())
        if checked.said_hidden or (result.details_hidden and self.entries):
            parts.append(DETAILS_HIDDEN)
        return parts

    def _links(self) -> str:
        run = self._suite.run
        urls = {"Open the run": run.url if run else None, "Job log": self._result.job_url}
        return " · ".join(link(text, url) for text, url in urls.items() if url)


def _finding(found: Finding) -> str:
    return join([found.cause, bullets(code(quote, 400) for quote in quotes(found))])


def _passing(result: SuiteResult) -> list[str]:
    passing = cases.titles(each for each in result.judgement.cases if each.case.outcome is Outcome.PASSED)
    return [f"**Passed ({len(passing)}):** {names(passing, prose, 200)}"] if passing else []


def _since_previous_run(result: SuiteResult) -> list[str]:
    if not (moved := result.difference):
        return []
    lines = bullets(f"{label}: {names(found, prose)}" for label, found in suite.since_previous_run(result).items())
    previous = link("previous run", moved.url) if moved.url else "previous run"
    lead = f"Since the agent's {previous} ({moved.passed} of {moved.total} passed; it may be anyone's)"
    return [f"{lead}:\n{lines}" if lines else f"{lead}, nothing changed."]


def _overview(result: SuiteResult, entries: Sequence[Grouped]) -> list[str]:
    parts = []
    for group, members in groupby(entries, lambda entry: entry.group):
        own = list(members)
        lines = [_heading(result, entry) for entry in own[:_OPEN_LINES]]
        if len(own) > _OPEN_LINES:
            lines.append(f"and {len(own) - _OPEN_LINES} more")
        parts += [f"#### {group.value}", bullets(lines)]
    return parts


def _under_titles(fitted: Sequence[tuple[Grouped, str]]) -> list[str]:
    parts = []
    for group, members in groupby(fitted, lambda pair: pair[0].group):
        parts += [f"#### {group.value}", *(text for _, text in members)]
    return parts


def _fit(result: SuiteResult, entries: Iterable[Grouped], room: int) -> list[tuple[Grouped, str]]:
    fitted: list[tuple[Grouped, str]] = []
    for entry in entries:
        text = _case(result, entry, full=len(fitted) < _CASES_WITH_FULL_TEXT)
        if size([text]) > room and not fitted:
            text = _case(result, entry, full=False)
        room -= size([text])
        if room < 0:
            break
        fitted.append((entry, text))
    return fitted


def _heading(result: SuiteResult, entry: Grouped) -> str:
    judged = entry.judged
    name = prose(cases.title(judged.case), 255)
    title = name if entry.group.is_set_aside else f"**{name}**"
    evidence = cases.evidence(judged, result.comparison, prose)
    return " · ".join(filter(None, [f"{entry.icon} {title}", *cases.tags(judged), evidence]))


def _case(result: SuiteResult, entry: Grouped, *, full: bool) -> str:
    said = cases.said(entry.judged)
    excerpts = {label: prose(text, _EXCERPT) for label, text in said.items()}
    if NOW in said:
        excerpts[BEFORE], excerpts[NOW] = contrasted(said[BEFORE], said[NOW], _EXCERPT)
    lines = bullets(f"*{label}:* {text}" for label, text in excerpts.items())
    # A fenced block does not wrap on a narrow screen, so it is only for what an excerpt cuts off.
    cut = {label: text for label, text in said.items() if full and len(one_line(text)) > _EXCERPT}
    whole = [part for label, text in cut.items() for part in (f"{label}:", block(text, _FULL_TEXT))]
    return join([_heading(result, entry), lines, *fold("Full text", whole)])
