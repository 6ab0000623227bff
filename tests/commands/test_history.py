"""Regressions, and where their history comes from."""

import json
from dataclasses import replace

import pytest

from gate.rules import history, history_format
from gate.rules.classification import classify
from gate.simulator.agent import Exchange, error
from tests.support.github import HEAD
from tests.support.world import AGENT, ROOT, cases, pull_request

NAME = f"chatvia {AGENT}"
GATED = {"history_file": "history.json", "max_regressions": 0, "min_pass_rate": 0}


def stored(*strips, name=NAME):
    marks = {f"Case {number}": strip for number, strip in enumerate(strips, 1)}
    return history_format.dump({name: history.Past((history.Entry(None, None),) * len(strips[0]), marks)})


def steady(world, size=3):
    world.write("history.json", stored(*["P" * 10] * size))
    return world


def test_from_a_push_on_main_through_the_artifact_to_a_red_pull_request(real):
    world = real("P" * 20)
    world.store_artifacts()
    world.on("push")
    first = world.action(history_file="out/history.json", max_regressions=0)
    assert first.code == 0 and "regressions not checked (no history yet)" in first.summary.splitlines()[0]
    world.github.upload(first.outputs["history-artifact"], world.read("out/history.json"))
    (world.workspace / "out/history.json").unlink()

    world.on("pull_request", pull_request(), ref="refs/pull/7/merge")
    world.agent.cases = cases("P" * 19 + "F")
    ran = world.action(history_file="out/history.json", max_regressions=0)
    assert (ran.outcome, ran.outputs["pass-rate"], world.starts) == ((1, "fail", "regressions"), "95.0", 4)
    assert "`Case 20`** · regressed\n\n- 🟩 → 🟥🟥🟥" in world.comment and "3 runs spent" in world.comment
    assert "100.0% on the base branch" in world.comment
    assert not (world.workspace / "out/history.json").exists()


@pytest.mark.parametrize(
    ("strip", "now", "extra", "expected"),
    [
        ("PPPP", "P", "", None),
        ("PPPP", "F", "FF", "regressed"),
        ("P?P-", "F", "?", "regressed"),
        ("F" + "P" * 10, "F", "", "regressed"),
        ("PPPP", "F", "FP", "flaky"),
        ("PFPP", "F", "", "flaky"),
        ("PFPP", "P", "", "flaky"),
        ("PPFF", "F", "", "still failing"),
        ("FFFF", "P", "", "fixed"),
        ("FFFP", "P", "", None),
        ("PPPP", "?", "", None),
        ("????", "F", "", "new"),
        ("", "F", "", "new"),
    ],
)
def test_classes(strip, now, extra, expected):
    assert classify(strip, now, extra) == expected


@pytest.mark.parametrize(
    ("runs", "inputs", "reason", "regressions", "starts"),
    [
        (["PPP"], {}, "threshold-met", "0", 1),
        (["FPP", "PFF"], {}, "threshold-met", "0", 2),
        (["FPP", "FPP", "PPP"], {}, "threshold-met", "0", 3),
        (["FFP", "PFP"], {"max_regressions": 1}, "threshold-met", "1", 2),
        (["FPP"], {"max_regressions": 1}, "threshold-met", "1", 1),
        (["FPP"], {"max_regressions": None}, "threshold-met", "1", 1),
        (["FPP"], {"quarantine": "Case 1"}, "threshold-met", "0", 1),
        (["FPP"], {"confirm_runs": 0}, "regressions", "1", 1),
        (["FPP", "?PP", "FPP"], {}, "regressions", "1", 3),
        (["FPP", "?PP"], {}, "regressions-unknown", "1", 3),
        (["?PP"], {}, "regressions-unknown", "0", 1),
        (["---"], {}, "regressions-unknown", "0", 1),
        (["-PP"], {}, "regressions-unknown", "0", 1),
        (["FPP", "PPP"], {"min_pass_rate": 90}, "below-threshold", "1", 1),
        (["FPP", "PPP"], {"critical": "Case 1"}, "critical-failed", "1", 1),
    ],
    ids=str,
)
def test_confirming(virtual, runs, inputs, reason, regressions, starts):
    world = steady(virtual(runs[0]))
    world.agent.later = [cases(marks) for marks in runs[1:]]
    ran = world.action(**GATED | inputs)
    assert (ran.outputs["reason"], ran.outputs["regressions"], world.starts) == (reason, regressions, starts)


def test_run_id_spends_nothing_on_confirming(virtual):
    world = steady(virtual("FPP"))
    ran = world.action(**GATED, run_id=world.simulator.begin(AGENT).id)
    assert (ran.outputs["reason"], world.starts) == ("regressions-unknown", 1)


def test_a_confirming_run_that_cannot_start_is_inconclusive(virtual):
    world = steady(virtual("FPP"))
    world.front.fault("POST", lambda request, app: setattr(app, "quota_left", not app.runs) or app(request))
    ran = world.action(**GATED)
    assert (ran.outcome, ran.counts) == ((3, "inconclusive", "quota"), (2, 1, 0))


