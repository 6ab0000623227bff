"""The words for one case or finding, which all reports share.

Where a function takes `quote`, it passes outside text through it, so that each report can escape in its own way.
"""

from collections.abc import Callable, Iterable, Sequence

from gate.model.case import Case, Outcome
from gate.model.finding import Finding
from gate.model.text import one_line, plural
from gate.report.figures import seconds
from gate.report.result import Basis
from gate.rules.classification import Classification
from gate.rules.judgement import JudgedCase
from gate.rules.record import Health
from gate.rules.tally import Tally

Quote = Callable[[str], str]

DETAILS_HIDDEN = "Questions, answers and the platform's own messages are left out. `details: full` includes them."
_TAGS = {
    Classification.NEW: "new",
    Classification.NO_BASELINE: "no baseline",
    Classification.DOUBTED: "also failed in the base branch's latest run",
    Classification.FAILS_ON_BASE: "fails on the base too",
    Classification.BROKEN_ON_BASE: "already broken",
    Classification.FLAKY: "flaky",
}


def quotes(found: Finding, most: int = 20) -> list[str]:
    shown = [one_line(quote, 400) for quote in found.quotes[:most]]
    if len(found.quotes) > most:
        shown.append(f"and {len(found.quotes) - most} more")
    if found.said:
        shown.append(one_line(found.said, 400))
    return shown


def tags(judged: JudgedCase) -> list[str]:
    case = judged.case
    found = [_TAGS.get(judged.classification) if judged.classification else None]
    if judged.classification is Classification.FAILS_ON_BASE and not judged.on_base:
        found = ["the tested file is unchanged"]
    if judged.critical:
        found.append("critical")
    if judged.quarantined:
        found.append("quarantined")
    found.append(f"ungraded: {case.remark}" if case.outcome is Outcome.UNGRADED else case.remark)
    return [tag for tag in found if tag]


def evidence(judged: JudgedCase, basis: Basis, quote: Quote) -> str | None:
    """Such as "passed 29 of 30 times on main, 0 of 7 here"."""
    record = judged.record
    branch = quote(basis.branch) if basis.branch else "the base branch"
    if record and record.health is Health.BROKEN and judged.classification is not Classification.REGRESSED:
        since = f" since commit {quote(record.since[:7])}" if record.since else ""
        return f"failing on {branch}{since}"
    places = [
        (record.tally if record else Tally(), f"on {branch}"),
        (judged.base_tally, "with the live agent" if basis.base_is_live else "with the base's file"),
    ]
    known = [(tally, place) for tally, place in places if tally.runs]
    if not known:
        return None
    (first, where), *rest = [*known, (judged.tally, "here")]
    opening = f"passed {first.passed} of {plural(first.runs, 'time')} {where}"
    return ", ".join([opening, *(f"{tally.passed} of {tally.runs} {place}" for tally, place in rest if tally.runs)])


def said(judged: JudgedCase) -> list[tuple[str, str]]:
    """What was said in a case, each part with its label. All of it is outside text."""
    details = (_first_with(Outcome.FAILED, (judged.case, *judged.repeats)) or judged.case).details
    if not details:
        return []
    before = base_answer(judged)
    answer = "Answer" if before is None else "Now"
    parts = {
        "Question": details.question,
        "Expected": details.expected,
        "Before": before,
        f"{answer} (cut by the platform)" if details.answer_truncated else answer: details.answer,
        "Reason": details.reason,
        "Omits": "; ".join(details.omissions) or None,
        "Differences": details.differences,
        "Sources": ", ".join(details.sources) or None,
        "Tools": ", ".join(details.tools) or None,
    }
    return [(label, text) for label, text in parts.items() if text is not None]


def base_answer(judged: JudgedCase) -> str | None:
    """An answer with which the case passed on the base."""
    passing = _first_with(Outcome.PASSED, judged.on_base)
    return passing.details.answer if passing and passing.details else None


def _first_with(outcome: Outcome, cases: Iterable[Case]) -> Case | None:
    return next((case for case in cases if case.outcome is outcome), None)


def names(texts: Sequence[str], quote: Quote, most: int = 10) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(quote(one_line(text, 80)) for text in texts[:most]) + more


def measures(judged: JudgedCase) -> list[tuple[str, str]]:
    case = judged.case
    parts = {
        "score": None if case.score is None else f"{case.score:g} of {case.top_score}",
        "scorer": case.scorer,
        "latency": case.latency_ms and seconds(case.latency_ms / 1000),
        "tokens": case.tokens and f"{case.tokens:,}",
    }
    return [(label, str(text)) for label, text in parts.items() if text]
