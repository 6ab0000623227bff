"""The pictures on the history's branch, as SVG. They hold figures and our own words, and no outside text."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gate.history.trends import Point, pass_rate
from gate.report.text import seconds

# A picture cannot see the page's theme, so these are mid-tones that read on white and on near black.
_TEXT, _BLUE, _GREEN, _ORANGE, _RED = "#767e89", "#2f81f7", "#2a9449", "#c2700c", "#e5484d"
_FONT = 'font-family="system-ui,Segoe UI,Helvetica,Arial,sans-serif"'
# About a phone's width, at which the text then has its nominal size.
_WIDTH, _SHOWN_WIDTH = 360, 480
_LEFT, _RIGHT = 46, 352
_TITLE_HEIGHT, _PLOT_HEIGHT, _PANEL_HEIGHT, _AXIS_HEIGHT = 28, 64, 106, 24


@dataclass(frozen=True)
class _Panel:
    title: str
    colour: str
    values: Sequence[float | None]
    low: float
    high: float
    word: Callable[[float], str]
    threshold: float | None = None

    def y(self, value: float) -> float:
        return _TITLE_HEIGHT + _PLOT_HEIGHT * (self.high - value) / (self.high - self.low)


def chart(points: Sequence[Point], threshold: float | None) -> str:
    """The pass rate by commit, and below it the tokens and the latency where they are known."""
    rates = [100 * pass_rate(point.tally) for point in points]
    lowest = min(*rates, threshold or 100)
    low = max(0, 20 * math.ceil(lowest / 20) - 20)
    panels = [_Panel("Pass rate", _BLUE, rates, low, 100, lambda value: f"{value:.0f}%", threshold or None)]
    figures = (
        ("Tokens a run", _GREEN, [point.tokens for point in points], _short_count),
        ("Latency of the median case", _ORANGE, [point.latency_ms for point in points], _short_time),
    )
    for title, colour, values, word in figures:
        if highest := max(value or 0 for value in values):
            panels.append(_Panel(title, colour, values, 0, _round_up(highest), word))

    parts = [
        f'<g transform="translate(0 {place * _PANEL_HEIGHT})">{"".join(_draw(panel))}</g>'
        for place, panel in enumerate(panels)
    ]
    bottom = len(panels) * _PANEL_HEIGHT
    parts += _axis(points, bottom + 3)
    height = bottom + _AXIS_HEIGHT
    size = f'width="{_SHOWN_WIDTH}" height="{height * _SHOWN_WIDTH // _WIDTH}" viewBox="0 0 {_WIDTH} {height}"'
    return _svg(f'{size} font-size="12" fill="{_TEXT}"', parts)


def _draw(panel: _Panel) -> Iterator[str]:
    yield f'<text y="14" font-size="13" font-weight="600" fill="{panel.colour}">{panel.title}</text>'
    for value in (panel.low, (panel.low + panel.high) / 2, panel.high):
        y = panel.y(value)
        yield f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{_TEXT}" stroke-opacity=".3"/>'
        yield f'<text x="{_LEFT - 7}" y="{y + 4:.1f}" text-anchor="end">{panel.word(value)}</text>'
    if panel.threshold:
        yield f'<path d="M{_LEFT} {panel.y(panel.threshold):.1f}H{_RIGHT}" stroke="{_RED}" stroke-dasharray="4 3"/>'
        yield f'<text x="{_RIGHT}" y="14" text-anchor="end" fill="{_RED}">needs {panel.threshold:g}%</text>'
    count = len(panel.values)
    dots = [(_x(place, count), panel.y(value)) for place, value in enumerate(panel.values) if value is not None]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in dots)
    yield f'<polyline points="{line}" fill="none" stroke="{panel.colour}" stroke-width="1.5" stroke-linejoin="round"/>'
    yield from (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.2" fill="{panel.colour}"/>' for x, y in dots)


def _axis(points: Sequence[Point], y: int) -> Iterator[str]:
    """The first, the middle and the last commit, each with its day."""
    anchors = {0: "start", len(points) - 1: "end"}
    if len(points) > 4:
        anchors[len(points) // 2] = "middle"
    for place, anchor in anchors.items():
        point = points[place]
        lines = (short_commit(point.commit), f"{point.at:%Y-%m-%d}" if point.at else "")
        for row, line in enumerate(filter(None, lines)):
            yield f'<text x="{_x(place, len(points)):.1f}" y="{y + 15 * row}" text-anchor="{anchor}">{line}</text>'


def _x(place: int, count: int) -> float:
    return _LEFT + (_RIGHT - _LEFT) * place / (count - 1) if count > 1 else _RIGHT


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value)


def short_commit(commit: str | None) -> str:
    """Empty unless it is an id, which is inert in SVG, in Markdown and in a URL."""
    return commit[:7] if commit and re.fullmatch(r"[0-9A-Za-z]+", commit) else ""


def _short_count(value: float) -> str:
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= size:
            return f"{value / size:g}{unit}"
    return f"{value:g}"


def _short_time(milliseconds: float) -> str:
    return f"{milliseconds / 1000:g} s"


def latency(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else seconds(milliseconds / 1000)


def badge(value: str, *, passing: bool | None) -> str:
    label_width, value_width = 42, 14 + 7 * len(value)
    width = label_width + value_width
    colour = {True: "#1f883d", False: "#cf222e", None: "#0969da"}[passing]
    parts = [
        f"<title>evals: {value}</title>",
        f'<rect width="{width}" height="20" rx="3" fill="{colour}"/>',
        f'<path d="M3 0H{label_width}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#555"/>',
        f'<text x="{label_width / 2}" y="14">evals</text>',
        f'<text x="{label_width + value_width / 2}" y="14">{value}</text>',
    ]
    return _svg(f'width="{width}" height="20" font-size="11" fill="#fff" text-anchor="middle"', parts)


def _svg(attributes: str, parts: Sequence[str]) -> str:
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {attributes} {_FONT}>', *parts, "</svg>\n"])
