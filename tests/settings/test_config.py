"""Several suites in one step, and the file that lists them."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from gate.settings.resolve import resolve
from gate.simulator.agent import Agent
from tests.support.world import AGENT, ROOT, cases

SAMPLE = (ROOT / "tests/formats/config-1.yml").read_text()
FROM_FILE = {"platform": None, "agent_id": None, "config": "evals.yml"}
BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 12)) + "<<: *a11"


@pytest.mark.parametrize(
    "content", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), SAMPLE.encode("utf-16")], ids=range(3)
)
def test_a_version_1_file_keeps_its_ids_as_typed(virtual, content):
    world = virtual()
    world.simulator.agents |= {"0123": Agent(cases("PP")), "12e4": Agent(cases("PFF"))}
    world.write("evals.yml", content)
    ran = world.action(**FROM_FILE)
    assert (ran.code, ran.counts) == (0, (3, 1, 0))
    assert "✅ Customer agents: 2 of 2 suites passed" in world.comment


def test_platforms_mix_and_one_suites_error_keeps_the_others(real):
    world = real("PF")
    other, front, url = world.serve("responsecx", {"r1": Agent(cases("PPP"))})
    world.env |= {"CHATVIA_API_KEY": world.simulator.key, "CHATVIA_BASE_URL": world.url}
    world.env |= {"RESPONSECX_API_KEY": other.key, "RESPONSECX_BASE_URL": url}
    suites = [{"agent-id": "gone"}, {"agent-id": AGENT}, {"agent-id": "r1", "platform": "responsecx"}]
    world.write("evals.yml", yaml.dump({"platform": "chatvia", "suites": suites}))
    assert "cannot serve several platforms" in world.action(**FROM_FILE).log
    ran = world.action(**FROM_FILE, api_key=None, base_url=None, json_report="r.json")
    assert (ran.outcome, ran.counts) == ((2, "fail", "below-threshold"), (4, 1, 0))
    reasons = [suite["reason"] for suite in json.loads(world.read("r.json"))["suites"]]
    assert reasons == ["agent-not-found", "below-threshold", "threshold-met"]
    assert "1 of 3 suites passed, 1 failed, 1 inconclusive" in world.comment and len(front.requests) == 1


def test_suites_run_side_by_side_within_the_start_limit(virtual):
    world = virtual()
    world.simulator.agents |= {f"a{number}": Agent(cases("PP", seconds=10)) for number in range(8)}
    world.write("evals.yml", "platform: chatvia\nsuites:\n" + "".join(f"- agent-id: a{n}\n" for n in range(8)))
    assert (world.action(**FROM_FILE).code, world.front.count("POST")) == (0, 8)
    assert [round(run.began - world.simulator.runs[0].began) for run in world.simulator.runs] == [0] * 6 + [61] * 2


def test_many_suites_stay_within_the_rate_limit_while_polling(virtual):
    world, statuses = virtual(), set()
    slow_last = cases("P" * 9, seconds=0.1) + cases("P", seconds=70)
    world.simulator.agents |= {f"a{number}": Agent(slow_last) for number in range(6)}
    world.front.edit(".", lambda reply: statuses.add(reply.get("message")))
    world.write("evals.yml", "platform: chatvia\nsuites:\n" + "".join(f"- agent-id: a{n}\n" for n in range(6)))
    assert (world.action(**FROM_FILE).code, statuses) == (0, {None})


def settings(tmp_path, monkeypatch, text, **inputs):
    monkeypatch.chdir(tmp_path)
    Path("evals.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
    environ = {"VAPI_API_KEY": "key", "RETELL_API_KEY": "key"}
    return resolve({"config": "evals.yml", **inputs}, environ, in_actions=True)


def test_precedence_and_merge_keys(tmp_path, monkeypatch):
    text = """
    Platform: Retell
    min_pass_rate: 70
    confirm-runs: 1
    critical: [A]
    suites:
      - &first {agent-id: a, min-pass-rate: 80, confirm-runs: 3, critical: []}
      - {<<: *first, agent-id: b}
      - {agent-id: c, critical: ~}
    """
    suites = settings(tmp_path, monkeypatch, text, **{"confirm-runs": "5"}).suites
    found = [
        (each.agent_id, each.policy.min_pass_rate, each.policy.confirm_runs, each.policy.critical) for each in suites
    ]
    assert found == [("a", 80, 5, ()), ("b", 80, 5, ()), ("c", 70, 5, ("A",))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "platform: retell\nagent-id: a\nmin-pas-rate: 9",
            "evals.yml:3: 'min-pas-rate' is not a setting. Did you mean 'min-pass-rate'?",
        ),
        ("name: a\n\nname: b", "evals.yml:3: 'name' is set twice, first on line 1"),
        ("platform: retell\nsuites:\n- agent-id: a\n  limit: 3", "evals.yml:4: limit: Retell cannot honour it"),
        ("platform: retell\nsuites:\n- agent-id: a\n- name: b", "evals.yml:4: agent-id: it is required"),
        ("platform: retell\nsuites:\n- agent-id: a\n- agent-id: a", "would be paid for twice"),
        ("platform: retell\nsuites:\n- {agent-id: a, name: N}\n- {agent-id: b, name: N}", "two are named 'N'"),
        ("suites:\n- timeout: 5m", "evals.yml:2: timeout holds for the whole step"),
        ("min-pass-rate: 0.9", "evals.yml:1: min-pass-rate: '0.9' is ambiguous"),
        *(
            (f"{name}: x", f"{name} cannot be set in a file")
            for name in ("base-url", "api-key", "allow-http", "github-token")
        ),
        ("json-report: ../outside.json", "must stay inside"),
        ("junit-report: .git/config", "must stay inside"),
        ('json-report: "a\\0b"', "NUL"),
        ('instructions-file: "\\ud800"', "broken character"),
        ("critical:\n- Refunds: 30 days", "evals.yml:1: critical must be plain text"),
        ("critical:\n- *refund*", "evals.yml:2: not valid YAML"),
        ("a:\n\tb: 1", "evals.yml:2: not valid YAML"),
        ("suites: []", "`suites` must list 1 to 50"),
        ("version: 2", "reads `version: 1` only"),
        ("", "expected settings"),
        ("name: é".encode("cp1252"), "Save it as UTF-8"),
        ("#" * 300_000, "larger than 256 KiB"),
        ("a: " + "[" * 5000, "nests too deeply"),
        ("&a\n<<: *a", "an alias holds itself"),
        (BOMB, "aliases expand"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_names_its_place_and_cause(tmp_path, monkeypatch, text, message):
    resolved = settings(tmp_path, monkeypatch, text)
    assert message in "\n".join(resolved.errors) and not resolved.suites


def test_a_file_cannot_choose_which_vendor_gets_the_key(tmp_path, monkeypatch):
    text, key = "platform: retell\nagent-id: a", {"api-key": "for-another-vendor"}
    assert "would choose which vendor" in settings(tmp_path, monkeypatch, text, **key).errors[0]
    assert settings(tmp_path, monkeypatch, text, platform="retell", **key).suites


def test_the_schema_accepts_the_sample_and_rejects_a_wrong_key():
    validator = jsonschema.Draft7Validator(json.loads((ROOT / "schema/config.json").read_text()))
    assert validator.is_valid(yaml.safe_load(SAMPLE))
    assert not validator.is_valid({"base-url": "x"}) and not validator.is_valid({"suites": [{"timeout": 1}]})
