"""The history for people to read: the page on its branch, and the same in a terminal."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from gate.history import trends
from gate.history.model import ABSENT, History, SuiteHistory, Tally, name_in, total
from gate.history.ownership import current, joined
from gate.history.trends import Point
from gate.model.run import Case, Outcome
from gate.model.text import cell, one_line, percent, plural
from gate.report.history_charts import badge, chart, latency, short_commit
from gate.report.markup import prose
from gate.report.text import rate
from gate.rules.matching import matcher

_README, _BADGE = "README.md", "badge.svg"
_PICTURE = re.compile(r"(chart|badge)-[a-z0-9-]+\.svg")
_MOST_ROWS = 10
_INTRODUCTION = "Agent Eval Gate writes this branch after each run of a base branch. Do not edit it or merge it."
_NO_RUNS = "No run has been recorded yet."
_NO_TROUBLE = "No case is broken, slipping or flaky."


@dataclass(frozen=True)
class Links:
    repository: str
    files: str
    """Where the branch's files are served as they are."""
    page: str

    def commit(self, commit: str | None) -> str:
        short = short_commit(commit)
        return f"[`{short}`]({self.repository}/commit/{commit})" if short else ""


@dataclass(frozen=True)
class _Suite:
    title: str
    history: SuiteHistory
    points: list[Point]

    @property
    def threshold(self) -> Decimal | None:
        known = [run.min_pass_rate for run in self.history.runs if run.min_pass_rate is not None]
        return known[-1] if known else None

    @property
    def passing(self) -> bool | None:
        latest = self.points[-1].tally
        return None if self.threshold is None else 100 * latest.passed >= self.threshold * latest.runs

    @property
    def slug(self) -> str:
        words = re.sub(r"[^a-z0-9]+", "-", self.title.lower())[:60].strip("-")
        return f"{words}-{hashlib.sha256(self.title.encode(errors='replace')).hexdigest()[:6]}".strip("-")


@dataclass(frozen=True)
class _Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0


@dataclass(frozen=True)
class _Style:
    """How outside text is written."""

    name: Callable[[str], str]
    commit: Callable[[str | None], str]


def is_page_file(name: str) -> bool:
    return name in (_README, _BADGE) or _PICTURE.fullmatch(name) is not None


def page_files(history: History, links: Links) -> dict[str, str]:
    """The page and its pictures, by name."""
    suites = _suites(history)
    of_default_branch = [suite for suite in suites if suite.history.branch is None]
    files = {_BADGE: _badge(of_default_branch)}
    blocks = ["# Eval history", f"![Pass rate]({_BADGE})", _INTRODUCTION]
    for suite in suites:
        files[f"chart-{suite.slug}.svg"] = chart(suite.points, float(suite.threshold or 0))
        files[f"badge-{suite.slug}.svg"] = _badge([suite])
        blocks += _section(suite, links, own_badge=len(suites) > 1)
    if not suites:
        blocks.append(_NO_RUNS)
    blocks += ["## Badge", "For your own README:", _badge_code(_BADGE, links)]
    return {**files, _README: "\n\n".join(blocks) + "\n"}


def terminal_lines(history: History) -> Iterator[str]:
    style = _Style(lambda name: one_line(name, 60), short_commit)
    suites = _suites(history)
    if not suites:
        yield _NO_RUNS
    for place, suite in enumerate(suites):
        yield from [""] if place else []
        yield f"{one_line(suite.title)}: {_summary(suite, style)}"
        troubles = _troubles(suite.history, style)
        for table in (_by_commit(suite.points, style, bars=True), *troubles):
            yield from ["", *_in_columns(table)]
        yield from [] if troubles else ["", _NO_TROUBLE]


def _suites(history: History) -> list[_Suite]:
    histories = [joined(suites) for suites in current(history)]
    sharing = Counter((suite.name, suite.branch) for suite in histories)
    seen: Counter[str] = Counter()
    found = []
    for suite in histories:
        title = suite.name
        if sharing[suite.name, suite.branch] > 1 and suite.files:
            title += f" ({', '.join(suite.files)})"
        if suite.branch:
            title += f" on {suite.branch}"
        seen[title] += 1
        if points := trends.points(_without_quarantined(suite)):
            found.append(_Suite(title if seen[title] == 1 else f"{title} {seen[title]}", suite, points))
    return found


def _without_quarantined(history: SuiteHistory) -> SuiteHistory:
    """Each run without the cases that its own verdict left out."""
    cases = dict(history.cases)
    for patterns in filter(None, {run.quarantine for run in history.runs}):
        quarantine = matcher(patterns)
        applies = [run.quarantine == patterns for run in history.runs]
        for key, outcomes in cases.items():
            if quarantine.matches(Case(name_in(key), history.name_of(key), Outcome.FAILED)):
                cases[key] = "".join(ABSENT if hidden else each for each, hidden in zip(outcomes, applies, strict=True))
    return replace(history, cases=cases)


