"""The `command` contract, and what holds for any process that the gate starts."""

import json
import os
import re
import signal
import time

import pytest

from gate.platforms.local.results import MOST_BYTES
from tests.real.process import wait_for
from tests.support.git import Origin
from tests.support.world import ROOT

COPY = 'cp results.jsonl "$EVAL_GATE_RESULTS"'
PASSING = """echo '{"id": "a", "passed": true}' >> "$EVAL_GATE_RESULTS" """


def gate_on(script, content, **settings):
    (script.root / "results.jsonl").write_bytes(content)
    return script.gate(**{"command": COPY, **settings})


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
            return status.read().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def test_a_results_file_as_scripts_write_it(script):
    lines = [
        '\ufeff{"id": 1, "passed": true, "name": "Rückgabe", "answer": {"days": 30}, "tokens": 12.0, "other": 1}',
        "",
        '  {"id": "b", "passed": false, "reason": "a\u2028b", "latency_ms": NaN, "remark": "@everyone"}  ',
        '{"id": "c", "passed": NaN, "answer": "half an emoji \\ud83d", "question": "\\ud83d"}',
    ]
    gated = gate_on(script, "\r\n".join(lines).encode())
    assert gated.grades == {"Rückgabe": "passed", "b": "failed", "c": "ungraded"}
    first = gated.cases["Rückgabe"]
    assert (first["key"], first["tokens"], first["details"]["answer"]) == ("1", 12, '{"days": 30}')


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"id": "b", "passed": "false"}', "needs `passed`"),
        (b'{"id": "b", "pass": true}', "needs `passed`"),
        (b'{"passed": true}', "needs `id`"),
        (b'{"id": "b", "passed": true, "tokens": -1}', "needs `tokens`"),
        (b'[{"id": "b", "passed": true}]', "not a JSON object"),
        (b'{"id": "b", "pas', "not one whole JSON object"),
        (b"[" * 100_000, "not one whole JSON object"),
        (b'{"id": "\xe9", "passed": true}', "not in UTF-8"),
    ],
    ids=range(8),
)
def test_a_wrong_line_is_named(script, line, words):
    gated = gate_on(script, b'{"id": "a", "passed": true}\n' + line)
    assert gated.outcome == ("inconclusive", "bad-results")
    assert "Line 2 of the results" in gated.log
    assert words in gated.log


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"{PASSING}; exit 1", "command-failed"),
        (f"{PASSING}; false | cat", "command-failed"),
        (f"{PASSING}; kill -9 $$", "command-failed"),
        ("true", "empty-suite"),
        ('mkfifo "$EVAL_GATE_RESULTS"', "bad-results"),
        ('ln -s "$PWD/.gitignore" "$EVAL_GATE_RESULTS"', "bad-results"),
        (f'truncate -s {MOST_BYTES + 1} "$EVAL_GATE_RESULTS"; sleep 600', "bad-results"),
        (None, "bad-settings"),
    ],
)
def test_only_a_whole_file_and_exit_0_can_pass(script, command, reason):
    assert script.gate(command=command).outcome == ("inconclusive", reason)


def test_a_file_that_is_rewritten_counts_as_it_is_in_the_end(script):
    (script.root / "results.jsonl").write_text('{"id":"a","passed":false}\n{"id":"b","passed":false}\n')
    assert script.gate(command=f"{PASSING}; sleep 0.5; {COPY}").grades == {"a": "failed", "b": "failed"}


@pytest.mark.parametrize(("reads_the_ids", "expected"), [(True, ["b", "b", "b"]), (False, ["a", "b"])])
def test_a_command_may_follow_the_ids_or_ignore_them(script, reads_the_ids, expected):
    evals = f"""
        import json, os
        chosen = {reads_the_ids} and os.environ.get("EVAL_GATE_CASES")
        with open(os.environ["EVAL_GATE_RESULTS"], "x") as results:
            for id in json.load(open(chosen)) if chosen else ["a", "b"]:
                print(json.dumps(dict(id=id, passed=True)), file=results)
    """
    script.write({"evals.py": evals})
    _, again = script.repeat(["b"], 3, "python evals.py")
    assert ([case.key for case in again.cases], again.missing, again.whole) == (expected, 0, not reads_the_ids)


