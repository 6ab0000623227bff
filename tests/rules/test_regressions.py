"""What the rule makes of a change, and what it spends. The first case is the one in question."""

from dataclasses import replace

import pytest

from bench.checks import MemoryPlatform
from gate.model.reason import Reason, finding
from gate.model.run import Case, Outcome, RunRequest
from tests.rules.scripted import BESIDE_BASE, CHOSEN, LOCAL, STAGING, STEADY, WHOLE, Main, checked

each_setup = pytest.mark.parametrize(
    "setup", [CHOSEN, WHOLE, BESIDE_BASE, STAGING, LOCAL], ids=["chosen", "whole", "base", "staging", "local"]
)
by_history = pytest.mark.parametrize("setup", [CHOSEN, WHOLE], ids=["chosen", "whole"])
by_base = pytest.mark.parametrize("setup", [BESIDE_BASE, STAGING, LOCAL], ids=["base", "staging", "local"])
THIRDS = ["FPP" * 9, "PFP" * 9, "PPF" * 9] * 10
"""Thirty cases, each of which fails every third run."""


@each_setup
def test_a_suite_that_passes_costs_one_run(setup):
    done = checked(setup, [], [STEADY])
    assert (done.green, done.cost) == (True, 1)


@each_setup
def test_a_flake_is_excused_by_passing_again_without_the_base(setup):
    done = checked(setup, ["FP"], [STEADY])
    assert (done.green, done.first, done.ran_base) == (True, "flaky", False) and done.cost <= 2


@each_setup
def test_five_cases_with_a_blemish_that_now_always_fail_are_regressions(setup):
    done = checked(setup, ["F"] * 5, ["PPPFPPPPPP"] * 5)
    assert (done.reason, done.judgement.count("regressed")) == ("regressions", 5)


@pytest.mark.parametrize("setup", [BESIDE_BASE, LOCAL], ids=["base", "local"])
def test_without_a_history_the_base_shows_a_break_in_few_starts(setup):
    done = checked(setup, ["F"])
    assert done.reason == "regressions" and len(done.platform.requests) <= 6 and done.cost < 3


@by_history
def test_a_case_that_never_passed_on_main_costs_nothing(setup):
    done = checked(setup, ["F"], ["FFF"])
    assert (done.green, done.first, done.cost) == (True, "broken-on-base", 1)


@by_history
def test_a_case_with_a_weak_record_that_is_not_run_again_is_called_just_that(setup):
    assert checked(setup, ["F"], ["FPFFPFFPFF"]).first == "not-rerun"


@by_history
def test_a_case_that_main_never_graded_has_no_baseline(setup):
    assert checked(setup, ["F"], ["???"]).reason == "no-baseline"


@by_history
def test_as_many_breaks_as_are_allowed_are_no_many_losses(setup):
    assert checked(setup, ["F"] * 6, [STEADY], max_regressions=6).green
    assert checked(setup, ["F"] * 7, [STEADY], max_regressions=6).reason == "regressions"


@each_setup
def test_a_bad_minute_is_not_many_losses(setup):
    assert checked(setup, ["FP"] * 10, ["P" * 30], size=40).green


@each_setup
def test_many_small_losses_block(setup):
    assert checked(setup, THIRDS, ["P" * 30], size=30).reason == "many-losses"


@by_base
def test_many_losses_that_the_base_shares_are_not_the_changes(setup):
    assert checked(setup, THIRDS, ["P" * 30], THIRDS[1:], size=29).green
    doubted = {"base_doubt": finding(Reason.BASE_UNTRUSTED)}
    assert checked(setup, THIRDS, ["P" * 30], THIRDS[1:], size=29, known=doubted).reason == "base-untrusted"


@each_setup
def test_a_hiccup_is_retried(setup):
    done = checked(setup, ["?P"], [STEADY], min_pass_rate=100, critical=("0",))
    assert (done.green, done.judgement.counts.passed) == (True, 20)


@each_setup
def test_a_case_that_keeps_ending_in_the_agents_error_is_a_regression(setup):
    assert checked(setup, ["E"], [STEADY]).reason == "regressions"


@by_history
@pytest.mark.parametrize("change", [["?"], ["E"] * 20], ids=["the judge", "everything"])
def test_an_outage_blames_nobody_and_does_not_use_up_the_budget(setup, change):
    done = checked(setup, change, [STEADY])
    assert done.reason == "regressions-unknown" and done.cost <= 3


@each_setup
def test_an_error_that_the_base_has_too_is_the_bases(setup):
    done = checked(setup, ["E"], [STEADY + "EEE"], ["E"])
    assert done.green and done.first in ("broken-on-base", "fails-on-base")


