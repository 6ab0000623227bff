"""Reads the config file into layers of text. YAML's own typing is not used: it would turn the id 0123 into 83."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from gate.model import values
from gate.runtime import documents
from gate.settings.declarations import Access, Step, all_settings, settings_for
from gate.settings.reading import Layer, Typed

VERSION = "1"
MAX_BYTES = 256 * 1024
MAX_SUITES = 50
_TOP_ONLY = ("version", "suites")


class _Unusable(Exception):
    pass


def read(path: Path, errors: list[str]) -> tuple[Layer, list[Layer]] | None:
    """The top level and each suite, or None if the file cannot be read at all. Adds to `errors`."""
    try:
        content = documents.read(path)
    except ValueError as error:
        errors.append(f"config: {path} {error}")
        return None
    return parse(content, path, errors)


def parse(content: bytes, path: Path, errors: list[str]) -> tuple[Layer, list[Layer]] | None:
    """As `read`, for the file's content at another commit."""
    try:
        if len(content) > MAX_BYTES:
            raise _Unusable(f"the file is larger than {MAX_BYTES // 1024} KiB. Split it between steps.")
        return _Reader(path, errors).document(yaml.compose(content, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, and quote a value that starts with * or holds a colon."
        errors.append(f"{path}:{line}: not valid YAML: {error.problem}. {remedy}")
    except yaml.YAMLError:
        errors.append(f"{path}: the file is not text in UTF-8. Save it as UTF-8.")
    except RecursionError:
        errors.append(f"{path}: the file nests too deeply, or an alias holds itself. Flatten it.")
    except _Unusable as error:
        errors.append(f"{path}: {error}")
    return None


def _as_text(node: yaml.Node, texts: list[str | None]) -> str:
    """A list is handed on as JSON, so that a dash or a bracket in an item stays part of it."""
    if texts and isinstance(node, yaml.SequenceNode):
        return json.dumps(texts, ensure_ascii=False)
    return "".join(filter(None, texts))


class _Reader:
    def __init__(self, path: Path, errors: list[str]) -> None:
        self._path, self._errors = path, errors
        self._budget = documents.MAX_EXPANDED_BYTES

    def document(self, root: yaml.Node | None) -> tuple[Layer, list[Layer]]:
        if not isinstance(root, yaml.MappingNode):
            raise _Unusable("expected settings as `key: value` lines, and optionally a `suites:` list.")
        entries = self._entries(root)
        if "version" in entries and self._scalar(entries["version"][1]) != VERSION:
            raise _Unusable(f"this release reads `version: {VERSION}` only. Update the gate.")
        suites = self._suites(entries["suites"][1]) if "suites" in entries else []
        return self._layer({name: entry for name, entry in entries.items() if name not in _TOP_ONLY}, True), suites

    def _suites(self, node: yaml.Node) -> list[Layer]:
        items = node.value if isinstance(node, yaml.SequenceNode) else []
        if not 1 <= len(items) <= MAX_SUITES or not all(isinstance(item, yaml.MappingNode) for item in items):
            line = node.start_mark.line + 1
            raise _Unusable(f"line {line}: `suites` must list 1 to {MAX_SUITES} entries, such as `- agent-id: abc`.")
        return [{"": Typed("", self._where(item)), **self._layer(self._entries(item), False)} for item in items]

    def _entries(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        self._spend(100)
        for key, value in node.value:
            name = (self._scalar(key) or "").lower().replace("_", "-")
            if name in own:
                self._error(key, f"{name!r} is set twice, first on line {own[name][0].start_mark.line + 1}. Keep one.")
            elif name == "<<":
                for parent in self._parents(value):
                    merged = self._entries(parent) | merged
            else:
                own[name] = (key, value)
        return merged | own

    def _parents(self, node: yaml.Node) -> Iterator[yaml.Node]:
        for parent in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(parent, yaml.MappingNode):
                raise _Unusable(f"line {node.start_mark.line + 1}: `<<` must name settings, as in `<<: *shared`.")
            yield parent

    def _layer(self, entries: dict[str, tuple[yaml.Node, yaml.Node]], top: bool) -> Layer:
        layer: Layer = {}
        for name, (key, node) in entries.items():
            setting = settings_for([name]).get(name)
            if not setting:
                known = [name for name, setting in all_settings().items() if setting.group is not Access]
                if top:
                    known += _TOP_ONLY
                self._error(key, f"{name!r} is not a setting. {values.hint(name, known)}")
            elif setting.group is Access:
                self._error(key, f"{name} cannot be set in a file. Set it in the workflow or the environment.")
            elif setting.group is Step and not top:
                self._error(key, f"{name} holds for the whole step. Move it to the top level.")
            else:
                items = node.value if setting.is_list and isinstance(node, yaml.SequenceNode) else [node]
                texts = [self._scalar(item) for item in items]
                if None in texts:
                    self._error(key, f"{name} must be plain text. Quote a value that holds a colon or brackets.")
                # `critical: []` overrides the top level, while `critical:` is unset.
                elif any(texts) or not items:
                    layer[name] = Typed(_as_text(node, texts), self._where(key))
        return layer

    def _scalar(self, node: yaml.Node) -> str | None:
        self._spend(20)
        if not isinstance(node, yaml.ScalarNode):
            return None
        self._spend(len(node.value))
        return "" if node.tag.endswith(":null") else str(node.value).strip()

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise _Unusable(
                f"its aliases expand to over {documents.MAX_EXPANDED_BYTES // 2**20} MiB. Use fewer of them."
            )

    def _where(self, node: yaml.Node) -> str:
        return f"{self._path}:{node.start_mark.line + 1}"

    def _error(self, node: yaml.Node, text: str) -> None:
        self._errors.append(f"{self._where(node)}: {text}")
