"""The cases of a Markdown report: the worst in full, the excused in a line each, the rest folded."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from gate.model.text import block, code, label, one_line, plural
from gate.report.blocks import fold, join, size
from gate.report.groups import Group, Grouped
from gate.report.result import SuiteResult
from gate.report.wording import evidence, said, tags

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
    return " · ".join(filter(None, [f"{grouped.icon} {title}", *tags(judged), evidence(judged, result.basis, label)]))


def _case(result: SuiteResult, grouped: Grouped, *, full: bool) -> str:
    parts = said(grouped.judged)
    # Code spans wrap on a narrow screen and fenced blocks do not, so a block is only for what a span cuts off.
    lines = "\n".join(f"- {name}: {code(text, _EXCERPT)}" for name, text in parts)
    cut = [(name, text) for name, text in parts if full and len(one_line(text)) > _EXCERPT]
    whole = [part for name, text in cut for part in (f"{name}:", block(text, _FULL_TEXT))]
    return join([_heading(result, grouped), lines, *fold("Full text", whole)])
