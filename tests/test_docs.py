"""The actions' metadata, the docs and the examples agree with the code."""

import re
import shlex
import shutil

import pytest
import yaml

from gate.report.outputs import DESCRIPTIONS
from gate.settings import flags
from gate.settings.catalogue import all_settings
from gate.settings.resolve import resolve
from tests.support.world import ROOT
from tools import generate

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def load(text):
    return yaml.load(text, yaml.BaseLoader)


@pytest.mark.parametrize("path", generate.expected())
def test_generated_files_are_up_to_date(path):
    assert (ROOT / path).read_text(encoding="utf-8") == generate.expected()[path], "run `make generate`"


@pytest.mark.parametrize("path", ["action.yml", "native/action.yml"])
def test_each_action_declares_every_setting_and_output_and_overrides_no_default(path):
    action = load((ROOT / path).read_text())
    assert (action["inputs"].keys(), action["outputs"].keys()) == (all_settings().keys(), DESCRIPTIONS.keys())
    assert [name for name, declared in action["inputs"].items() if "default" in declared] == ["github-token"]
    assert not [step for step in action["runs"].get("steps", ()) if "${{" in step["run"]]


def test_every_setting_and_output_is_documented():
    documented = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted([*all_settings(), *DESCRIPTIONS])


@pytest.mark.parametrize("path", [*sorted(ROOT.glob("examples/*.yml")), ROOT / "README.md"], ids=lambda path: path.name)
def test_every_example_has_valid_settings_and_cannot_be_skipped(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (".github/evals.yml", "agent/instructions.md"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(ROOT / "examples/config/evals.yml", name)
    text = path.read_text(encoding="utf-8")
    text = re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1] if path.suffix == ".md" else text
    assert set(re.findall(r"steps\.gate\.outputs\.([\w-]+)", text)) <= DESCRIPTIONS.keys()
    workflow = load(re.sub(r"\$\{\{.*?}}", "value", text))
    job = workflow["jobs"]["evals"]
    [step] = [step for step in job["steps"] if "agent-eval-gate" in step.get("uses", "")]
    assert step["with"].keys() <= all_settings().keys()
    assert resolve(step["with"], workflow.get("env", {}) | step.get("env", {}), in_actions=True).mistakes == ()
    assert not {"if", "needs"} & {*job, *step} and "paths" not in str(workflow["on"])
    assert ("merge_group" in workflow["on"]) == ("pull_request" in workflow["on"])


def test_the_gitlab_example_has_valid_flags():
    line = load((ROOT / "examples/gitlab/gitlab-ci.yml").read_text())["agent-evals"]["script"][-1]
    command, given, mistakes = flags.parse(shlex.split(line)[1:])
    settings = resolve(given, {"CHATVIA_API_KEY": "k"}, in_actions=False, mistakes=mistakes)
    assert (command, settings.mistakes) == ("run", ())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
