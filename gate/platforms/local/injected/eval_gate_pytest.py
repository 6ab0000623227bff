"""The gate's pytest plugin. It lists the tests, runs the chosen ones, and writes each result as a line of JSON.

It runs in the user's Python, which may be as old as 3.9, so it needs nothing but pytest. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ast
import copy
import functools
import hashlib
import inspect
import json
import os
import re
import tokenize
from collections import Counter
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import pytest

LONGEST_TEXT = 30_000
DEEPEST_VALUE = 8
TEXTS = ("question", "expected", "answer")
NUMBERS = ("tokens", "latency_ms")
ONE_ATTEMPT_EACH = {"maxfail": 0, "force_reruns": 0, "reruns": 0, "retries": 0, "lf": False, "stepwise": False}
"""Options of pytest, pytest-rerunfailures and pytest-retry that would leave tests out or hide a failure."""
ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # A pytest that one of the tests starts inherits our variables, and is no part of the suite.
    if "PYTEST_CURRENT_TEST" not in os.environ:
        pluginmanager.register(Recorder(), "eval-gate")


class Recorder:
    def __init__(self) -> None:
        # Tests may change the environment and the working directory.
        self.folder = Path.cwd()
        self.results_path = os.environ["EVAL_GATE_RESULTS"]
        self.plan_path = os.environ["EVAL_GATE_PLAN"]
        chosen_path = os.environ.get("EVAL_GATE_CASES")
        self.chosen = Counter(json.loads(Path(chosen_path).read_bytes())) if chosen_path else None
        self.writes_plan = True
        self.skipped_modules: list[str] = []
        self.ids: dict[pytest.Item, str] = {}
        self.repeat_of: dict[pytest.Item, int] = {}
        self.results: dict[pytest.Item, dict[str, Any]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        options: dict[str, Any] = dict(ONE_ATTEMPT_EACH)
        if config.pluginmanager.hasplugin("repeat"):
            options["count"] = 1
        if self.chosen is not None:
            # The user's own report keeps the first run.
            options["xmlpath"] = None
            # xdist's other schedulers run a repeated id once, and a mere listing needs no workers.
            if not self.chosen or getattr(config.option, "dist", "no") not in ("load", "worksteal"):
                options["dist"] = "no"
        vars(config.option).update({name: value for name, value in options.items() if hasattr(config.option, name)})
        # Each of xdist's workers collects the whole suite.
        self.writes_plan = getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not self.writes_plan:
            return
        if report.failed:
            append(self.plan_path, {"problem": str(report.longrepr)[-LONGEST_TEXT:]})
        elif report.skipped:
            self.skipped_modules.append(report.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        # Taken first, because xdist adds a group's name to an id.
        ids = {item: item.nodeid for item in items}
        yield
        self.ids = {item: ids.get(item, item.nodeid) for item in items if not is_switched_off(item)}
        if self.writes_plan:
            self.write_plan([item.nodeid for item in items if item not in self.ids])
        if self.chosen is not None:
            items[:] = self.repeats(self.chosen)

    def write_plan(self, left_out: list[str]) -> None:
        # With chosen tests, the gate has the list already.
        listed = {} if self.chosen else self.ids
        cases = [describe(item, id, self.folder) for item, id in listed.items()]
        cases += [{"id": id} for id in self.skipped_modules]
        append(self.plan_path, {"cases": cases, "left_out": left_out})
        for id in self.skipped_modules:
            for _ in range(1 if self.chosen is None else self.chosen[id]):
                append(self.results_path, {"id": id, "passed": None, "remark": "skipped"})

    def repeats(self, chosen: Counter[str]) -> list[pytest.Item]:
        """Each chosen test once, in the suite's order, then each of them again, and so on."""
        wanted = {item: id for item, id in self.ids.items() if id in chosen}
        for repeat in range(max(chosen.values(), default=0)):
            for item, id in wanted.items():
                if repeat < chosen[id]:
                    twin = fresh_copy(item)
                    self.ids[twin], self.repeat_of[twin] = id, repeat
        return list(self.repeat_of)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        # A module's or session's fixture may hold the agent's answer, which the next repeat would only replay.
        if nextitem and self.repeat_of.get(item) != self.repeat_of.get(nextitem):
            item.session._setupstate.teardown_exact(None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if item not in self.ids:
            return
        result = self.results.setdefault(item, {"passed": True})
        # Subtests report one by one. A failure outweighs an error, and the first of each is kept.
        if call.excinfo or report.failed:
            trouble = grade(call, report)
            if result["passed"] or (result["passed"] is None and trouble["passed"] is False):
                result.update({"remark": None, **trouble})
        if call.when == "call":
            result["latency_ms"] = call.duration * 1000
        if call.when == "teardown":
            if result["passed"] and "latency_ms" not in result:
                # As under --setup-only.
                result.update(passed=None, remark="skipped")
            # The id is given up here, so that a retry by any other plugin is not recorded.
            append(self.results_path, {"id": self.ids.pop(item), **self.results.pop(item), **properties(item)})

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # The grades are in the file. Any other exit code then means trouble, and `a && b` still runs b.
        if session.exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.OK


def is_switched_off(item: pytest.Item) -> bool:
    """Whether its author took it out of the suite. A skip under a condition, such as a missing key, is not that."""
    for mark in item.iter_markers():
        if mark.name == "skip" or (mark.name == "xfail" and not mark.args and "condition" not in mark.kwargs):
            return True
    return False


def fresh_copy(item: pytest.Item) -> pytest.Item:
    twin = copy.copy(item)
    twin.user_properties, twin._report_sections = list(item.user_properties), []
    twin.stash = pytest.Stash()
    twin.stash._storage.update(item.stash._storage)
    if isinstance(twin, pytest.Function):
        if twin.cls:
            # pytest then makes a new instance of the class.
            vars(twin).pop("_instance", None)
            twin._obj = None
        twin._initrequest()
    return twin


def grade(call: pytest.CallInfo[None], report: pytest.TestReport) -> dict[str, Any]:
    if not call.excinfo:
        return {"passed": False, "reason": cut(str(report.longrepr))}
    reason = cut(call.excinfo.exconly(tryshort=True))
    if call.excinfo.errisinstance(pytest.skip.Exception):
        return {"passed": None, "remark": "skipped", "reason": reason}
    if call.when == "call" and call.excinfo.errisinstance((AssertionError, pytest.fail.Exception)):
        return {"passed": False, "reason": reason}
    return {"passed": None, "remark": "error", "reason": reason}


def properties(item: pytest.Item) -> dict[str, Any]:
    """What the test gave to `record_property`."""
    found: dict[str, Any] = {}
    for name, value in item.user_properties:
        if name in TEXTS:
            found[name] = cut(str(value))
        elif name in NUMBERS and isinstance(value, (int, float)) and value >= 0:
            found[name] = float(value)
    return found


def describe(item: pytest.Item, id: str, folder: Path) -> dict[str, str]:
    callspec = getattr(item, "callspec", None)
    parameters = callspec.params if callspec else {}
    # The base's checkout is elsewhere, so a path counts from the project's folder.
    values = stable_text(parameters).replace(str(folder), "")
    function = getattr(item, "function", None)
    case = {"id": id, "fingerprint": digest((body_of(function) if function else id) + values)}
    # pytest numbers the parameters that it cannot print, as in `case0`. The numbers move when one is inserted.
    if callspec and any(re.search(rf"(^|-){name}\d+($|-)", callspec.id) for name in parameters):
        case["lasting_id"] = f"{id.partition('[')[0]}[{digest(values)}]"
    return case


def stable_text(value: Any, depth: int = 0) -> str:
    """Like `repr`, but the same in every process: no addresses, no private fields and no order of a set."""
    if value is None or isinstance(value, (str, bytes, int, float)):
        return repr(value)
    if depth == DEEPEST_VALUE:
        return type(value).__name__
    if isinstance(value, Mapping):
        return ",".join(f"{stable_text(pair, depth)}" for pair in value.items())
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(stable_text(each, depth + 1) for each in value) + "]"
    if isinstance(value, (set, frozenset)):
        return ",".join(sorted(stable_text(each, depth + 1) for each in value))
    public = {name: each for name, each in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return stable_text(public, depth + 1) if public and not callable(value) else ADDRESS.sub("", repr(value))


def body_of(function: Any) -> str:
    """Its source without name and decorators, so that neither a rename nor a new parameter changes it."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return bodies_in(code.co_filename).get(code.co_firstlineno, "") if code else ""


@functools.cache
def bodies_in(path: str) -> dict[int, str]:
    """By the function's first line, which is that of its first decorator."""
    try:
        with tokenize.open(path) as file:
            lines = file.readlines()
        statements = ast.parse("".join(lines)).body
    except (OSError, SyntaxError):
        return {}
    bodies = {}
    while statements:
        node = statements.pop()
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            bodies[first] = "".join("".join(lines[node.body[0].lineno - 1 : node.end_lineno]).split())
        else:
            statements += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)]
    return bodies


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def cut(text: str) -> str:
    return text[:LONGEST_TEXT]


def append(path: str, record: Mapping[str, Any]) -> None:
    # One write in append mode, so that the lines of xdist's workers do not mix. Tests often replace `open`.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(record).encode() + b"\n")
    finally:
        os.close(descriptor)