@by_base
@pytest.mark.parametrize("history", [None, [STEADY]])
def test_a_case_that_fails_on_a_working_base_is_excused(setup, history):
    done = checked(setup, ["F"], history, ["F"])
    assert (done.green, done.first) == (True, "fails-on-base")


@by_base
def test_a_base_that_fails_nearly_everything_excuses_nothing(setup):
    assert checked(setup, ["F"], None, ["F"] * 18).reason == "base-untrusted"


@by_base
def test_a_base_in_doubt_still_convicts_but_excuses_nothing(setup):
    known = {"base_doubt": finding(Reason.BASE_UNTRUSTED)}
    assert checked(setup, ["F"], [STEADY], ["F"], known=known).reason == "base-untrusted"
    assert checked(setup, ["F"], [STEADY], known=known).reason == "regressions"
    assert checked(setup, ["FP"], None, ["F"], known=known).green


@pytest.mark.parametrize(("history", "green"), [([STEADY], False), (["F" * 10], True), (None, True)])
def test_failing_with_both_files_is_no_excuse_for_a_steady_case_if_more_was_changed(history, green):
    assert checked(BESIDE_BASE, ["F"], history, ["F"], known={"other_changes": True}).green is green


def test_an_unchanged_file_does_not_switch_the_history_off():
    same = {"same_as_base": True}
    done = checked(BESIDE_BASE, ["F"] * 10, [STEADY], size=40, known=same)
    assert done.reason == "regressions" and "worse than the base branch's record" in done.judgement.findings[0].cause
    alone = checked(BESIDE_BASE, ["F"], known=same)
    assert (alone.green, alone.judgement.unchecked, alone.cost) == (True, True, 1)


@pytest.mark.parametrize("setup", [LOCAL, replace(LOCAL, runs_base=False)], ids=["base", "history"])
@pytest.mark.parametrize(("results", "reason"), [("F", "regressions"), ("E", "regressions"), ("FFP", "threshold-met")])
def test_a_case_that_the_change_adds_must_pass_at_least_once(setup, results, reason):
    done = checked(setup, [results], None if setup.runs_base else ["", STEADY], ["-"])
    assert (done.reason, done.judgement.cases[0].added) == (reason, True)


def test_a_new_case_on_a_hosted_platform_is_not_the_changes():
    done = checked(CHOSEN, ["F"], ["", STEADY])
    assert (done.green, done.first, done.cost) == (True, "new", 1)


def needs_the_suite(in_suite):
    """A case that fails whenever it runs alone."""
    results = iter(in_suite + in_suite[-1] * 20)
    return lambda request: "F" if request.keys else next(results)


@pytest.mark.parametrize("base", [None, "P", "alone too"])
def test_a_case_that_fails_only_alone_is_not_convicted(base):
    script = needs_the_suite("P") if base == "alone too" else "P"
    assert checked(replace(LOCAL, runs_base=bool(base)), [needs_the_suite("FP")], [STEADY], [script]).green


@pytest.mark.parametrize("history", [None, [STEADY]])
def test_a_break_is_not_excused_because_the_base_fails_the_case_alone(history):
    assert not checked(LOCAL, ["F"], history, [needs_the_suite("P")]).green


class ListsTheBase(MemoryPlatform):
    """The base has the cases from 1 to 39."""

    def run(self, request):
        listed = tuple(Case(str(number), "", Outcome.UNGRADED) for number in range(1, 40))
        return replace(super().run(request), base_cases=listed)


def test_the_bases_list_shows_added_and_removed_cases_without_a_run_of_it():
    assert checked(LOCAL, [], platform=ListsTheBase).reason == "suite-shrank"
    assert checked(LOCAL, [], platform=ListsTheBase, min_cases=20).green
    done = checked(LOCAL, ["F"], platform=ListsTheBase, size=39)
    assert (done.reason, done.judgement.removed, done.ran_base) == ("regressions", ("39",), False)


class BreaksOff(MemoryPlatform):
    def run(self, request):
        return replace(super().run(request), finding=finding(Reason.COMMAND_FAILED))


def test_the_rows_of_a_command_that_broke_off_are_no_pass_rate():
    assert checked(LOCAL, ["F"], [STEADY] * 9, platform=BreaksOff, size=2, min_pass_rate=90).reason == "command-failed"


class IgnoresTheChoice(MemoryPlatform):
    def run(self, request):
        return replace(super().run(RunRequest(of_base=request.of_base)), whole=bool(request.keys))


@pytest.mark.parametrize("budget", [1, 2, 3, 8])
@pytest.mark.parametrize("history", [None, [STEADY]])
def test_a_command_that_ignores_the_choice_is_paid_in_whole_runs(budget, history):
    done = checked(LOCAL, ["F"], history, platform=IgnoresTheChoice, confirm_runs=budget)
    assert not done.green and done.cost <= 1 + budget


