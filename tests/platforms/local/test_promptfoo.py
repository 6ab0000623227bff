"""The real promptfoo, under the gate's extension."""

import json

import pytest

from gate.simulator.server import Reply, Server

pytestmark = pytest.mark.slow

AGENT = """
    const fs = require("node:fs");
    module.exports = class {
      id() { return "shop"; }
      async callApi(prompt) {
        fs.appendFileSync(process.env.CALLS, `${this.label || "agent"} ${prompt.trim()}\\n`);
        if (prompt.includes("crash")) return { error: "HTTP 500" };
        return { output: prompt, cached: prompt.includes("cached"), tokenUsage: { total: 7 } };
      }
    };
"""


def has(text):
    return [{"type": "contains", "value": text}]


def asking(question, assertions=None, **fields):
    return {"description": question, "vars": {"q": question}, "assert": assertions or has(question), **fields}


def configure(project, **config):
    config = {"prompts": ["{{q}}"], "providers": ["file://agent.cjs"], **config}
    project.write({"agent.cjs": AGENT, "promptfooconfig.json": json.dumps(config)})


def test_only_a_real_grade_counts(promptfoo):
    judge = {"type": "llm-rubric", "value": "Is polite", "provider": "file://judge.cjs"}
    promptfoo.write({"judge.cjs": "module.exports = class { id() { return 'j' } callApi() { return {error: '500'} } }"})
    tests = [
        asking("right"),
        asking("wrong", has("other")),
        asking("crash"),
        asking("cached"),
        asking("judge down", [judge]),
        asking("judge down in a passing row", [judge, *has("judge")], threshold=0.5),
        {"description": "no assertion", "vars": {"q": "x"}},
    ]
    configure(promptfoo, tests=tests, outputPath="own.json", evaluateOptions={"repeat": 3})
    gated = promptfoo.gate()
    assert gated.grades == {
        "right": "passed",
        "wrong": "failed",
        "crash": "error",
        "cached": "replayed",
        "judge down": "judge error",
        "judge down in a passing row": "judge error",
    }
    wrong = gated.cases["wrong"]
    assert (wrong["tokens"], wrong["details"]["answer"], wrong["details"]["expected"]) == (
        7,
        "wrong",
        "contains: other",
    )
    assert "1 test" in gated.suite["notes"][0]
    assert promptfoo.calls["agent right"] == 1
    assert (promptfoo.root / "own.json").exists()


def test_repeats_run_exactly_the_chosen_cells_of_the_matrix(promptfoo):
    hook = "exports.beforeAll = (c) => { c.suite.tests.push(TEST); return c }".replace(
        "TEST", json.dumps(asking("hook"))
    )
    promptfoo.write({"short.txt": "S {{q}}", "long.txt": "L {{q}}", "hook.cjs": hook})
    promptfoo.write({"package.json": json.dumps({"scripts": {"evals": "promptfoo eval -o own.json"}})})
    configure(
        promptfoo,
        prompts=["file://short.txt", "file://long.txt"],
        providers=[{"id": "file://agent.cjs", "label": "small"}, {"id": "file://agent.cjs", "label": "big"}],
        extensions=["file://hook.cjs:beforeAll"],
        tests=[asking("c1"), asking("c10", providers=["big"]), {"vars": {"q": ["x", "y"]}, "assert": has(" ")}],
        scenarios=[{"config": [{"vars": {"q": "fr"}}], "tests": [{"description": "scene", "assert": has(" ")}]}],
    )
    names = ["c1 [big, long.txt]", "hook [small, short.txt]", "scene [small, long.txt]"]
    first, again = promptfoo.repeat(names, 2, "npm run evals")
    assert [case.outcome for case in first.cases] == ["passed"] * 22
    assert len({case.name for case in first.cases}) == 22
    assert [case.outcome for case in again.cases] == ["passed"] * 6
    assert promptfoo.calls == {"big L c1": 2, "small S hook": 2, "small L fr": 2}
    assert len(json.loads((promptfoo.root / "own.json").read_bytes())["results"]["results"]) == 22