def test_cases_that_share_a_name_are_compared_in_any_order(virtual):
    def twins(marks):
        return [replace(case, name="Twin") for case in cases(marks)]

    world = virtual(twins("PPF"))
    world.cli(**GATED)
    world.agent.cases = twins("FPP")
    assert world.action(**GATED).outputs["regressions"] == "0"
    world.agent.cases = twins("FPF")
    assert world.action(**GATED).outputs["regressions"] == "1"


def test_the_report_names_each_class_and_leads_with_regressions(virtual):
    world = virtual([*cases("FFFPP"), Exchange("Added")])
    world.write("history.json", stored("FFFFFF", "PFPFPP", "PPPPPP", "FFFFFF", "PPPPPP", "PPPPPP"))
    text = world.action(**GATED, quarantine="Case 5").summary
    assert text.index("· regressed") < text.index("· still failing") < text.index("· flaky")
    for line in ("Fixed: `Case 4`", "New: `Added`", "Removed: `Case 6`", "ready to leave `quarantine`: `Case 5`"):
        assert line in text


@pytest.mark.parametrize(
    ("event", "options", "marks", "adds"),
    [
        ("push", {}, "PPP", True),
        ("schedule", {}, "PPP", True),
        ("push", {}, "FFF", False),
        ("push", {}, "???", False),
        ("push", {"ref": "refs/heads/feature", "sha": HEAD}, "PPP", False),
        ("pull_request", {"payload": pull_request()}, "PPP", False),
        ("merge_group", {"payload": {"merge_group": {"base_ref": "refs/heads/main"}}}, "PPP", False),
    ],
)
def test_only_a_passing_run_outside_a_change_adds_to_the_history(virtual, event, options, marks, adds):
    world = steady(virtual(marks))
    world.on(event, **options)
    world.action(history_file="history.json", fail_on="never")
    assert len(json.loads(world.read("history.json"))["suites"][NAME]["runs"]) == 10 + adds


def test_a_gitlab_merge_request_does_not_add_to_the_history(virtual):
    world = virtual()
    assert world.cli(history_file="history.json", env={"CI_MERGE_REQUEST_IID": "4"}).code == 0
    assert not (world.workspace / "history.json").exists()


def test_the_history_is_bounded_keeps_other_suites_and_holds_no_answers(virtual):
    world = virtual(cases("PP", answer="ANSWER1"))
    world.write("history.json", stored("PF", name="Other"))
    for _ in range(22):
        world.cli(history_file="history.json")
    world.agent.cases = cases("F")
    world.cli(history_file="history.json", run_id=world.simulator.runs[-1].id)
    suites = history_format.parse(world.read("history.json").encode())
    assert (suites["Other"].cases, suites[NAME].cases["Case 1"]) == ({"Case 1": "PF"}, "P" * 20)
    assert len({entry.id for entry in suites[NAME].runs}) == 20 and "ANSWER1" not in world.read("history.json")


@pytest.mark.parametrize(
    "content",
    ["", "{", "[]", "[" * 99_999, stored("PX"), stored("PP", "P"), stored("P").replace('"version": 1', '"version": 2')],
    ids=range(7),
)
def test_a_corrupt_history_is_left_alone_and_nothing_is_paid_in_vain(virtual, content):
    world = virtual()
    world.on("push")
    world.write("history.json", content)
    assert (world.action(**GATED).outcome, world.starts) == ((3, "inconclusive", "history-unavailable"), 0)
    ran = world.action(history_file="history.json")
    assert (ran.code, len(ran.warnings), world.read("history.json")) == (0, 1, content)


def test_a_version_1_file_opens_as_windows_saves_it(virtual):
    world = virtual("FPP")
    sample = (ROOT / "tests/formats/history-1.json").read_text()
    world.write("history.json", "\ufeff" + sample.replace("\n", "\r\n"))
    assert world.action(**GATED, name="Support").outputs["reason"] == "regressions"


@pytest.mark.parametrize(
    "forged",
    [{"fork": True}, {"event": "pull_request"}, {"event": "issue_comment"}, {"branch": "x"}, {"expired": True}],
)
def test_only_the_base_branchs_newest_own_artifact_counts(virtual, forged):
    world = virtual("F")
    world.store_artifacts()
    name = world.action().outputs["history-artifact"]
    world.github.upload(name, stored("FF"))
    world.github.upload(name, stored("PP").encode(), zipped=False)
    for _ in range(3):
        world.github.upload(name, stored("FF"), **forged)
    assert world.action(**GATED).outputs["reason"] == "regressions"


@pytest.mark.parametrize("trouble", ["denied", "download", "zip", "bomb"])
def test_a_history_that_cannot_be_fetched_is_inconclusive_and_not_replaced(virtual, trouble):
    world = virtual()
    world.store_artifacts()
    world.on("push")
    name = world.action().outputs["history-artifact"]
    content = {"zip": b"PK broken", "bomb": b" " * (history_format.MAX_BYTES * 2)}.get(trouble, stored("P"))
    world.github.upload(name, content, zipped=trouble != "zip")
    world.github.denied = {"actions: read"} if trouble == "denied" else set()
    if trouble == "download":
        world.github_front.fault("/zip", error(500, ""))
    assert world.action(**GATED).outcome == (3, "inconclusive", "history-unavailable")
    assert world.action(history_file="history.json").code == 0
    assert not (world.workspace / "history.json").exists()
