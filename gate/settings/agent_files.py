"""Reads `instructions-file` and `agent-file`. Errors never quote them, since they can hold secrets."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from gate.model.target import Revision
from gate.model.text import printable

MAX_FILE_BYTES = 2**20
_RULE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_SETTING = re.compile(r"""["']?[\w$-]+["']?:(\s|$)""")


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}). Check out the repository before this step.") from None


def instructions_in(content: bytes) -> str:
    text = _text(content)
    # Platforms take an empty prompt to mean their default one.
    if not printable(text).strip():
        raise ValueError("is empty. Write the agent's instructions in it.")
    if _split_front_matter(text):
        raise ValueError(
            "begins with front matter, which is no part of a prompt. Remove it, or, if it holds the settings of an "
            "agent on Vapi or ElevenLabs, name the file in agent-file."
        )
    return text


def configuration_in(content: bytes) -> dict[str, Any]:
    return _agent_in(content)[0]


def revision_of(agent_file: bytes | None, instructions_file: bytes | None) -> Revision:
    if agent_file is None and instructions_file is None:
        return Revision()
    configuration, instructions = (None, None) if agent_file is None else _agent_in(agent_file)
    if instructions_file is not None:
        instructions = instructions_in(instructions_file)
    digest = hashlib.sha256((agent_file or b"") + (instructions_file or b"")).hexdigest()
    return Revision(instructions, configuration, digest)


def _agent_in(content: bytes) -> tuple[dict[str, Any], str | None]:
    """The settings and, in a file that has them as front matter, the prompt that follows."""
    text = _text(content)
    settings, prompt = _split_front_matter(text) or (text, "")
    # A prompt may well begin with "Role: ...", but the names of settings are in lower case.
    if prompt[:1].islower() and _SETTING.match(prompt):
        raise ValueError("holds more than one YAML document. Keep the agent's settings alone in it.")
    document = _load_document(settings)
    if not isinstance(document, dict) or not document:
        raise ValueError("does not hold an agent. Write its configuration as one JSON or YAML object.")
    return document, prompt or None


def _split_front_matter(text: str) -> tuple[str, str] | None:
    """The front matter and the text after it. Prose between two Markdown rules is no front matter."""
    parts = _RULE.split(text, maxsplit=2)
    if len(parts) < 3 or parts[0].strip():
        return None
    before, settings, rest = parts
    lines = (line.strip() for line in settings.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), "")
    # With the lines before it, so that errors give the file's own line numbers.
    return (before + settings, rest.strip()) if _SETTING.match(first) else None


def _text(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError("is larger than 1 MiB. Name the file that holds the agent alone.")
    if content.startswith(b"version https://git-lfs.github.com/spec/"):
        raise ValueError("is a Git LFS pointer, and not the file itself. Check out with `lfs: true`.")
    # UTF-16 without a byte order mark would pass for UTF-8 with a NUL after each letter.
    if b"\0" in content:
        raise ValueError("is not UTF-8 text. Save it as UTF-8.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8. Save it as UTF-8.") from None


MAX_EXPANDED_BYTES = 4 * 2**20


class _Loader(yaml.SafeLoader):
    """Leaves as text what only YAML 1.1 would convert: dates, `12:30`, `0123`, and `no`, the code for Norwegian."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _mapping([(key.value, None) for key, _ in node.value])
        return node


def _unless(pattern: str, convert: Callable[[yaml.SafeLoader, yaml.ScalarNode], Any]) -> Callable[..., Any]:
    return lambda loader, node: node.value if re.search(pattern, node.value) else convert(loader, node)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:bool", _unless(r"(?i)^(yes|no|on|off)$", _Loader.construct_yaml_bool))
_Loader.add_constructor("tag:yaml.org,2002:int", _unless(r":|^0[0-9]", _Loader.construct_yaml_int))
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^-?[0-9]+[eE]-[0-9]+$"), list("-0123456789"))


class _RepeatedKey(Exception):
    pass


def _mapping(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise _RepeatedKey
    return found


def _load_document(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return _as_json(json.loads(text, object_pairs_hook=_mapping))
        return _as_json(yaml.load(text, _Loader))
    except _RepeatedKey:
        problem = "sets one key twice in the same object. Keep one."
    except OverflowError:
        problem = f"has aliases that expand to over {MAX_EXPANDED_BYTES // 2**20} MiB. Use fewer of them."
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON at line {error.lineno}: {error.msg}. Correct it."
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"is neither JSON nor one YAML document, at line {line}. Keep the agent's settings alone in it."
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        problem = "nests too deeply, or holds a value that JSON cannot carry. Use plain text, numbers, lists and keys."
    raise ValueError(problem)


def _as_json(document: Any) -> Any:
    """The document as the platform will see it. It is encoded piece by piece, as aliases can expand without bound."""
    encoded = bytearray()
    for piece in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(document):
        encoded += piece.encode()
        if len(encoded) > MAX_EXPANDED_BYTES:
            raise OverflowError
    return json.loads(encoded)