def test_a_case_keeps_its_key_through_a_prompt_edit_and_an_inserted_test(promptfoo):
    def keys_by_question():
        cases = promptfoo.gate().suite["cases"]
        return {(case["key"], case["details"]["question"], case["details"]["expected"]) for case in cases}

    tests = [{"vars": {"q": "a"}, "assert": has("a")}, asking("twin"), asking("twin", has("w"))]
    promptfoo.write({"p.txt": "Answer {{q}}"})
    configure(promptfoo, prompts=["file://p.txt", "Say {{q}}"], tests=tests)
    before = keys_by_question()
    promptfoo.write({"p.txt": "Please answer {{q}}"})
    configure(promptfoo, prompts=["file://p.txt", "Do say {{q}}"], tests=[asking("new"), *tests])
    after = keys_by_question()
    assert (len(before), len(after), before < after) == (6, 8, True)


def test_deleting_a_row_of_a_csv_file_renames_no_other(promptfoo):
    configure(promptfoo, tests="file://tests.csv")
    promptfoo.commit({"tests.csv": "q,__expected\na,a\nb,b\nc,c\n"})
    promptfoo.replace("tests.csv", "a,a\n", "")
    changes = promptfoo.compare().suite["changes"]
    assert (len(changes["removed"]), changes["renamed"], changes["edited"]) == (1, [], [])


def test_an_answer_is_never_replayed_from_promptfoos_cache(promptfoo):
    promptfoo.write({"answer.txt": "right", "agent.sh": "cat answer.txt"})
    configure(promptfoo, providers=["exec:sh agent.sh"], tests=[asking("right")], evaluateOptions={"cache": True})
    promptfoo.shell("promptfoo eval")
    promptfoo.write({"answer.txt": "broken"})
    assert promptfoo.gate().grades == {"right": "failed"}


def test_tests_that_hand_on_their_answers_are_never_run_alone(promptfoo):
    second = {"description": "second", "vars": {"q": "{{kept}}"}, "assert": has("first")}
    configure(promptfoo, tests=[asking("first", options={"storeOutputAs": "kept"}), second])
    _, again = promptfoo.repeat(["second"], 3)
    assert (again.whole, [case.outcome for case in again.cases]) == (True, ["passed", "passed"])


def test_a_comparison_of_columns_and_a_glob_get_their_final_grade(promptfoo):
    promptfoo.write({"q/1.txt": "good", "q/2.txt": "bad"})
    best = asking("best", [*has("A "), {"type": "max-score"}], threshold=0)
    glob = {"description": "glob", "vars": {"q": "file://q/*.txt"}, "assert": has("good")}
    configure(promptfoo, prompts=["A {{q}}", "B {{q}}"], tests=[best, glob])
    first, again = promptfoo.repeat(["best [prompt 2]"], 2)
    assert [case.outcome for case in first.cases] == ["passed", "failed", "failed", "failed"]
    assert [case.outcome for case in again.cases] == ["failed", "failed"]


def test_an_http_error_page_is_not_graded(promptfoo):
    with Server(lambda _: Reply(500, {"error": "down"})) as server:
        provider = {"id": "http", "config": {"url": server.url, "method": "POST", "body": {"q": "{{prompt}}"}}}
        configure(promptfoo, providers=[provider], tests=[asking("a", [{"type": "not-contains", "value": "rude"}])])
        assert promptfoo.gate().grades == {"a": "error"}


def test_a_run_that_a_refused_key_cuts_short_is_never_green(promptfoo):
    with Server(lambda _: Reply(401, {"error": {"message": "bad key"}})) as server:
        provider = {"id": "openai:chat:model", "config": {"apiBaseUrl": server.url, "apiKey": "none"}}
        configure(promptfoo, providers=[provider], tests=[asking(f"q{number}") for number in range(6)])
        gated = promptfoo.gate(command="promptfoo eval -j 1", min_pass_rate=0)
    assert gated.outcome == ("inconclusive", "command-failed")
    assert gated.suite["run"]["missing"] == 5
    assert gated.suite["run"]["model"].endswith("model")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("promptfoo eval --filter-pattern nothing", "empty-suite"),
        ("promptfoo eval -c absent.yaml", "command-failed"),
        ("promptfoo --version", "command-failed"),
    ],
)
def test_a_command_that_runs_no_case_is_never_green(promptfoo, command, reason):
    configure(promptfoo, tests=[asking("a")])
    assert promptfoo.gate(command=command).outcome == ("inconclusive", reason)
