"""A change beside its base commit: what is excused, what is caught, and when the base is not believed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from gate.simulator.server import Reply, Server
from tests.support.git import Origin
from tests.support.project import own_python

pytestmark = pytest.mark.slow

AGENT = 'ANSWERS = {"returns": "30 days", "shipping": "free", "hours": "9 to 5", "gifts": "wrapped"}\n'
SUITE = """
    import os, pytest
    from shop import ANSWERS

    @pytest.mark.parametrize("topic, expected", [
        ("returns", "30"),
        ("shipping", "free"),
        ("hours", "9"),
        ("gifts", "wrap"),
    ])
    def test_answer(topic, expected, record_property):
        print(topic, file=open(os.environ["CALLS"], "a"))
        record_property("answer", ANSWERS[topic])
        assert expected in ANSWERS[topic]
"""
RETURNS = "test_answer[returns-30]"
PASS, CAUGHT, UNTRUSTED = ("pass", "threshold-met"), ("fail", "regressions"), ("inconclusive", "base-untrusted")


@pytest.fixture
def shop(plain_pytest):
    plain_pytest.commit({"shop.py": AGENT, "test_shop.py": SUITE})
    return plain_pytest


def make_venv(project, folder=".venv"):
    """A real virtual environment that borrows pytest. Returns its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / folder], check=True)
    [site] = (project.root / folder).glob("lib/python*/site-packages")
    (site / "tools.pth").write_text(str(Path(pytest.__file__).parent.parent))
    return site


def test_an_uncommitted_break_is_caught_with_both_answers_and_the_tree_is_untouched(shop):
    shop.replace("shop.py", "30 days", "14 days")
    before = shop.git("status", "--porcelain"), shop.git("worktree", "list"), shop.git("for-each-ref")
    gated = shop.compare()
    assert gated.outcome == CAUGHT
    case = gated.cases[RETURNS]
    assert (case["details"]["answer"], case["base_answer"]) == ("14 days", "30 days")
    assert before == (shop.git("status", "--porcelain"), shop.git("worktree", "list"), shop.git("for-each-ref"))


def test_without_a_suspect_the_base_is_neither_set_up_nor_run(shop):
    shop.replace("shop.py", "30 days", "30 whole days")
    assert shop.compare(setup_command='echo setup >> "$CALLS"').outcome == PASS
    assert shop.calls == dict.fromkeys(["returns", "shipping", "hours", "gifts"], 1)


def test_a_case_that_the_base_fails_too_is_excused(shop):
    shop.commit({"shop.py": AGENT.replace("30 days", "14 days")})
    shop.replace("shop.py", "free", "free of charge")
    assert shop.compare().outcome == PASS


def test_a_suite_in_a_subfolder_with_absolute_paths(plain_pytest):
    project = plain_pytest
    project.commit({"lib/shop.py": AGENT, "evals/test_shop.py": SUITE})
    project.environment["PYTHONPATH"] = str(project.root / "lib")
    project.replace("lib/shop.py", "30 days", "14 days")
    assert project.compare(cwd="evals", command=f"pytest {project.root}/evals").outcome == CAUGHT


@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_an_installed_project_is_pointed_at_the_base(plain_pytest, install):
    project, package = plain_pytest, plain_pytest.root / "src/shop"
    project.commit({"src/shop/__init__.py": AGENT, "tests/test_shop.py": SUITE})
    project.replace("src/shop/__init__.py", "30 days", "14 days")
    finder = f"""
        import importlib.util, sys
        MAPPING = {{"shop": "{package}"}}
        class Finder:
            def find_spec(name, path=None, target=None):
                if name in MAPPING:
                    return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
        sys.meta_path.append(Finder)
    """
    site = make_venv(project)
    installed = {
        "path": {site / "shop.pth": str(package.parent)},
        "finder": {site / "shop.pth": "import __editable___shop_finder", site / "__editable___shop_finder.py": finder},
        "copy": {
            site / "shop/__init__.py": (package / "__init__.py").read_text(),
            site / "shop-1.dist-info/RECORD": "shop/__init__.py,,\n",
            site / "shop-1.dist-info/direct_url.json": json.dumps({"url": project.root.as_uri(), "dir_info": {}}),
        },
    }
    project.write(installed[install])
    assert project.compare(command=".venv/bin/python -m pytest").outcome == CAUGHT


