"""Merging, trimming and storing a history."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from gate.history.format import FORMAT, MAX_BYTES, CorruptHistory, Stamp, dump_history, parse_history
from gate.history.model import (
    Extent,
    Snapshot,
    StoredRun,
    SuiteHistory,
    names_of,
    outcome_of,
)
from gate.model.policy import Policy
from gate.model.reason import GateError, Reason
from gate.model.run import Case, Outcome, Run
from tests.support.world import ROOT


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def run_on(number, **fields):
    return StoredRun(**{"id": f"r{number}", "commit": f"c{number}", "at": day(number), **fields})


def suite_of(*outcomes):
    return SuiteHistory(tuple(map(run_on, range(len(outcomes[0])))), dict(zip("abc", outcomes, strict=False)))


def kept(*extents):
    runs = tuple(run_on(number, extent=extent) for number, extent in enumerate(extents))
    return [int(run.id[1:]) for run in SuiteHistory().merge(SuiteHistory(runs, {"a": "P" * len(runs)})).runs]


def test_a_merge_orders_runs_by_time_and_fills_the_gaps():
    ours = SuiteHistory((run_on(0), run_on(2)), {"a": "PF", "b": "FP"}, "ours", "digest")
    theirs = SuiteHistory((run_on(1),), {"a": "?", "c": "P"}, "theirs")
    cases = {"a": "P?F", "b": "F-P", "c": "-P-"}
    assert ours.merge(theirs) == SuiteHistory((run_on(0), run_on(1), run_on(2)), cases, "ours", "digest")


def test_a_run_in_both_copies_is_kept_once_with_our_outcomes():
    assert suite_of("PF").merge(SuiteHistory((run_on(1, at=day(5)),), {"a": "P"})) == suite_of("PF")


def test_runs_without_ids_are_told_apart_by_check_and_place():
    runs = (
        StoredRun(None, "c", day(0)),
        StoredRun(None, "c", day(0)),
        StoredRun(None, "c", day(1)),
        StoredRun(None, "d", day(1)),
    )
    whole = SuiteHistory(runs, {"a": "PFPF"})
    assert whole.merge(whole) == whole
    assert SuiteHistory(runs[2:], {"a": "PF"}).merge(whole) == whole


def test_runs_without_a_time_come_first():
    assert suite_of("P").merge(SuiteHistory((StoredRun("old", None),), {"a": "F"})).cases == {"a": "FP"}


def test_merging_nothing_changes_nothing():
    assert SuiteHistory(name="x").merge(SuiteHistory()) == SuiteHistory(name="x")


def test_a_case_leaves_with_its_last_run():
    assert SuiteHistory().merge(suite_of("F" + "P" * 30, "P" + "-" * 30)).cases == {"a": "P" * 30}


def test_each_extent_has_its_own_room():
    assert kept(*[Extent.WHOLE] * 32) == list(range(2, 32))
    assert kept(Extent.WHOLE, *[Extent.PART] * 31) == [0, *range(2, 32)]
    assert kept(Extent.WHOLE, *[Extent.RERUN] * 121) == [0, *range(2, 122)]


def test_runs_older_than_the_oldest_whole_run_are_dropped():
    assert kept(Extent.RERUN, Extent.PART, *[Extent.WHOLE] * 30) == list(range(2, 32))


RUN = {
    "id": "r",
    "commit": "c",
    "at": "2026-01-01T00:00:00+00:00",
    "extent": "part",
    "scope": ["s"],
    "losses": True,
    "job": None,
}
STORED = {
    "format": "agent-eval-gate/history",
    "version": 2,
    "written": {"branch": "main", "job": 7, "includes": [1, 8]},
    "suites": {"é": {"subject": "digest", "runs": [RUN], "cases": {"a": "B"}}},
}
HISTORY = (SuiteHistory((StoredRun("r", "c", day(0), Extent.PART, ("s",), True),), {"a": "B"}, "é", "digest"),)
STAMP = Stamp("main", 7, frozenset({8, 1}))


def stored(**changes):
    return json.dumps(STORED | changes).encode()


def test_the_stored_form_is_fixed():
    sample = (ROOT / "tests/formats/history-3.json").read_bytes()
    assert json.loads(dump_history(*parse_history(sample))) == json.loads(sample)


def test_the_second_version_is_still_read():
    assert parse_history(stored()) == (HISTORY, STAMP)


def test_a_run_is_stored_with_its_settings_totals_and_cases():
    cases = (
        Case("a", "Refund", Outcome.PASSED, tokens=10, latency_ms=99.6, fingerprint="f1"),
        Case("b", "b", Outcome.UNGRADED, tokens=5, latency_ms=float("nan"), agent_error=True),
    )
    run, policy = Run(2, cases, model="small"), Policy(min_pass_rate=Decimal("92.5"), quarantine=("b*",))
    outcomes = {case.key: outcome_of(case) for case in cases}
    written = SuiteHistory((run_on(0).describing(run, policy),), outcomes, names=names_of(run))
    [read], _ = parse_history(dump_history((written,)).encode())
    assert (read.cases, read.name_of("a"), read.name_of("b")) == ({"a": "P", "b": "E"}, "Refund", "b")
    snapshot = Snapshot({"a": "f1"}, {"a": 10, "b": 5}, {"a": 100})
    settings = {"model": "small", "min_pass_rate": Decimal("92.5"), "quarantine": ("b*",)}
    assert read.runs == (run_on(0, **settings, tokens=15, latency_ms=100, snapshot=snapshot),)


def test_only_the_newest_runs_keep_their_snapshots_and_partial_runs_take_none_from_whole_ones():
    extents = [Extent.WHOLE] * 12 + [Extent.PART] * 10
    runs = tuple(run_on(number, extent=extent, snapshot=Snapshot()) for number, extent in enumerate(extents))
    merged = SuiteHistory().merge(SuiteHistory(runs, {"a": "P" * 22}))
    assert [run.snapshot is not None for run in merged.runs] == [False] * 2 + [True] * 20


def test_the_newer_name_of_a_case_wins_whichever_copy_has_it():
    old, new = (SuiteHistory((run_on(day),), {"a": "P"}, names={"a": name}) for day, name in enumerate(["Old", "New"]))
    assert old.merge(new).name_of("a") == new.merge(old).name_of("a") == "New"


def test_suites_that_share_a_name_are_stored_apart():
    history = (replace(suite_of("P"), name="s", subject="1"), replace(suite_of("F"), name="s", subject="2"))
    assert parse_history(dump_history(history).encode())[0] == history


def test_every_outcome_and_a_run_without_a_time_survive_storing():
    history = (suite_of("PFBKS?-E"), SuiteHistory((StoredRun(None, None, extent=Extent.RERUN),), {"a": "P"}, "other"))
    assert parse_history(dump_history(history).encode()) == (history, None)


def test_the_first_version_is_still_read():
    suites = {"s": {"runs": [{"id": "r", "commit": None}], "cases": {"a": "P"}}}
    assert parse_history(stored(version=1, suites=suites))[0] == (
        SuiteHistory((StoredRun("r", None),), {"a": "P"}, "s"),
    )


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"{", "it is not JSON"),
        (b"[]", f'it lacks "format": "{FORMAT}"'),
        (stored(format="other"), f'it lacks "format": "{FORMAT}"'),
        (stored(suites={"s": {"runs": 1}}), "suites.s.runs is not valid"),
        (stored(suites={"s": {"runs": [RUN], "cases": {"a": "PP"}}}), "the outcomes of 'a' do not fit its runs"),
        (stored(suites={"s": {"runs": [RUN], "cases": {"a": "X"}}}), "the outcomes of 'a' do not fit its runs"),
    ],
)
def test_a_corrupt_history_says_why(content, why):
    with pytest.raises(CorruptHistory) as caught:
        parse_history(content)
    found = caught.value.finding
    assert (found.reason, found.cause, found.quotes) == (Reason.HISTORY_UNAVAILABLE, "The history is corrupt.", (why,))
    assert found.remedy.startswith("Restore or delete")


def test_the_size_limit_is_exact():
    assert parse_history(stored().ljust(MAX_BYTES))[0] == HISTORY
    with pytest.raises(CorruptHistory) as caught:
        parse_history(stored().ljust(MAX_BYTES + 1))
    assert caught.value.finding.quotes == ("it is larger than 32 MiB",)


def test_a_later_version_is_not_called_corrupt():
    with pytest.raises(GateError) as caught:
        parse_history(stored(version=4))
    found = caught.value.finding
    assert found.reason is Reason.HISTORY_UNAVAILABLE
    assert found.cause.startswith("The history has a format version")
    assert found.remedy == "Use the release that wrote it, or a later one."


def test_the_job_that_made_a_run_is_stored():
    stored = SuiteHistory((run_on(0, job=7),), {"a": "P"}, "Sales")
    assert parse_history(dump_history((stored,), None).encode())[0][0].runs[0].job == 7
