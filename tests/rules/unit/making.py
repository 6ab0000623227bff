"""Short ways to write evidence. Cases are named a, b, c and so on, and their results are marks such as PPF?."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from string import ascii_lowercase

from gate.history.baseline import baseline_of
from gate.history.model import ABSENT, LETTERS, StoredRun, SuiteHistory, tally_of
from gate.model.policy import Policy
from gate.model.run import Case, Run, RunRequest
from gate.model.target import Capabilities, CiContext, Revision
from gate.rules.case_test import RerunBudget, Trial
from gate.rules.evidence import Comparison, Evidence, Rerun
from gate.rules.judge import judge
from gate.rules.reruns import next_reruns

OUTCOMES = {mark: outcome for outcome, mark in LETTERS.items()}
STEADY = "P" * 30
RULE = Policy(min_pass_rate=Decimal(0), max_regressions=0)
CHOSEN = {"chooses_cases": True, "most_repeats": 10}
ON_BASE = {"on_base": True, "records": True, "commit": "new"}


def policy(**changes):
    return replace(RULE, **changes)


def case(name, mark="P"):
    return Case(name, name, OUTCOMES[mark])


def run(marks, **fields):
    """A dash is a result that has not arrived."""
    cases = tuple(case(name, mark) for name, mark in zip(ascii_lowercase, marks, strict=False) if mark != ABSENT)
    return replace(Run(len(marks), cases, finished=True), **fields)


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def entry(number, **fields):
    return replace(StoredRun(f"r{number}", f"c{number}", day(number)), **fields)


def past(*strips):
    """One check a day. Shorter strips are of cases that came later."""
    length = max(map(len, strips), default=0)
    cases = {name: strip.rjust(length, ABSENT) for name, strip in zip(ascii_lowercase, strips, strict=False) if strip}
    return SuiteHistory(tuple(map(entry, range(length))), cases)


def evidence(marks, history=(), *extras, **situation):
    """Each extra run is a round."""
    first = run(marks) if isinstance(marks, str) else marks
    before = history if isinstance(history, SuiteHistory) else past(*history)
    baseline = baseline_of(before, commit=situation.get("commit"))
    known = comparison(**situation)
    capabilities = Capabilities(situation.get("chooses_cases", False), situation.get("most_repeats", 1))
    flags = {name: situation[name] for name in ("may_start", "of_files") if name in situation}
    return Evidence(first, replace(known, baseline=baseline), capabilities, reruns=extras, rounds=len(extras), **flags)


def comparison(commit=None, job=None, on_base=False, records=False, runs_base=False, same_as_base=False, **others):
    return Comparison(
        CiContext(commit, on_base, job=job),
        history_branch="main" if others.get("borrows_history") else None,
        records=records,
        base=Revision() if runs_base or same_as_base else None,
        same_as_base=same_as_base,
    )


def again(marks, keys="a", of_base=False, **fields):
    """One more whole run."""
    return Rerun(RunRequest(tuple(keys), of_base=of_base), run(marks, **fields))


def repeats(of_base=False, **marks):
    """One more run of chosen cases."""
    cases = tuple(case(name, mark) for name, strip in marks.items() for mark in strip if mark != ABSENT)
    order = RunRequest(tuple(marks), max(map(len, marks.values())), of_base)
    return Rerun(order, Run(len(marks) * order.repeats, cases, finished=True))


def filler(marks, **fields):
    return Rerun(RunRequest(fills_history=True), run(marks, **fields))


def reasons(known, **changes):
    return [found.reason.code for found in judge(known, policy(**changes)).findings]


def causes(known, **changes):
    return [found.cause for found in judge(known, policy(**changes)).findings]


def classes(known, **changes):
    return [each.classification for each in judge(known, policy(**changes)).cases]


def orders(known, room=10**9, **changes):
    return next_reruns(known, judge(known, policy(**changes)), policy(**changes), room)


def trial(history="", change="F", base="", key="a"):
    return Trial(key, tally_of(history), tally_of(base), tally_of(change), change.startswith("F"))


def trials(*groups):
    """Each group is a number of cases, and their marks in the history, on the change and on the base."""
    alike = [marks for count, *marks in groups for _ in range(count)]
    return [trial(*marks, key=key) for key, marks in zip(ascii_lowercase, alike, strict=False)]


def means(size=20, budget=40, chooses_cases=True, runs_base=False, rounds_done=0):
    return RerunBudget(size, budget, chooses_cases, runs_base, rounds_done)