def _pass_rate(tally: Tally) -> str:
    return f"{rate(tally.passed, tally.runs)}%"


def _summary(suite: _Suite, style: _Style) -> str:
    latest = suite.points[-1]
    text = f"{_pass_rate(latest.tally)} passed"
    if commit := style.commit(latest.commit):
        text += f" at {commit}"
    if latest.at:
        text += f" on {latest.at:%Y-%m-%d}"
    if suite.threshold:
        text += f", needs {percent(suite.threshold)}"
    return f"{text}. The history holds {plural(sum(point.runs for point in suite.points), 'run')}."


def _troubles(history: SuiteHistory, style: _Style) -> list[_Table]:
    """A case is in the first table that it fits. Its name is last, so that a long one hides no figure on a phone."""
    broken = {
        each.key: (f"{each.failures} times", style.commit(each.since) or "unknown") for each in trends.broken(history)
    }
    slipping = {each.key: (_share(each.before), _share(each.now)) for each in trends.slipping(history)}
    flaky = {key: (_share(tally),) for key, tally in trends.flaky(history)}
    kinds = (
        ("Broken", ("Failed in a row", "Since"), broken),
        ("Slipping", ("Passed before", "Passes now"), slipping),
        ("Flakiest", ("Passed",), flaky),
    )
    tables, listed = [], set[str]()
    for title, headings, cases in kinds:
        keys = [key for key in cases if key not in listed]
        listed.update(keys)
        if rows := [(*cases[key], style.name(history.name_of(key))) for key in keys[:_MOST_ROWS]]:
            tables.append(_Table(f"{title} cases", (*headings, "Case"), rows, len(keys) - len(rows)))
    return tables


def _share(tally: Tally) -> str:
    return f"{tally.passed} of {tally.runs}"


def _by_commit(points: Sequence[Point], style: _Style, *, bars: bool) -> _Table:
    """A column without any value is left out."""
    columns = {
        "Commit": [style.commit(point.commit) for point in points],
        "Day": [f"{point.at:%Y-%m-%d}" if point.at else "" for point in points],
        "Passed": [
            f"{_bar(point.tally)} {_pass_rate(point.tally):>6}" if bars else _pass_rate(point.tally) for point in points
        ],
        "Tokens": ["" if point.tokens is None else f"{point.tokens:,.0f}" for point in points],
        "Latency": ["" if point.latency_ms is None else latency(point.latency_ms) for point in points],
    }
    columns = {heading: values for heading, values in columns.items() if any(values)}
    return _Table("By commit", list(columns), list(zip(*columns.values(), strict=True)))


def _bar(tally: Tally) -> str:
    return ("█" * (20 * tally.passed // tally.runs)).ljust(20, "░")


def _in_columns(table: _Table) -> Iterator[str]:
    yield table.title
    rows = [table.headings, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
    if table.left_out:
        yield f"  and {table.left_out} more"


def _section(suite: _Suite, links: Links, *, own_badge: bool) -> Iterator[str]:
    style = _Style(lambda name: cell(prose(name, 100)), links.commit)
    yield f"## {prose(suite.title)}"
    yield _summary(suite, style)
    yield f"![The figures by commit, as in the table below](chart-{suite.slug}.svg)"
    troubles = _troubles(suite.history, style)
    for table in troubles:
        yield f"### {table.title}"
        yield _in_markdown(table)
    if not troubles:
        yield _NO_TROUBLE
    yield "<details><summary>By commit, newest first</summary>"
    yield _in_markdown(_by_commit(suite.points[::-1], style, bars=False))
    yield "</details>"
    if own_badge:
        yield "<details><summary>A badge for this suite</summary>"
        yield _badge_code(f"badge-{suite.slug}.svg", links)
        yield "</details>"


def _in_markdown(table: _Table) -> str:
    rows = [table.headings, ["---"] * len(table.headings), *table.rows]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{text}\n\nAnd {table.left_out} more." if table.left_out else text


def _badge(suites: Sequence[_Suite]) -> str:
    """Red if any suite is below its threshold."""
    if not suites:
        return badge("no runs", passing=None)
    verdicts = {suite.passing for suite in suites}
    passing = False if False in verdicts else None if None in verdicts else True
    return badge(_pass_rate(total(suite.points[-1].tally for suite in suites)), passing=passing)


def _badge_code(file_name: str, links: Links) -> str:
    return f"```markdown\n[![Evals]({links.files}/{file_name})]({links.page})\n```"
