"""Data flows one way."""

import ast
import graphlib
import re

from tests.support.world import ROOT

FOLDERS = ("commands", "stores", "settings", "forge", "report", "platforms", "rules", "history", "runtime", "model")
"""Each may import only those after it."""


def imports():
    """For each module, the modules that it imports, ours and others'."""
    graph = {}
    for path in ROOT.glob("gate/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                graph[module] |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
    return graph


def folder_of(module):
    return module.split(".")[1] if module.startswith("gate.") else None


def test_there_are_no_import_cycles():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert order.index("gate.model.run") < order.index("gate.rules.judge") < order.index("gate.commands.run")


def test_imports_go_down_the_list_of_folders():
    assert {path.parent.name for path in ROOT.glob("gate/*/__init__.py")} == {*FOLDERS, "simulator"}
    upward = [
        (module, name)
        for module, used in imports().items()
        for name in used
        if folder_of(module) in FOLDERS
        and folder_of(name) in ("cli", "main", *FOLDERS[: FOLDERS.index(folder_of(module))])
    ]
    assert upward == []


def test_rules_and_reports_have_no_io_and_no_clock():
    impure = {"asyncio", "httpx", "os", "pathlib", "random", "time", "threading", "gate.runtime", "gate.platforms"}
    pure = [used for module, used in imports().items() if folder_of(module) in ("rules", "history", "report")]
    assert not [name for used in pure for name in used if {name, ".".join(name.split(".")[:2])} & impure]


def test_only_the_demo_imports_the_simulator():
    users = {module for module, used in imports().items() if any("simulator" in name for name in used)}
    assert {module for module in users if "simulator" not in module} == {"gate.commands.demo"}


def test_one_module_starts_threads():
    users = {module for module, used in imports().items() if "threading" in used and "simulator" not in module}
    assert users == {"gate.forge.github.client"}


def test_one_module_uses_pygithub():
    assert {module for module, used in imports().items() if "github" in used} == {"gate.forge.github.client"}


def test_our_own_modules_are_imported_at_the_top():
    """The two exceptions catch signals before the imports, and keep the simulator out of a real run."""
    late = set()
    for path in ROOT.glob("gate/**/*.py"):
        tree = ast.parse(path.read_bytes())
        nested = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node not in tree.body]
        late |= {node.module for node in nested if node.module.startswith("gate")}
    assert late == {"gate.main", "gate.commands.demo"}


def test_githubs_event_names_stay_in_its_own_package():
    names = re.compile(r"pull_request|merge_group|workflow_run|issue_comment")
    users = {path.parent.name for path in ROOT.glob("gate/**/*.py") if names.search(path.read_text())}
    assert users == {"github"}
