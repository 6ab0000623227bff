"""Lists, and the names of inputs, in both actions and on the command line."""

import json

import pytest

from gate.model import values
from gate.settings.declarations import all_settings
from gate.settings.inputs import NATIVE_INPUTS
from gate.settings.resolve import resolve

BAD = (2, "inconclusive", "bad-settings")


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('["a", "b, c"]', ("a", "b, c")),
        ('[\r\n  "[a] b",\r\n  7, 1.50, ""\r\n]', ("[a] b", "7", "1.50")),
        ("[7, 8]", ("7", "8")),
        ("[]", ()),
        ('["- a", "[b]", "\\"c\\""]', ("- a", "[b]", '"c"')),
        ("- a\n\n  -   b\n-", ("a", "b")),
        ("# Flaky\n- Order #12 # since May\n- 'it''s: *' # too\n- \"a # b\"", ("Order #12", "it's: *", "a # b")),
        ("- [billing] refund", ("[billing] refund",)),
        ("'docs/**'\n\"!*.md\"", ("docs/**", "!*.md")),
        *((name, (name,)) for name in ("[billing] refund", "[a] b [c]", "-5 degrees", '"a" or "b"', "a, b", "#1")),
        ("[smoke]\n[eu]", ("[smoke]", "[eu]")),
    ],
)
def test_a_list_is_read_as_it_was_meant(text, items):
    assert values.lines(text) == items


@pytest.mark.parametrize(
    "text",
    ["['a', 'b']", "[a, b]", "[a]", '["a", "b"', '["a",]', '["a", ["b"]]', "[null]", '["\\ud800"]', "- a\nb", "[\na"],
)
def test_a_doubtful_list_is_refused_before_the_run(virtual, text):
    world = virtual()
    ran = world.action(quarantine=text)
    assert (ran.outcome, world.front.requests) == (BAD, []) and "quarantine: " in ran.log


@pytest.mark.parametrize("name", [name for name, setting in all_settings().items() if setting.is_list])
def test_every_list_setting_takes_every_form(name):
    item = "exact >= 1" if name == "pass-when" else "approved"
    read = all_settings()[name].read
    assert read(json.dumps([item])) == read(f"- {item}") == read(item)


@pytest.mark.parametrize("text", ['["Case 2", "Case 3"]', "- Case 2\n- Case 3"])
def test_a_quarantine_in_another_form_takes_effect(virtual, text):
    assert virtual("PFF").action(quarantine=text).code == 0


def test_a_repeated_flag_may_hold_json(virtual):
    assert virtual("PFFF").cli("run", '--quarantine=["Case 2", "Case 3"]', "--quarantine=Case 4").code == 0


def test_the_items_of_a_configs_list_are_taken_as_they_are(tmp_path):
    config = tmp_path / "evals.yml"
    config.write_text("critical: ['[smoke]']\nquarantine: ['- a', '\"b\"']")
    inputs = {"platform": "retell", "agent-id": "a", "api-key": "k", "config": str(config)}
    [suite] = resolve(inputs, {}, in_actions=True).suites
    assert (suite.policy.critical, suite.policy.quarantine) == (("[smoke]",), ("- a", '"b"'))


def native(world, **inputs):
    """Passes the inputs as the native action's step does."""
    given = world.settings({"github-token": world.github.token, "name": "", **inputs})
    job = {name: text for name, text in world.environment({}).items() if not name.startswith("INPUT_")}
    environ = job | world.env | {NATIVE_INPUTS: json.dumps(given, indent=2)}
    return world.in_process(None, environ, world.clock.new_loop)


def container(world, **inputs):
    return world.action(**inputs)


@pytest.mark.parametrize("action", [container, native])
@pytest.mark.parametrize(
    ("name", "advice"), [("threshold", "Remove it"), ("max-regression", "Did you mean 'max-regressions'?")]
)
def test_an_unknown_input_is_refused_and_its_value_is_not_shown(virtual, action, name, advice):
    world = virtual()
    ran = action(world, **{name: "hunter22"})
    assert (ran.outcome, world.front.requests) == (BAD, [])
    assert f"'{name}' is not an input. {advice}" in ran.log and "hunter22" not in world.everything_written(ran)


def test_the_native_action_ignores_the_jobs_own_variables(virtual):
    world = virtual("PPF")
    world.env |= {"INPUT_DATASET": "x", "INPUT_MIN_PASS_RATE": "10"}
    assert native(world).outputs["verdict"] == "fail"


def test_the_native_actions_key_is_redacted(virtual):
    world = virtual()
    ran = native(world, timeout=world.simulator.key)
    assert ran.outcome == BAD and world.simulator.key not in world.everything_written(ran)


def test_the_container_action_says_how_to_keep_a_jobs_own_variable(virtual):
    world = virtual()
    world.env["INPUT_DATA_DIR"] = "x"
    assert "'INPUT_DATA_DIR' is the job's own variable" in world.action().log
    world.env["INPUT_DATA_DIR"] = ""
    assert world.action().code == 0
