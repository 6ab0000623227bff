"""What a past says of each case, and of the suite."""

from dataclasses import replace

import pytest

from gate.history.baseline import CaseHistory, Health, baseline_of
from gate.history.model import Extent, SuiteHistory
from tests.rules.unit.making import day, entry, past


def record(checks):
    """Spaces part the checks."""
    runs = [entry(number) for number, outcomes in enumerate(checks.split()) for _ in outcomes]
    return baseline_of(SuiteHistory(tuple(runs), {"a": checks.replace(" ", "")})).records["a"]


@pytest.mark.parametrize(
    ("checks", "outcomes", "health", "since"),
    [
        ("P F ? - P", "PFP", Health.SOUND, None),
        ("P F P BBB", "PFP", Health.BROKEN, "c3"),
        ("P B KP", "P", Health.BROKEN, "c1"),
        ("P B F", "P", Health.BROKEN, "c1"),
        ("P B ? K", "P", Health.BROKEN, "c1"),
        ("P BB K PP F", "PPPF", Health.SOUND, None),
        ("P B ? P", "PP", Health.SOUND, None),
        ("K", "", Health.BROKEN, None),
        ("P B P K", "PP", Health.BROKEN, None),
        ("P S", "PF", Health.DOUBTED, "c1"),
        ("P S F", "PFF", Health.DOUBTED, "c1"),
        ("P S FP", "PFFP", Health.DOUBTED, "c1"),
        ("P SS P", "PFFP", Health.SOUND, None),
        ("P SS F", "P", Health.BROKEN, "c1"),
        ("P S B", "P", Health.BROKEN, "c1"),
    ],
)
def test_a_break_lasts_until_a_clean_check_and_stays_out_of_the_marks(checks, outcomes, health, since):
    found = record(checks)
    assert (found.outcomes, found.health, found.since) == (outcomes, health, since)


def test_the_strip_keeps_the_stored_marks():
    assert (record("P S B K ? -").strip, record("P F ?").strip) == ("PSBK?-", "PF?")


@pytest.mark.parametrize(
    ("strip", "outcomes"),
    [
        ("FFFFFPPP", "PPP"),
        ("FFFFFPP", "FFFFFPP"),
        ("FFFFPPP", "FFFFPPP"),
        ("PFFFFF" + "P" * 8, "P" * 8),
        ("PFFFFF" + "P" * 7, "PFFFFF" + "P" * 7),
    ],
)
def test_a_mended_case_is_judged_by_what_it_did_since(strip, outcomes):
    assert record(strip).outcomes == outcomes


@pytest.mark.parametrize(
    ("outcomes", "health", "failing", "awaits_recovery", "reliable"),
    [
        ("PPPFF", Health.SOUND, False, False, True),
        ("PPFF", Health.SOUND, False, False, False),
        ("PPPPFFF", Health.SOUND, True, False, False),
        ("FFFFFPP", Health.SOUND, False, True, False),
        ("PPP", Health.BROKEN, True, True, False),
    ],
)
def test_a_records_traits(outcomes, health, failing, awaits_recovery, reliable):
    found = CaseHistory(outcomes, outcomes, health)
    assert (found.failing, found.awaits_recovery, found.reliable) == (failing, awaits_recovery, reliable)


def test_an_empty_past_is_no_baseline():
    assert baseline_of(SuiteHistory()) is None


def test_partial_runs_count_only_for_a_partial_run():
    runs = (entry(0), entry(1, extent=Extent.PART), entry(2), entry(3, extent=Extent.EXTRA))
    baseline = baseline_of(SuiteHistory(runs, {"a": "PPPP"}))
    assert (baseline.whole_runs, baseline.runs(partial=False), baseline.runs(partial=True)) == ((0, 2), 2, 3)


def test_the_expected_cases_are_those_of_the_latest_whole_run_of_the_scope():
    runs = (entry(0, scope=("x",)), entry(1), entry(2), entry(3, extent=Extent.PART))
    before = SuiteHistory(runs, {"a": "P---", "b": "-P--", "c": "--?-", "d": "---P"})
    assert [baseline_of(before, scope).expected for scope in [("x",), (), ("y",)]] == [{"a"}, {"c"}, {"c"}]


def test_confirmed_losses_start_the_records_afresh():
    runs = (entry(0), entry(1, extent=Extent.PART), entry(2), entry(2, losses=True), entry(3))
    baseline = baseline_of(SuiteHistory(runs, {"a": "PPFFF", "b": "FPPSP"}))
    assert [each.outcomes for each in baseline.records.values()] == ["FFF", "PFP"]
    assert (baseline.whole_runs, baseline.partial_runs) == ((2, 3, 4), 0)


@pytest.mark.parametrize(("passes", "columns"), [(2, (2, 3, 4)), (3, (0, 1, 4))])
def test_a_check_that_makes_good_three_quarters_of_a_loss_brings_the_earlier_runs_back(passes, columns):
    runs = (entry(0), entry(1), entry(2, losses=True), entry(3), entry(4))
    strips = {key: "PPFF" + mark for key, mark in zip("abcd", ("P" * passes).ljust(4, "F"), strict=True)}
    assert baseline_of(SuiteHistory(runs, strips)).whole_runs == columns


@pytest.mark.parametrize(("passes", "columns"), [(6, (1, 2)), (7, (0, 2))])
def test_a_partial_loss_is_made_good_by_three_quarters_of_what_was_lost(passes, columns):
    runs = (entry(0), entry(1, losses=True), entry(2))
    results = zip("P" * 8, "PPPPFFFF", ("P" * passes).ljust(8, "F"), strict=True)
    strips = {str(number): "".join(outcomes) for number, outcomes in enumerate(results)}
    assert baseline_of(SuiteHistory(runs, strips)).whole_runs == columns


@pytest.mark.parametrize(("lost_in", "outcomes"), [(Extent.WHOLE, "FP"), (Extent.PART, "PP")])
def test_a_part_of_the_suite_cannot_make_good_a_loss_in_the_whole(lost_in, outcomes):
    runs = (entry(0), entry(1, extent=lost_in, losses=True), entry(2, extent=Extent.PART))
    assert baseline_of(SuiteHistory(runs, {"a": "PFP", "b": "PF-"})).records["a"].outcomes == outcomes


def test_a_commit_is_held_to_what_it_is_known_to_have_done():
    before = replace(past("PBP", "PPB"), runs=(entry(0), entry(1, losses=True), entry(2, commit=None, at=day(2))))
    found = [baseline_of(before, commit=commit) for commit in ("c1", "c0", None)]
    assert [(each.broken_here, each.lost_here) for each in found] == [({"a"}, True), (set(), False), (set(), False)]
