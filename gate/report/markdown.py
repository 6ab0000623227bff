"""The job summary and the pull request's comment."""

from collections.abc import Iterable

from gate.model.text import cell, code, label, plural
from gate.report import remarks
from gate.report.blocks import fold, join, size
from gate.report.headline import ICONS, let_through, merge_advice, suite_summary, summary
from gate.report.markdown_suite import FRAME_BYTES, Section
from gate.report.result import Result, SuiteResult

COMMENT_BYTES = 65_000
"""GitHub's limit is 65,535 on its strictest reading. The rest is for the comment's marker."""
_RED_WEIGHT = 8
"""A red suite gets this many times the room of a green one."""
_SMALLEST_SHARE = 4000


def render(result: Result, limit: int) -> str:
    """At most `limit` bytes. It shrinks by whole cases, and says how many it left out."""
    title = f"### {ICONS[result.verdict]} {label(result.title)}: {summary(result)}"
    advice = merge_advice(result)
    tested = {remarks.tested(suite, code) for suite in result.suites} - {None}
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
        tested = None if tested_said else remarks.tested(suite, code)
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
