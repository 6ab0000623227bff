"""The shape and the size of each report."""

import gzip
import json
import re
from xml.etree import ElementTree

import pytest
import yaml

from gate.report.outputs import DESCRIPTIONS
from gate.simulator.agent import Agent, Exchange
from gate.simulator.server import Reply
from gate.simulator.support_suite import support_suite
from tests.support.github import HEAD
from tests.support.world import AGENT, ROOT, cases


def above_the_fold(markdown):
    return markdown.partition("<details>")[0].strip()


def visible(markdown):
    return [line for line in above_the_fold(markdown).splitlines() if line]


def test_a_red_report_says_what_broke_why_and_what_to_do(real):
    world = real(support_suite("Refund window", "Boot sizing", "Shipping to Canada", seconds=0.01))
    ran = world.action(name="Support agent")
    assert visible(ran.summary)[0] == "### ❌ Support agent: 17 of 20 passed (85.0%), needs 90%"
    for text in (
        "Refund window",
        "within 14 days",
        "policy allows 30",
        "returns-policy.pdf",
        "What to do",
    ):
        assert text in "\n".join(visible(ran.summary))
    for fact in ("Model", " tokens", "Latency", f"Commit: `{HEAD[:7]}`", "Store hours"):
        assert fact in ran.summary.partition("<details>")[2]
    assert len(re.findall(r"^::", ran.log, re.MULTILINE)) == 1
    assert world.comment.partition("\n")[2] == ran.summary


def test_a_green_report_is_short(virtual):
    assert visible(virtual("P" * 19 + "F").action(name="Support").summary) == [
        "### ✅ Support: 19 of 20 passed (95.0%), needs 90%",
        "**OK to merge.** Tested the agent as it is deployed, not a file of this commit.",
    ]


def test_every_output_is_written_on_every_path(virtual):
    assert virtual().action().outputs.keys() == virtual().action(platform="").outputs.keys() == DESCRIPTIONS.keys()


def fields_of(old, new):
    """`new` without the fields that were added since `old`. A remedy is for people, and may be reworded."""
    if isinstance(old, dict):
        new = new | {"remedy": old["remedy"]} if new.get("remedy") else new
        return {name: fields_of(value, new[name]) for name, value in old.items()}
    if isinstance(old, list):
        return [fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_json_report_keeps_every_field_of_version_1(virtual):
    world = virtual(
        [Exchange("Refund window", "fail", answer="14 days", reason="Wrong", sources=("a.pdf",), seconds=2)]
    )
    run_id = world.action(json_report="new/folder/r.json", name="Support").outputs["run-id"]
    written = world.read("new/folder/r.json").replace(run_id, "RUN").replace(world.url, "https://chat.example.com")
    sample = json.loads((ROOT / "tests/formats/report-1.json").read_text())
    assert fields_of(sample, json.loads(written)) == sample


@pytest.mark.parametrize(
    ("marks", "inputs", "totals"),
    [
        ("PPFF?", {"quarantine": "Case 4"}, ["5", "1", "1", "1"]),
        ("", {}, ["1", "0", "1", "0"]),
        ("P" * 9 + "-", {}, ["10", "0", "1", "0"]),
        ("P", {"min_pass_rate": "x"}, ["1", "0", "1", "0"]),
    ],
)
def test_junit_never_looks_greener_than_the_run(virtual, marks, inputs, totals):
    world = virtual(marks)
    world.action(junit_report="r.xml", **inputs)
    [suite] = ElementTree.parse(world.workspace / "r.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == totals


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["word " * 1640, "🙂" * 2048, "`" * 8192], ids=range(3))
def test_a_thousand_long_failures_fit_by_whole_cases(virtual, answer):
    world = virtual(cases("F" * 1000, answer=answer, reason=answer))
    world.simulator.cap = 1000
    ran = world.action()
    for text, limit in ((world.comment, 65_535), (ran.summary, 2**20)):
        shown, left_out = text.count("❌ **Case"), re.search(r"Left out for size: (\d+)", text)
        assert len(text.encode()) <= limit and "0 of 1000 passed" in text and "What to do" in text
        assert shown and shown + int(left_out[1] if left_out else 0) == 1000
        assert text.count("<details>") == text.count("</details>")


@pytest.mark.slow
def test_fifty_failing_suites_fit_one_comment(virtual):
    world = virtual()
    world.simulator.agents = {f"a{n}": Agent(cases("F" * 30, answer="🙂" * 2000)) for n in range(50)}
    suites = [{"agent-id": key, "name": key + "|🙂" * 90} for key in world.simulator.agents]
    world.write("evals.yml", yaml.dump({"suites": suites}))
    assert not world.action(agent_id=None, config="evals.yml").warnings
    assert "0 of 50 suites passed" in world.comment and "Left out for size" in world.comment


@pytest.mark.parametrize("declared", [True, False])
def test_a_reply_past_the_size_limit_is_refused(virtual, monkeypatch, declared):
    monkeypatch.setattr("gate.platforms.hosted.http.MAX_REPLY_BYTES", 5000)
    world = virtual(cases("P", answer="x" * 6000))
    if not declared:
        world.front.fault("/runs/.", lambda request, app: Reply(200, chunks=iter(lambda: b" " * 999, b"")))
    assert world.action().outcome == (3, "inconclusive", "reply-too-large")


def test_a_reply_that_is_compressed_twice_is_refused(virtual):
    world = virtual()
    packed = gzip.compress(gzip.compress(b'{"data": []}'))
    world.front.fault(".", Reply(200, headers={"Content-Encoding": "gzip, gzip"}, chunks=[packed]))
    assert world.action().outputs["reason"] == "reply-too-large"


def test_a_failed_write_keeps_the_old_file_and_the_verdict(virtual, monkeypatch):
    def full_disk(result):
        yield "{"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("gate.report.json_report.render", full_disk)
    world = virtual()
    ran = world.action(json_report=world.write("r.json", "old"))
    assert (ran.code, world.read("r.json"), len([*world.workspace.iterdir()])) == (0, "old", 1)
    assert "No space left" in ran.warnings[0] and AGENT in world.comment
