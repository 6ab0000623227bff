"""JUnit XML: a failed case is a failure and an ungraded one an error, or either is skipped if it is quarantined."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gate.model.reason import Reason
from gate.model.run import Outcome
from gate.model.text import one_line, plural
from gate.report import terminal
from gate.report.cases import measures, said, tags
from gate.report.result import Result, SuiteResult
from gate.rules.classify import JudgedCase

_TAGS = {Outcome.FAILED: "failure", Outcome.UNGRADED: "error"}
_SHOWN_BY_THE_CASES = (Reason.BELOW_THRESHOLD, Reason.CRITICAL_FAILED)
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error"}
# Jenkins' xUnit schema allows no `skipped` on the root.
_SUITE_TOTALS = _TOTALS | {"skipped": "skipped"}


def render(result: Result) -> Iterator[str]:
    root = Element("testsuites", name=result.title)
    root.extend([_suite(suite) for suite in result.suites])
    # The suites run side by side.
    root.set("time", _time(max(map(_seconds, result.suites), default=0)))
    _count(root, _TOTALS)
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield tostring(root, encoding="unicode")
    yield "\n"


def _suite(result: SuiteResult) -> Element:
    suite = Element("testsuite", name=result.name, time=_time(_seconds(result)))
    suite.extend([_case(judged, result.name) for judged in result.judgement.cases])
    suite.extend(_gate_errors(result))
    _rename_duplicates(list(suite))
    _count(suite, _SUITE_TOTALS)
    return suite


def _gate_errors(result: SuiteResult) -> list[Element]:
    run = result.run
    # Without these, a viewer could show a red check as all green.
    errors = [
        (found.reason.code, found.cause, "\n".join([*terminal.cause(found), found.remedy]))
        for found in result.judgement.findings
        if found.reason.verdict.is_red and found.reason not in _SHOWN_BY_THE_CASES
    ]
    if run and run.missing and not errors:
        errors.append(("missing-results", f"{plural(run.missing, 'result')} never arrived.", ""))
    cases = []
    for code, message, body in errors:
        case = Element("testcase", classname=result.name, name=f"eval gate: {code}", time=_time(0))
        SubElement(case, "error", message=message).text = body
        cases.append(case)
    return cases


def _case(judged: JudgedCase, suite: str) -> Element:
    case = judged.case
    element = Element("testcase", classname=suite, name=one_line(case.name), time=_time((case.latency_ms or 0) / 1000))
    if case.outcome is not Outcome.PASSED:
        tag = "skipped" if judged.quarantined else _TAGS[case.outcome]
        child = SubElement(element, tag, message=", ".join(tags(judged)) or case.outcome.value)
        child.text = "\n".join(f"{label}: {text}" for label, text in (said(judged) | measures(case)).items())
    return element


def _rename_duplicates(cases: list[Element]) -> None:
    """GitLab keeps only the first of the test cases that share a name. A made-up name never takes a real one."""
    real = {case.attrib["name"] for case in cases}
    numbers: Counter[str] = Counter()
    for case in cases:
        name = case.attrib["name"]
        numbers[name] += 1
        if numbers[name] > 1:
            while f"{name} ({numbers[name]})" in real:
                numbers[name] += 1
            case.set("name", f"{name} ({numbers[name]})")


def _count(element: Element, totals: dict[str, str]) -> None:
    for attribute, tag in totals.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))


def _seconds(result: SuiteResult) -> float:
    return (result.run and result.run.seconds) or 0


def _time(seconds: float) -> str:
    return f"{seconds:.3f}"
