"""Data flows one way."""

import ast
import graphlib

from tests.support.world import ROOT


def imports():
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("gate/**/*.py")}
    graph = {}
    for module, path in paths.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        names = {name for node in nodes for each in node.names for name in (node.module, f"{node.module}.{each.name}")}
        graph[module] = names & paths.keys()
    return graph


def test_there_are_no_import_cycles():
    graph = imports()
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("gate.run") < order.index("gate.verdict") < order.index("gate.report.markdown")


def test_only_the_demo_imports_the_simulator():
    users = {module for module, used in imports().items() if any("simulator" in name for name in used)}
    assert {module for module in users if "simulator" not in module} == {"gate.demo"}