def test_a_shared_build_is_not_believed_until_the_base_builds_its_own(plain_pytest):
    project, build = plain_pytest, "mkdir -p dist && cp source.txt dist/shop.py"
    project.commit({"source.txt": AGENT, "test_shop.py": SUITE})
    project.replace("source.txt", "30 days", "14 days")
    project.shell(build)
    # Through a link, which no rewriting of paths can see.
    (project.folder / "build").symlink_to(project.root / "dist")
    project.environment["PYTHONPATH"] = str(project.folder / "build")
    assert project.compare().outcome == UNTRUSTED
    assert project.compare(setup_command=build).outcome == CAUGHT


def test_a_base_that_reads_a_file_of_the_change_is_not_believed(shop):
    reading = f'import json; ANSWERS = json.load(open("{shop.root}/answers.json"))'
    shop.commit({"shop.py": reading, "answers.json": AGENT.partition("= ")[2]})
    shop.replace("answers.json", "30 days", "14 days")
    gated = shop.compare()
    assert gated.outcome == UNTRUSTED
    assert "answers.json" in gated.log


def test_a_base_that_calls_the_changes_server_is_not_believed(shop):
    def serve(_):
        return Reply(200, json.loads((shop.root / "answers.json").read_bytes()))

    with Server(serve) as server:
        calling = f'import json, urllib.request; ANSWERS = json.load(urllib.request.urlopen("{server.url}"))'
        shop.commit({"shop.py": calling, "answers.json": AGENT.partition("= ")[2]})
        shop.replace("answers.json", "30 days", "14 days")
        gated = shop.compare()
    assert gated.outcome == UNTRUSTED
    assert "server" in gated.log


def test_a_base_that_lacks_an_untracked_file_excuses_nothing(shop):
    shop.commit({"shop.py": AGENT + 'import os\nif not os.path.exists("dist"): ANSWERS = dict.fromkeys(ANSWERS, "")'})
    shop.write({"dist/index": ""})
    shop.replace("shop.py", "30 days", "14 days")
    assert shop.compare().outcome == UNTRUSTED


def test_a_file_that_an_earlier_step_built_must_be_built_for_the_base_too(shop):
    shop.commit({"shop.py": AGENT + 'import os\nif not os.path.exists("dist"): ANSWERS["returns"] = "No idea"'})
    shop.write({"dist/index": ""})
    shop.replace("shop.py", "30 days", "14 days")
    gated = shop.compare(setup_command="true")
    assert (gated.outcome, gated.suite["findings"][0]["quotes"]) == (UNTRUSTED, ["dist"])
    assert shop.compare(setup_command="mkdir dist").outcome == CAUGHT


WORKFLOW = """
on: pull_request
jobs:
  evals:
    steps:
      - run: cat ./ci.env >> $GITHUB_ENV && pip install -r requirements.txt
      - uses: acme/agent-eval-gate/native@v1
        env: {{MODEL: {model}}}
        with: {{platform: pytest, command: "{command}", max-regressions: 0, min-pass-rate: 50}}
      - run: ruff check evals/shop.py
"""


def in_actions(world, base, change, model="big", command="pytest evals", **inputs):
    """A pull request that also gives the workflow this model and command."""
    path, origin = ".github/workflows/evals.yml", Origin(world)
    origin.commit({path: WORKFLOW.format(model="big", command="pytest evals"), **base})
    origin.pull_request(origin.commit({path: WORKFLOW.format(model=model, command=command), **change}, branch="edit"))
    world.env |= own_python(world.folder) | {"MODEL": model, "CALLS": os.devnull}
    return world.native(platform="pytest", command=command, max_regressions=0, min_pass_rate=50, **inputs)


def test_a_model_that_the_workflow_switches_is_not_excused_by_the_base(real):
    agent = AGENT + 'import os\nif os.environ["MODEL"] == "small": ANSWERS["returns"] = "No idea"'
    ran = in_actions(real(), {"evals/shop.py": agent, "evals/test_shop.py": dedent(SUITE)}, {}, model="small")
    assert ran.outcome == (3, *UNTRUSTED)
    assert "evals.yml" in ran.log


