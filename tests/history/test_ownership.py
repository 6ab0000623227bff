"""Which stored runs are whose."""

from dataclasses import replace

from gate.history.model import SuiteHistory
from gate.history.ownership import Owners, current, joined, tidied
from gate.model.target import Subject
from tests.history.test_stored import run_on

OLD, NEW, THIRD = (Subject("pytest", grading=(command,)) for command in ("pytest", "pytest -x", "pytest -q"))


def stored(subject, *days, name="Evals", **fields):
    runs = tuple(run_on(day, id=f"{subject.digest} {day}", job=int(day)) for day in days)
    return replace(Owners({name: subject}).blank(name), runs=runs, cases={"a": "P" * len(runs)}, **fields)


def days_of(subject, *history, name="Evals", **step):
    found = Owners({name: subject}, **step).find(name, history)
    return [run.job for run in joined(found).runs] if found else []


def test_an_edited_command_is_judged_by_the_runs_before_the_edit_too():
    assert days_of(NEW, stored(OLD, 1, 2), name="EVALS", records=True) == [1, 2]
    assert days_of(NEW, stored(OLD, 1, 2), stored(NEW, 3, follows=OLD.digest)) == [1, 2, 3]


def test_a_subject_that_goes_on_beside_the_new_one_was_another_leg():
    assert days_of(NEW, stored(OLD, 1, 2, 4), stored(NEW, 3, follows=OLD.digest)) == [3]
    assert days_of(NEW, stored(OLD, 1, 2, 3), stored(NEW, 3.5, follows=OLD.digest)) == [3]
    assert days_of(NEW, stored(OLD, 1, 2), job=2) == []


def test_of_two_legs_neither_is_followed():
    assert days_of(THIRD, stored(OLD, 1, 3), stored(NEW, 2, 4)) == []


def test_two_suites_can_swap_their_names():
    history = (stored(OLD, 1, name="A"), stored(NEW, 2, name="B"))
    assert Owners({"B": OLD, "A": NEW}).find("B", history) == (replace(history[0], name="B"),)


def test_a_suite_of_format_1_is_found_by_its_name_or_its_default_title():
    for name, days in [("evals", [1]), ("pytest", [1]), ("Other", [])]:
        assert days_of(NEW, SuiteHistory((run_on(1, job=1),), {"a": "P"}, name)) == days


def test_a_subject_that_changes_with_every_job_keeps_its_runs_in_two_entries():
    history = ()
    for day in range(40):
        subject = replace(OLD, host=f"preview-{day}")
        own, *_ = Owners({"Evals": subject}, records=True).find("Evals", history) or (stored(subject),)
        history = tidied((own.merge(stored(subject, day)), *history))
    [lineage] = current(history)
    assert (len(history), [run.job for run in joined(lineage).runs]) == (2, list(range(10, 40)))


def test_only_what_another_has_long_replaced_is_dropped():
    idle, left_behind = stored(THIRD, 1, name="Idle"), [stored(OLD, 1), stored(NEW, 1, branch="release")]
    assert len(tidied((stored(NEW, 80), idle, *left_behind))) == 4
    assert tidied((stored(NEW, 100), idle, *left_behind)) == (stored(NEW, 100), idle)