@pytest.mark.slow
@pytest.mark.parametrize("reason", ["timeout", "interrupted", "threshold-met"])
def test_no_process_outlives_the_gate(script, reason):
    ending = "true" if reason == "threshold-met" else "wait"
    command = f"""{PASSING}; (trap '' TERM; exec sleep 600) & echo $! > "$CALLS"; {ending}"""
    process = script.spawn(command=command, timeout=1 if reason == "timeout" else 60)
    [pid] = wait_for(lambda: script.calls, "the command to start")
    if reason == "interrupted":
        process.send_signal(signal.SIGTERM)
    assert script.finish(process).outcome[1] == reason
    wait_for(lambda: not is_alive(pid), "the background process to end", seconds=5)


@pytest.mark.slow
def test_a_command_that_ignores_signals_is_killed(script):
    began = time.monotonic()
    assert script.gate(command="trap '' INT TERM; sleep 600", timeout=1).outcome[1] == "timeout"
    assert time.monotonic() - began < 30


def test_the_command_gets_the_users_variables_and_none_of_the_gates(real):
    world = real()
    kept = {"PATH": os.environ["PATH"], "OPENAI_API_KEY": "sk-users-own-key", "VAPI_API_KEY": "the-agents-own-key"}
    world.env |= kept | {"GH_TOKEN": "other", "COPY": f"x-access-token:{world.github.token}", "GITHUB_ENV": "file"}
    world.env |= {"ACTIONS_RUNTIME_TOKEN": "runtime", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "oidc", "GITHUB_PATH": "file"}
    ran = world.native(platform="command", command=f"env -0 > seen; {PASSING}")
    assert ran.outcome == (0, "pass", "threshold-met")
    seen = dict(entry.split("=", 1) for entry in world.read("seen").split("\0") if entry)
    assert kept.items() <= seen.items()
    assert world.github.token not in json.dumps(seen)
    withheld = ("TOKEN", "INPUT", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "SUMMARY")
    assert not [name for name in seen if any(word in name for word in withheld)]


@pytest.mark.parametrize("details", ["full", "none"])
def test_the_output_is_outside_text(real, details):
    world = real()
    world.env |= {"PATH": os.environ["PATH"], "OPENAI_API_KEY": "sk-users-own-key", "RUNNER_DEBUG": "1"}
    world.write(
        "noise.sh", r'''printf '::error::forged\n x\r::stop-commands::x\n##[error]x\nDear Ada %s' "$OPENAI_API_KEY"'''
    )
    ran = world.native(platform="command", command="sh noise.sh; exit 1", details=details)
    written = "\n".join([ran.log, ran.summary, world.comment])
    assert ("Dear Ada" in ran.log, "Dear Ada" in world.comment) == (details == "full",) * 2
    assert "sk-users-own-key" not in written
    commands = [line for line in ran.log.splitlines() if line.lstrip().startswith("::") or "##[" in line]
    assert all(line.startswith("::error title=Agent Eval Gate::") for line in commands)


def test_a_forks_pull_request_is_gated_from_a_checkout_of_one_commit(real):
    world = real()
    origin = Origin(world)
    origin.commit({"evals.sh": "sh agent.sh; " + PASSING.replace('"a"', '"b"'), "agent.sh": PASSING})
    head = origin.commit({"agent.sh": PASSING.replace("true", "false")}, branch="change")
    origin.pull_request(head, head_repository="guest/shop")
    world.github.denied.add("pull-requests: write")
    ran = world.native(platform="command", command="sh evals.sh", max_regressions=0, min_pass_rate=50)
    assert ran.outcome == (1, "fail", "regressions")
    assert "1 regression" in ran.summary


def test_the_container_action_names_the_native_one(real):
    ran = real().action(platform="pytest", agent_id=None, api_key=None, base_url=None)
    assert ran.outcome == (2, "inconclusive", "bad-settings")
    assert "/native" in ran.log


@pytest.mark.slow
def test_the_manuals_example_gates_a_pydantic_evals_dataset(full_pytest):
    project = full_pytest
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/platforms/command.md").read_text(), re.DOTALL)
    answers = {"returns": "30 days", "shipping": "free", "hours": "9 to 5", "unknown": "?"}
    cases = [{"name": topic, "inputs": topic, "expected_output": text} for topic, text in answers.items()]
    del answers["unknown"]
    project.commit(
        {
            "evals.py": example,
            "agent.py": f"def answer(topic): return {answers}[topic]",
            "cases.yaml": json.dumps({"name": "shop", "cases": cases, "evaluators": ["EqualsExpected"]}),
        }
    )
    project.replace("agent.py", "30 days", "14 days")
    gated = project.compare(platform="command", command="python evals.py")
    assert gated.grades == {"returns": "failed", "shipping": "passed", "hours": "passed", "unknown": "ungraded"}
    assert gated.outcome == ("fail", "regressions")
    assert gated.cases["returns"]["base_answer"] == "30 days"
