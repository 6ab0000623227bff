"""Which stored runs are whose.

Runs are stored under their subject: the agent, its files and the settings that choose and grade its cases. When a
suite's subject changes, as when its prompt file moves, the new subject follows the old one and is judged by its runs
too. The legs of a matrix look the same at first, but they go on side by side, and that ends the link.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import reduce

from gate.history.model import KEPT_RUNS, Extent, History, SuiteHistory
from gate.model.target import Subject
from gate.model.text import casefolded

_ABANDONED_AFTER = timedelta(days=90)


@dataclass(frozen=True)
class Owners:
    """The suites of one step."""

    subjects: Mapping[str, Subject]
    """By the suite's name."""
    records: bool = False
    """Whether the step adds to the history."""
    job: int | None = None
    has_file: Callable[[str], bool] = lambda path: False

    def blank(self, name: str) -> SuiteHistory:
        subject = self.subjects[name]
        return SuiteHistory(name=name, subject=subject.digest, files=subject.files, agent=subject.agent_digest)

    def find(self, name: str, history: History) -> History:
        """The suite's own runs, then those of the subjects that it follows. Empty if there are none."""
        own = self.blank(name)
        for suite in history:
            # Format 1 has no subjects, so there the name must do.
            if suite.subject == own.subject or (suite.subject is None and self.has_name(name, suite)):
                own = own.merge(suite)
        if not own.runs:
            earlier = self._predecessor(name, history)
            own = replace(own, follows=earlier.subject if earlier else None)
        return lineage(own, history) if own.runs or own.follows else ()

    def has_name(self, name: str, suite: SuiteHistory) -> bool:
        """A suite that has just been given a name is still stored under its default title."""
        return casefolded(name) == casefolded(suite.name) or self.subjects[name].title == suite.name

    def owns(self, suite: SuiteHistory) -> bool:
        if suite.subject is None:
            return any(self.has_name(name, suite) for name in self.subjects)
        return any(subject.digest == suite.subject for subject in self.subjects.values())

    def namesakes(self, name: str, history: History) -> list[SuiteHistory]:
        """The other subjects that are stored under the suite's name."""
        return [suite for suite in history if suite.runs and self.has_name(name, suite) and not self.owns(suite)]

    def _predecessor(self, name: str, history: History) -> SuiteHistory | None:
        subject = self.subjects[name]
        candidates = [suite for suite in self.namesakes(name, history) if not self._runs_beside(subject, suite)]
        of_this_agent = [suite for suite in candidates if suite.agent in (subject.agent_digest, None)]
        # A preview may be judged by the live agent's runs, but one agent's history never takes in another's.
        if of_this_agent or self.records:
            candidates = of_this_agent
        if not candidates:
            return None
        latest = max(candidates, key=lambda suite: suite.runs[-1].time)
        is_alone = all(suite is latest or _ended_before(suite, latest) for suite in candidates)
        return latest if is_alone else None

    def _runs_beside(self, subject: Subject, other: SuiteHistory) -> bool:
        """Whether the other is still tested too: in this very workflow run, or from a file that was not moved."""
        if self.job is not None and other.runs[-1].job == self.job:
            return True
        has_new_file = not set(subject.files) <= set(other.files)
        return has_new_file and any(self.has_file(path) for path in other.files if path not in subject.files)


def _ended_before(earlier: SuiteHistory, later: SuiteHistory) -> bool:
    if not earlier.runs or not later.runs:
        return bool(earlier.runs)
    last, first = earlier.runs[-1], later.runs[0]
    return last.time < first.time and (last.job is None or last.job != first.job)


def lineage(suite: SuiteHistory, history: History) -> History:
    """The suite, then the subjects that it follows, newest first."""
    found = [suite]
    by_subject = {each.subject: each for each in history if each.subject and each.branch == suite.branch}
    while (earlier := by_subject.get(found[-1].follows or "")) and _ended_before(earlier, found[-1]):
        found.append(earlier)
    return tuple(found)


def joined(suites: History) -> SuiteHistory:
    """All their runs, under the name and subject of the first."""
    return reduce(SuiteHistory.merge, suites)


def merged(suites: Iterable[SuiteHistory]) -> History:
    """Each subject once, under the name that comes first."""
    found: dict[object, SuiteHistory] = {}
    for suite in suites:
        key = (suite.branch, suite.subject or suite.name)
        found[key] = found[key].merge(suite) if key in found else suite
    return tuple(found.values())


def current(history: History) -> list[History]:
    """The lineage of each subject that no other follows."""
    lineages = [lineage(suite, history) for suite in history if suite.runs]
    followed = {(earlier.branch, earlier.subject) for suites in lineages for earlier in suites[1:]}
    return [suites for suites in lineages if (suites[0].branch, suites[0].subject) not in followed]


def tidied(history: History) -> History:
    """What is worth keeping, in a fixed order."""
    lineages = current(history)
    newest = [suites[0] for suites in lineages]
    kept = []
    for suite, *earlier in lineages:
        if any(_replaces(other, suite) for other in newest):
            continue
        kept.append(suite)
        # The subject before stays apart, since it may yet turn out to run beside this one.
        if earlier and sum(run.extent is Extent.WHOLE for run in suite.runs) < KEPT_RUNS:
            kept.append(joined(tuple(earlier)))
    return tuple(sorted(merged(kept), key=lambda suite: (suite.branch or "", suite.name, suite.subject or "")))


def _replaces(other: SuiteHistory, suite: SuiteHistory) -> bool:
    """Whether the suite has long been tested only as the other: with another subject, or on the default branch."""
    is_same_suite = casefolded(other.name) == casefolded(suite.name) and other.branch in (suite.branch, None)
    return is_same_suite and other.runs[-1].time - suite.runs[-1].time > _ABANDONED_AFTER
