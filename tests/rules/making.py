"""Short ways to write runs and histories. Cases are named a, b, c and so on, with outcomes such as PPF?."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from string import ascii_lowercase

from gate.history.model import ABSENT, LETTERS, StoredRun, SuiteHistory
from gate.model.run import Case, Run

OUTCOMES = {mark: outcome for outcome, mark in LETTERS.items()}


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
