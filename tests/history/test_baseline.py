"""What a history says of a case, and which of its runs a change is judged by."""

import pytest

from bench.checks import history_of
from gate.history.baseline import as_of, baseline_of
from gate.history.model import StoredRun, SuiteHistory

WORKED = "P" * 10


def record(strip):
    return baseline_of(history_of([strip])).records["0"]


@pytest.mark.parametrize(
    ("strip", "tally", "broken"),
    [
        ("PF?-EP", (2, 1), False),
        (WORKED + "BB", (10, 0), True),
        (WORKED + "SBKPK", (10, 0), True),
        (WORKED + "BBKPPPF", (13, 1), False),
        ("K" * 30, (0, 0), True),
        ("F" * 10, (0, 0), True),
        ("F" * 10 + "PPP", (3, 0), False),
        (WORKED + "F" * 10, (10, 0), True),
        ("F" * 6 + "PPPP", (4, 6), False),
        ("PFPF" + "F" * 6 + "PPP", (5, 8), False),
        ("PFFF" * 5 + WORKED, (10, 0), False),
    ],
)
def test_a_cases_record_leaves_its_breaks_out(strip, tally, broken):
    assert (record(strip).tally, record(strip).broken) == (tally, broken)


def test_a_break_names_the_commit_that_confirmed_it_while_the_history_holds_that():
    assert [record(strip).since for strip in ("PPSBK", "KKK", "PBPPPB")] == ["commit 3", None, "commit 5"]


@pytest.mark.parametrize(("latest", "unsettled"), [("S", True), ("FF?", True), ("SP", False), ("B", False)])
def test_failures_that_no_check_followed_up_are_unsettled(latest, unsettled):
    assert record(WORKED + latest).unsettled is unsettled


@pytest.mark.parametrize(
    ("base", "newer", "left"),
    [
        ("b", (), "aabb"),
        ("c", (), "aabcb"),
        ("unknown", (), "aabcb"),
        ("unknown", ("b", "c"), "aa"),
        (None, (), "aabcb"),
    ],
)
def test_a_change_is_not_judged_by_commits_after_its_base(base, newer, left):
    runs = tuple(StoredRun(str(number), commit) for number, commit in enumerate("aabcb"))
    cut = as_of(SuiteHistory(runs, {"old": "PPPFP", "added by c": "---P-"}), base, newer)
    assert "".join(run.commit for run in cut.runs) == left
    assert ("added by c" in cut.cases, len(cut.cases["old"])) == ("c" in left, len(left))