@pytest.mark.parametrize(("edited", "outcome"), [("ci.env", (3, *UNTRUSTED)), ("requirements.txt", (0, *PASS))])
def test_a_file_that_an_earlier_step_reads_is_a_part_of_the_job(real, edited, outcome):
    broken = AGENT.replace("30 days", "14 days")
    base = {"evals/shop.py": broken, "evals/test_shop.py": dedent(SUITE), edited: "old"}
    ran = in_actions(real(), base, {edited: "new", "evals/shop.py": broken + "# Reworded"}, setup_command="true")
    assert ran.outcome == outcome


def test_the_base_runs_its_own_command(real):
    base = {"evals/shop.py": AGENT, "evals/test_shop.py": dedent(SUITE)}
    moved = {"checks/shop.py": AGENT.replace("30 days", "14 days"), "checks/test_shop.py": dedent(SUITE)}
    ran = in_actions(real(), base, dict.fromkeys(base) | moved, command="pytest checks -k 'not gifts'")
    assert ran.outcome == (1, *CAUGHT)
    assert re.search("Removed: .*gifts", ran.log)


@pytest.mark.parametrize(
    ("edit", "command"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = \"-k 'not returns'\""}, "pytest"),
        ({"shop.py": AGENT.replace('"returns": "30 days", ', "")}, "true && pytest"),
    ],
)
def test_a_case_that_vanishes_through_any_file_is_named(plain_pytest, edit, command):
    suite = "import pytest, shop\n@pytest.mark.parametrize('topic', shop.ANSWERS)\ndef test_topic(topic): pass"
    plain_pytest.commit({"shop.py": AGENT, "test_shop.py": suite})
    plain_pytest.write(edit)
    assert plain_pytest.compare(command=command).suite["changes"]["removed"] == ["test_shop.py::test_topic[returns]"]


def test_the_base_gets_the_env_file(shop):
    shop.commit({"shop.py": AGENT + 'open(".env")'})
    shop.write({".env": "KEY=1"})
    shop.replace("shop.py", "30 days", "14 days")
    assert shop.compare().outcome == CAUGHT


def test_a_new_dependency_is_shared_until_there_is_a_setup_command(plain_pytest):
    project = plain_pytest
    # The "package" that the lock file names is the agent itself.
    install = "mkdir -p dist && cp requirements.txt dist/shop.py"
    project.commit({"requirements.txt": AGENT, "test_shop.py": SUITE})
    project.replace("requirements.txt", "30 days", "14 days")
    site = make_venv(project)
    project.write({site / "shop.py": (project.root / "requirements.txt").read_text()})
    project.environment["PATH"] = f"{project.root}/.venv/bin:{project.environment['PATH']}"
    shared = project.compare(command="PYTHONPATH=dist python -m pytest")
    assert shared.outcome == UNTRUSTED
    assert "setup-command" in shared.log
    assert project.compare(command="PYTHONPATH=dist python -m pytest", setup_command=install).outcome == CAUGHT


@pytest.mark.parametrize("setup", ["exit 1", 'mkdir "$SITE/other-1.dist-info"'])
def test_a_setup_that_fails_or_installs_into_the_jobs_python_excuses_nothing(shop, setup):
    shop.environment["SITE"] = str(make_venv(shop, "../python"))
    shop.environment["PATH"] += f":{shop.folder}/python/bin"
    shop.commit({"shop.py": AGENT.replace("30 days", "14 days")})
    shop.replace("shop.py", "free", "free of charge")
    assert shop.compare(setup_command=setup).outcome == UNTRUSTED


ORDERED = """
    import os
    from shop import ANSWERS
    cart = []

    def test_add(): cart.append("boots")
    def test_other(): pass

    def test_return():
        print("return", file=open(os.environ["CALLS"], "a"))
        assert not os.environ.get("UNLUCKY") or open(os.environ["CALLS"]).read().count("return") > 1
        assert cart and "30" in ANSWERS["returns"]
"""


def test_a_case_that_needs_an_earlier_one_is_not_convicted_by_lone_repeats(shop):
    shop.commit({"test_shop.py": ORDERED})
    shop.environment["UNLUCKY"] = "1"
    shop.replace("shop.py", "free", "free of charge")
    assert shop.compare().outcome == PASS


def test_a_case_that_needs_an_earlier_one_is_not_excused_by_lone_repeats(shop):
    shop.commit({"test_shop.py": ORDERED})
    shop.replace("shop.py", "30 days", "14 days")
    assert shop.compare().code != 0


