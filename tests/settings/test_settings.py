"""Settings as people type them."""

import os

import pytest

from gate.model import values
from gate.settings.resolve import resolve
from tests.support.world import AGENT

BAD = (2, "inconclusive", "bad-settings")


def test_all_mistakes_come_at_once_before_any_request(real):
    world = real()
    ran = world.action(platform="chatvea", min_pass_rate="0.9", allow_http="ture", fail_on="nevr", timeout="soon")
    assert (ran.outcome, world.front.requests) == (BAD, [])
    for expected in ("Did you mean 'chatvia'?", "Write 90% or 0.9%", "Did you mean 'true'?", "'never'?", "90s, 15m"):
        assert expected in ran.log and expected in ran.summary


def test_untidy_values_just_work(real):
    world = real("P" * 9 + "F")
    ran = world.action(
        platform=" Chatvia ",
        min_pass_rate="90 %",
        api_key=world.simulator.key + "\r\n",
        base_url=world.url + "/api/v1/",
        agent_id=f" {AGENT}\n",
        allow_http="TRUE",
        comment_mode="On-Failure",
        timeout="",
    )
    assert ran.outcome == (0, "pass", "threshold-met")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("min_pass_rate", each) for each in ("1", "101", "nan", "inf", "-5", "9e1", "92,5", "٩٠", "1_0")),
        *(
            ("timeout", each)
            for each in ("0", "-1", "500ms", "25h", "nan", "1 day", "1h30", "1:30", "30m30m", "24h1s", "1hh")
        ),
        *(("agent_id", each) for each in (None, "../admin", "..", "a/b", "a?x=1", "a#b", "a%2Fb", "a b", "é")),
        *(("run_id", each) for each in ("../../x", "$(id)")),
        *(
            ("base_url", each)
            for each in (None, "chat.example.com", "http://chat.example.com", "ftp://x", "https://", "https://a b")
        ),
        *(("base_url", each) for each in ("https://x:99999", "https://x/?a=1", "https://[::1", "https://xn--")),
        *(("api_key", each) for each in (None, "two words", "line\nbreak", "clé")),
        *((name, "3") for name in ("pass_when", "eval_status", "agent_version", "suite_id")),
        ("json_report", "."),
        ("json_report", "x" * 300),
        ("instructions_file", "absent.md"),
        ("config", "absent.yml"),
        ("confirm_runs", "1.5"),
        ("name", "two\nlines"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_value_is_refused_by_name(virtual, name, value):
    world = virtual()
    ran = world.action(**{name: value})
    assert (ran.outcome, world.front.requests) == (BAD, [])
    assert f"- {name.replace('_', '-')}: " in ran.log


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("90s", 90),
        ("15M", 900),
        ("1.5h", 5400),
        ("2 minutes", 120),
        ("5 min", 300),
        ("1h30m", 5400),
        ("1 hour 2 mins 3 secs", 3723),
        ("0h5m", 300),
    ],
)
def test_durations(text, seconds):
    assert values.duration(text) == seconds


@pytest.mark.parametrize(("text", "number"), [("0", 0), ("1%", 1), ("0.5 %", 0.5), ("100", 100), ("092.50", 92.5)])
def test_percentages(text, number):
    assert values.percent(text) == number


def test_a_password_in_the_address_is_refused_and_not_repeated(virtual):
    world = virtual()
    ran = world.action(base_url="https://ci:hunter22@chat.example.com")
    assert ran.outcome == BAD
    assert "hunter22" not in world.everything_written(ran)


def test_the_key_and_address_fall_back_to_the_platforms_variables(virtual):
    world = virtual()
    world.env |= {"CHATVIA_API_KEY": f"Bearer {world.simulator.key}\n", "CHATVIA_BASE_URL": world.url + "/"}
    assert world.action(api_key="", base_url="").code == 0


@pytest.mark.parametrize("other", ["config", "history_file", "instructions_file"])
def test_a_report_never_overwrites_a_file_that_the_gate_reads(virtual, other):
    world = virtual()
    ran = world.action(json_report="./kept", **{other: world.write("kept", "name: Kept")})
    assert (ran.outcome, world.read("kept")) == (BAD, "name: Kept")
    assert f"is also {other.replace('_', '-')}" in ran.log


@pytest.mark.parametrize("path", ["pipe", "pipe/report.json"])
def test_a_report_never_replaces_a_special_file(virtual, path):
    world = virtual()
    os.mkfifo(world.workspace / "pipe")
    ran = world.action(json_report=path)
    assert (ran.outcome, ran.warnings, (world.workspace / "pipe").is_fifo()) == (BAD, [], True)


def test_hosted_platforms_default_to_the_vendors_address():
    settings = resolve({"platform": "responsecx", "agent-id": "a", "api-key": "k"}, {}, in_actions=True)
    assert settings.suites[0].target.base_url == "https://response.stateset.com"


def test_allow_http_permits_another_host():
    inputs = {"platform": "chatvia", "agent-id": "a", "api-key": "k", "base-url": "HTTP://Chat.internal:8080/sub/"}
    settings = resolve({**inputs, "allow-http": "true"}, {}, in_actions=True)
    assert settings.suites[0].target.base_url == "http://chat.internal:8080/sub"
