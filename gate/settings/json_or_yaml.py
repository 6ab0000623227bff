"""Reads a document that is to be sent on as JSON. Its messages never quote it, since it can hold secrets."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

MAX_EXPANDED_BYTES = 4 * 2**20


class _Loader(yaml.SafeLoader):
    """Leaves as text what only YAML 1.1 would convert: dates, `12:30`, `0123`, and `no`, the code for Norwegian."""


def _unless(pattern: str, convert: Callable[[yaml.SafeLoader, yaml.ScalarNode], Any]) -> Callable[..., Any]:
    return lambda loader, node: node.value if re.search(pattern, node.value) else convert(loader, node)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:bool", _unless(r"(?i)^(yes|no|on|off)$", _Loader.construct_yaml_bool))
_Loader.add_constructor("tag:yaml.org,2002:int", _unless(r":|^0[0-9]", _Loader.construct_yaml_int))


def load(text: str) -> Any:
    try:
        document = json.loads(text) if text.lstrip().startswith("{") else yaml.load(text, _Loader)
        size = 0
        # Piece by piece, since aliases can expand without bound.
        for piece in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(document):
            size += len(piece.encode())
            if size > MAX_EXPANDED_BYTES:
                break
        else:
            return document
        mistake = f"has aliases that expand to over {MAX_EXPANDED_BYTES // 2**20} MiB. Use fewer of them."
    except json.JSONDecodeError as error:
        mistake = f"is not valid JSON at line {error.lineno}: {error.msg}. Correct it."
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mistake = f"is not valid YAML at line {line}. Indent with spaces, and quote a value that holds a colon."
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        mistake = "nests too deeply, or holds a value that JSON cannot carry. Use plain text, numbers, lists and keys."
    raise ValueError(mistake)