@pytest.mark.parametrize("edit", ["", 'pytest.param("returns", "30", marks=pytest.mark.skip),'])
def test_deleting_the_broken_case_is_not_silent(shop, edit):
    shop.replace("shop.py", "30 days", "14 days")
    shop.replace("test_shop.py", '("returns", "30"),', edit)
    gated = shop.compare(setup_command='echo setup >> "$CALLS"')
    assert gated.suite["changes"]["removed"] == [f"test_shop.py::{RETURNS}"]
    assert RETURNS in gated.log
    assert shop.calls.keys() == {"shipping", "hours", "gifts"}


def test_a_command_says_that_it_cannot_see_a_deleted_case(script):
    script.commit({"cases.jsonl": '{"id": "a", "passed": true}\n{"id": "b", "passed": true}\n'})
    script.write({"cases.jsonl": '{"id": "a", "passed": true}\n'})
    assert "whether it removes cases" in script.compare(command='cp cases.jsonl "$EVAL_GATE_RESULTS"').log


def test_a_case_is_followed_through_a_rename_and_an_insertion(shop):
    suite = """
        import pytest
        from shop import ANSWERS

        @pytest.mark.parametrize("case", [{"hours": "never"}, {"returns": "30"}, {"gifts": "wrap"}])
        def test_answer(case):
            [(topic, expected)] = case.items()
            assert expected in ANSWERS[topic]
    """
    shop.commit({"test_shop.py": suite})
    # The broken case becomes case0, which on the base is one that always fails.
    moved = suite.replace('{"hours": "never"}, ', "").replace("test_answer", "test_reply")
    shop.write({"test_shop.py": None, "test_moved.py": moved})
    shop.replace("shop.py", "30 days", "14 days")
    gated = shop.compare()
    assert gated.outcome == CAUGHT
    assert set(gated.cases["test_reply[case0]"]["base"]) == {"P"}


def test_a_linked_workspace_package_is_the_bases_own(promptfoo):
    provider = (
        'module.exports = class { id() { return "shop" } callApi(q) { return { output: require("@shop/agent")[q] } } }'
    )
    tests = [
        {"description": topic, "vars": {"q": topic}, "assert": [{"type": "contains", "value": text}]}
        for topic, text in {"returns": "30", "shipping": "free", "hours": "9"}.items()
    ]
    config = {"prompts": ["{{q}}"], "providers": ["file://provider.cjs"], "tests": tests}
    promptfoo.commit(
        {
            "package.json": '{"workspaces": ["agent"]}',
            "agent/package.json": '{"name": "@shop/agent"}',
            "agent/index.js": AGENT.replace("ANSWERS", "module.exports"),
            "provider.cjs": provider,
            "promptfooconfig.json": json.dumps(config),
        }
    )
    promptfoo.shell("npm install --offline --no-package-lock --no-audit --no-update-notifier")
    promptfoo.replace("agent/index.js", "30 days", "14 days")
    gated = promptfoo.compare()
    assert gated.outcome == CAUGHT
    assert gated.cases["returns"]["base_answer"] == "30 days"

    # An installed package finds its neighbours from its real place, in the change's node_modules.
    promptfoo.git("stash")
    promptfoo.write({"node_modules/loader/index.mjs": 'export { default } from "@shop/agent"'})
    indirect = provider.replace("callApi", "async callApi")
    promptfoo.commit(
        {"provider.cjs": indirect.replace('require("@shop/agent")', '(await import("loader/index.mjs")).default')}
    )
    promptfoo.git("stash", "pop")
    gated = promptfoo.compare()
    assert gated.outcome == UNTRUSTED
    assert "agent/index.js" in gated.log


def test_a_swapped_model_is_compared_with_the_one_that_it_replaces(promptfoo):
    def config(*providers):
        asked = {"description": "returns", "vars": {"q": "30 days"}, "assert": [{"type": "contains", "value": "30"}]}
        return {"promptfooconfig.json": json.dumps({"prompts": ["{{q}}"], "providers": providers, "tests": [asked]})}

    promptfoo.commit({"old.sh": "echo 30 days", "new.sh": "echo 14 days", **config("echo", "exec:sh old.sh")})
    promptfoo.write(config("exec:sh new.sh", "echo"))
    gated = promptfoo.compare()
    assert gated.outcome == CAUGHT
    assert gated.cases["returns [exec:sh new.sh]"]["base_answer"].strip() == "30 days"
    assert not gated.suite["changes"]["removed"]
