"""JUnit XML: a failed case is a failure and an ungraded one an error, or either is skipped if it is quarantined."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gate.model.case import Outcome
from gate.model.text import one_line, plural
from gate.model.verdict import Verdict
from gate.report import terminal, wording
from gate.report.result import Result, SuiteResult
from gate.rules.judgement import JudgedCase

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: Result) -> Iterator[str]:
    root = Element("testsuites", name=result.title)
    root.extend([_suite(suite) for suite in result.suites])
    for element in (root, *root):
        for attribute, tag in _TOTALS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield tostring(root, encoding="unicode")
    yield "\n"


def _suite(result: SuiteResult) -> Element:
    run = result.run
    suite = Element("testsuite", name=result.name, time=f"{(run and run.seconds) or 0:.3f}")
    names: Counter[str] = Counter()
    for judged in result.judgement.cases:
        # GitLab keeps only the first of the test cases that share a name.
        name = one_line(judged.case.name)
        names[name] += 1
        suite.append(_case(judged, result.name, name if names[name] == 1 else f"{name} ({names[name]})"))
    # Without these, a viewer would show an empty or cut-off run as all green.
    errors = [
        (found.reason.code, found.cause, "\n".join([*terminal.cause(found), found.remedy]))
        for found in result.judgement.findings
        if found.reason.verdict is Verdict.INCONCLUSIVE
    ]
    if run and run.missing and not errors:
        errors.append(("missing-results", f"{plural(run.missing, 'result')} never arrived.", ""))
    for code, message, text in errors:
        case = SubElement(suite, "testcase", classname=result.name, name=f"eval gate: {code}")
        SubElement(case, "error", message=message).text = text
    return suite


def _case(judged: JudgedCase, suite: str, name: str) -> Element:
    case = judged.case
    element = Element("testcase", classname=suite, name=name, time=f"{(case.latency_ms or 0) / 1000:.3f}")
    if case.outcome is not Outcome.PASSED:
        tag = "skipped" if judged.quarantined else "failure" if case.outcome is Outcome.FAILED else "error"
        child = SubElement(element, tag, message=", ".join(wording.tags(judged)) or case.outcome.value)
        child.text = "\n".join(f"{label}: {text}" for label, text in wording.said(judged) + wording.measures(judged))
    return element
