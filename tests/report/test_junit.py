"""JUnit XML that other tools take."""

import re
from xml.etree import ElementTree

import pytest

from gate.simulator.agent import Exchange

# What Jenkins' xUnit plugin allows, of the attributes and children that we have a use for.
ALLOWED = {
    "testsuites": ({"name", "time", "tests", "failures", "errors"}, {"testsuite"}),
    "testsuite": ({"name", "time", "tests", "failures", "errors", "skipped"}, {"testcase"}),
    "testcase": ({"name", "classname", "time"}, {"failure", "error", "skipped"}),
    "failure": ({"message"}, set()),
    "error": ({"message"}, set()),
    "skipped": ({"message"}, set()),
}


def report(world, **inputs):
    world.action(junit_report="r.xml", **inputs)
    return ElementTree.parse(world.workspace / "r.xml").getroot()


@pytest.mark.parametrize(
    ("marks", "inputs"), [("PPP", {}), ("PFF?", {"quarantine": "Case 2"}), ("P-", {}), ("P", {"timeout": "soon"})]
)
def test_the_file_keeps_to_jenkins_schema_and_every_level_has_a_time(virtual, marks, inputs):
    for element in report(virtual(marks), **inputs).iter():
        attributes, children = ALLOWED[element.tag]
        assert set(element.attrib) == attributes and {child.tag for child in element} <= children
        assert "time" not in attributes or re.fullmatch(r"\d+\.\d{3}", element.get("time"))


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["a", "a", "a (2)"], ["a", "a (3)", "a (2)"]),
        (["a (2)", "a", "a", "a", "a (2)"], ["a (2)", "a", "a (3)", "a (4)", "a (2) (2)"]),
    ],
)
def test_a_made_up_name_never_takes_a_real_one(virtual, names, written):
    root = report(virtual([Exchange(name, "pass") for name in names]))
    assert sorted(case.get("name") for case in root.iter("testcase")) == sorted(written)


def test_a_case_may_be_named_like_an_error_of_the_gate(virtual):
    *_, own = report(virtual("?")).iter("testcase")
    root = report(virtual([Exchange(own.get("name"), "outage")]))
    assert [case.get("name") for case in root.iter("testcase")] == [own.get("name"), f"{own.get('name')} (2)"]
