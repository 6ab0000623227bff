"""Reads a document that is to be sent on as JSON. Its messages never quote it, since it can hold secrets."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import yaml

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


def load(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return _as_json(json.loads(text, object_pairs_hook=_mapping))
        return _as_json(yaml.load(text, _Loader))
    except _RepeatedKey:
        mistake = "sets one key twice in the same object. Keep one."
    except OverflowError:
        mistake = f"has aliases that expand to over {MAX_EXPANDED_BYTES // 2**20} MiB. Use fewer of them."
    except json.JSONDecodeError as error:
        mistake = f"is not valid JSON at line {error.lineno}: {error.msg}. Correct it."
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mistake = f"is neither JSON nor one YAML document, at line {line}. Keep the agent's settings alone in it."
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        mistake = "nests too deeply, or holds a value that JSON cannot carry. Use plain text, numbers, lists and keys."
    raise ValueError(mistake)


def _as_json(document: Any) -> Any:
    """The document as the platform will see it. It is encoded piece by piece, as aliases can expand without bound."""
    encoded = bytearray()
    for piece in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(document):
        encoded += piece.encode()
        if len(encoded) > MAX_EXPANDED_BYTES:
            raise OverflowError
    return json.loads(encoded)
