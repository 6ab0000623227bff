"""The actions' metadata and the docs agree with the code."""

import re

import pytest
import yaml

from gate.report.outputs import DESCRIPTIONS
from gate.settings.declarations import all_settings
from tests.support.world import ROOT
from tools import generate

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def load(text):
    return yaml.load(text, yaml.BaseLoader)


@pytest.mark.parametrize("path", generate.expected())
def test_generated_files_are_up_to_date(path):
    assert (ROOT / path).read_text(encoding="utf-8") == generate.expected()[path], "run `make generate`"


@pytest.mark.parametrize("path", ["action.yml", "native/action.yml"])
def test_each_action_declares_every_setting_and_output_and_overrides_no_default(path):
    action = load((ROOT / path).read_text())
    assert action["inputs"].keys() == all_settings().keys() - {"base-ref"}
    assert action["outputs"].keys() == DESCRIPTIONS.keys()
    assert [name for name, declared in action["inputs"].items() if "default" in declared] == ["github-token"]
    assert not [step for step in action["runs"].get("steps", ()) if "${{" in step["run"]]


def test_every_setting_and_output_is_documented():
    documented = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted([*all_settings(), *DESCRIPTIONS])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), (target, anchor)
