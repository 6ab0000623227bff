"""Loaded by every Python that the base starts. It points the project's own packages at the base's checkout, and
writes down what would show that the base ran the change after all.

It runs in the user's Python, which may be as old as 3.9, so it needs nothing but the standard library.
"""

from __future__ import annotations

import importlib.machinery
import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

HERE = Path(__file__).parent
SETTINGS = json.loads((HERE / "watch.json").read_bytes())
CHANGE: str = SETTINGS["change"] + os.sep
BASE: str = SETTINGS["base"] + os.sep
SHARED = frozenset(SETTINGS["shared"])
"""Names of files and folders in the workspace that are no part of the change, such as `node_modules`."""
CHANGED = frozenset(BASE + path for path in SETTINGS["changed"])
LOOPBACK = ("localhost", "::1", "0.0.0.0")

copies: list[str] = []
"""Where `pip install .` put copies of the change's packages."""
written: set[tuple[str, str]] = set()


def is_of_the_change(path: str) -> bool:
    if path.startswith(tuple(copies)):
        return True
    installed = path.startswith((sys.prefix + os.sep, sys.base_prefix + os.sep)) and not CHANGE.startswith(sys.prefix)
    return path.startswith(CHANGE) and not installed and SHARED.isdisjoint(path[len(CHANGE) :].split("/"))


def in_the_base(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    return os.path.normpath(BASE + real[len(CHANGE) :]) if path and is_of_the_change(real) else path


def redirect_editable_installs() -> None:
    sys.path[:] = [in_the_base(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        # setuptools installs a finder, in place of a path, for a project without a `src` folder.
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: in_the_base(path) for package, path in mapping.items()})


def redirect_copies() -> None:
    for record in [record for entry in sys.path for record in Path(entry).glob("*.dist-info/direct_url.json")]:
        origin = json.loads(record.read_bytes())
        source = unquote(urlsplit(origin["url"]).path)
        project = Path(in_the_base(source))
        if (
            not origin["url"].startswith("file:")
            or project == Path(source)
            or origin.get("dir_info", {}).get("editable")
        ):
            continue
        site = record.parent.parent
        files = [line.partition(",")[0] for line in record.with_name("RECORD").read_text().splitlines()]
        modules = [file for file in files if file.endswith(".py") and not file.startswith("..")]
        copies.extend(str(site / file) for file in modules)
        # Python reads a compiled file in place of its source.
        copies.extend(str((site / file).parent / "__pycache__" / Path(file).stem) + "." for file in modules)
        sys.path.insert(sys.path.index(str(site)), str(project / "src" if (project / "src").is_dir() else project))


def watch(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        path = os.path.abspath(arguments[0])  # noqa: PTH100 (pathlib is several times slower, on every open)
        if path in CHANGED:
            write("read", path[len(BASE) :])
        elif is_of_the_change(path):
            write("leak", path)
    elif event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
        if event == "socket.bind":
            write("listen", str(port))
        elif host in LOOPBACK or str(host).startswith("127."):
            write("connect", str(port))


def write(kind: str, value: str) -> None:
    if (kind, value) not in written:
        written.add((kind, value))
        descriptor = os.open(SETTINGS["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(descriptor, json.dumps({"kind": kind, "value": value}).encode() + b"\n")
        os.close(descriptor)


def run_the_users_own() -> None:
    """This file hides any other `sitecustomize`."""
    spec = importlib.machinery.PathFinder.find_spec(__name__, [entry for entry in sys.path if Path(entry) != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(type(sys)(__name__))


redirect_editable_installs()
redirect_copies()
sys.addaudithook(watch)
run_the_users_own()
