"""One suite in Markdown: what was tested, what is wrong, what to do, the cases, and the rest folded."""

from collections.abc import Sequence

from gate.model.case import Outcome
from gate.model.finding import Finding
from gate.model.text import code, label
from gate.report import remarks
from gate.report.blocks import fold, join, link, size
from gate.report.groups import Group, grouped_cases
from gate.report.markdown_cases import case_parts
from gate.report.result import Result, SuiteResult
from gate.report.wording import DETAILS_HIDDEN, names, quotes

FRAME_BYTES = 900
"""Kept for the folds, the groups' titles, and the line that counts what was left out."""


class Section:
    def __init__(self, suite: SuiteResult, result: Result, lead: Sequence[str]) -> None:
        """`lead` opens the first paragraph."""
        self._suite, self._result, self._lead = suite, result, lead
        self.cases = grouped_cases(suite)
        self._warnings = list(remarks.warnings(suite, label))
        tolerated = any(grouped.group is Group.BROKEN for grouped in self.cases)
        self._folded = not suite.judgement.verdict.is_red and not tolerated
        self.quiet = self._folded and not self._warnings

    def fit(self, room: int) -> list[str]:
        """Empty if not even the frame fits."""
        suite = self._suite
        top, news, facts = self._top(), list(remarks.good_news(suite, code)), self._facts()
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
        if remedies := remarks.remedies(suite):
            parts.append(" ".join(["**What to do:**", *remedies, self._links()]).rstrip())
        return [part for part in parts if part]

    def _facts(self) -> list[str]:
        suite, result = self._suite, self._result
        parts = ["\n".join(f"- {name}: {code(text)}" for name, text in remarks.facts(suite, result.commit))]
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
    lines = "\n".join(f"- {name}: {names(moved, code)}" for name, moved in remarks.movements(suite))
    if moved := suite.difference:
        previous = link("previous run", moved.url) if moved.url else "previous run"
        lead = f"Since the agent's {previous} ({moved.passed} of {moved.total} passed; it may be anyone's)"
        return [f"{lead}:\n{lines}" if lines else f"{lead}, nothing changed."]
    return [lines] if lines else []