@each_setup
def test_a_miss_of_the_threshold_by_luck_is_judged_on_more_runs(setup):
    lucky = checked(setup, ["FP"] * 3, [STEADY], min_pass_rate=90)
    assert (lucky.green, lucky.judgement.pool.runs > 1, lucky.judgement.counts.passed) == (True, True, 17)
    assert checked(setup, ["FP"] * 3, [STEADY], min_pass_rate=90, max_regressions=None).reason == "below-threshold"


@by_history
@pytest.mark.parametrize(("change", "history"), [(["FP"] * 10, [STEADY]), (["F"] * 3, ["F" * 10] * 3)])
def test_a_miss_that_is_no_luck_buys_nothing(setup, change, history):
    done = checked(setup, change, history, min_pass_rate=90)
    assert (done.reason, done.cost) == ("below-threshold", 1)


@each_setup
@pytest.mark.parametrize("policy", [{"critical": ("0",)}, {"min_pass_rate": 100}], ids=["critical", "rate"])
@pytest.mark.parametrize("base", "PF")
def test_the_author_is_told_if_the_base_does_no_better(setup, policy, base):
    done = checked(setup, ["F"], None if setup.runs_base else [base * 10], [base], **policy)
    assert done.reason in ("critical-failed", "below-threshold") and done.ran_base == setup.runs_base
    assert ("The base does no better" in done.remedy) == (base == "F")


@pytest.mark.parametrize("setup", [BESIDE_BASE, LOCAL], ids=["base", "local"])
def test_a_missed_threshold_still_says_which_cases_the_change_broke(setup):
    assert checked(setup, ["F"], size=4, min_pass_rate=90).first == "regressed"
    inherited = checked(setup, ["F"] * 3, None, ["F"] * 3, size=8, min_pass_rate=90)
    assert inherited.judgement.count("fails-on-base") == 3 and "not at fault" in inherited.remedy


def test_a_base_that_fails_nearly_everything_does_not_take_the_blame_for_the_rate():
    assert "not at fault" not in checked(LOCAL, ["F"] * 5, None, ["F"] * 19, min_pass_rate=90).remedy


def test_beside_a_break_the_cases_that_fail_on_both_sides_are_the_bases():
    done = checked(BESIDE_BASE, ["F"] * 3, None, ["P", "F", "F"])
    assert [each.classification for each in done.judgement.cases[:3]] == ["regressed", *["fails-on-base"] * 2]


@pytest.mark.parametrize(
    ("base", "doubt", "reason"),
    [("E", None, "threshold-met"), ("?", None, "regressions-unknown"), ("E", Reason.BASE_UNTRUSTED, "base-untrusted")],
)
def test_a_base_that_never_grades_a_failing_case_is_not_asked_for_ever(base, doubt, reason):
    done = checked(LOCAL, ["F"], None, [base], known={"base_doubt": doubt and finding(doubt)})
    assert done.reason == reason and done.cost < 3


@each_setup
def test_critical_stays_literal(setup):
    assert checked(setup, ["FP"], [STEADY], critical=("0",)).reason == "critical-failed"


@by_history
@pytest.mark.parametrize("outcome", "FE")
def test_a_break_on_main_is_mains_until_the_case_passes_again(setup, outcome):
    main = Main(setup)
    assert main.push([outcome], "breaking").reason == "regressions"
    again, innocent = main.push([outcome], "breaking"), main.pull_request([outcome])
    assert (again.reason, again.cost, innocent.green, innocent.cost) == ("regressions", 1, True, 1)
    assert main.push(["PF"]).green and main.pull_request(["F"]).green
    assert main.push([], "breaking").green and main.push([]).green
    assert main.pull_request(["F"]).reason == "regressions"


@by_base
@pytest.mark.parametrize("outage", [["F"] * 5, ["F"] * 20, THIRDS[:20]], ids=["some", "all", "many losses"])
def test_an_outage_on_main_unguards_nothing_where_the_base_can_be_run(setup, outage):
    main = Main(setup)
    assert not main.push(outage).green
    assert not main.pull_request(["F"]).green


@by_history
def test_after_many_losses_on_main_nothing_is_bought_anew_and_the_commit_can_turn_green(setup):
    main = Main(setup, size=30, runs=30)
    assert [main.push(THIRDS, "losing").reason for _ in range(2)] == ["many-losses"] * 2
    assert main.pull_request(THIRDS).green
    assert main.push([], "losing", baseline_runs=30).green
    assert main.push([], baseline_runs=30).cost == 1
    assert main.pull_request(THIRDS).reason == "many-losses"
