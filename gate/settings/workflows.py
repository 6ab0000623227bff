"""Finds the gate's steps in a CI's own YAML, to learn the settings of a commit that is not running."""

import itertools
import re
import shlex
from collections.abc import Iterator
from typing import Any

import yaml

Texts = dict[str, str]
"""A step's settings as they are written. What only the CI can work out keeps its `$`."""

_MOST_CHARACTERS = 8_000_000
"""Of a workflow with its aliases, legs and expressions written out. A small file can expand to any size."""
_CHARACTERS_A_NODE = 16
_MOST_LEGS = 256
"""As on GitHub."""
_LONGEST_COMMAND = 50_000
_COMMAND = re.compile(r"(?:eval-gate|-m gate)\s+run\s(.*)")
_EXPRESSION = re.compile(r"\$\{\{\s*((?:matrix|env)\.[\w.-]+)\s*\}\}")


class _Budget:
    def __init__(self) -> None:
        self._left = _MOST_CHARACTERS

    def spend(self, node: Any) -> None:
        """Counts the node and all that it holds. Raises an OverflowError past the limit."""
        self._left -= _CHARACTERS_A_NODE + len(_text(node))
        if self._left < 0:
            raise OverflowError
        for child in (*_list(node), *_mapping(node), *_mapping(node).values()):
            self.spend(child)


def steps_in(content: bytes) -> list[Texts]:
    """One for each leg of a matrix. A file that is no workflow, or that expands too far, has none."""
    budget = _Budget()
    found = []
    try:
        document = _mapping(yaml.load(content, yaml.BaseLoader))
        budget.spend(document)
        for step, values in _steps(document):
            budget.spend([step, values])
            for texts in _settings(step):
                found.append({name: _filled_in(text, values, budget) for name, text in texts.items()})
    # PyYAML raises the last two itself, for an escape that is no character.
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
        return []
    return found


def named_before_the_gate(content: bytes) -> set[str]:
    """The words in the scripts and inputs of the steps that come before the gate's, of which some are files' names."""
    texts: list[str] = []
    try:
        document = _mapping(yaml.load(content, yaml.BaseLoader))
        _Budget().spend(document)
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
        return set()
    for job in map(_mapping, _mapping(document.get("jobs")).values()):
        steps = [_mapping(step) for step in _list(job.get("steps"))]
        last_gate = max((index for index, step in enumerate(steps) if any(_settings(step))), default=0)
        for step in steps[:last_gate]:
            texts += map(_text, (step.get("run"), *_mapping(step.get("with")).values()))
    return set(re.findall(r"[\w.-]+", " ".join(texts)))


def _steps(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each with the values that its expressions may name."""
    # A GitLab file has its jobs at the top, and a composite action's `runs` is like a job.
    for job in map(_mapping, (_mapping(document.get("jobs")) or document).values()):
        for leg in _legs(_mapping(_mapping(job.get("strategy")).get("matrix"))):
            for step in map(_mapping, _list(job.get("steps")) or [job]):
                env = _mapping(document.get("env")) | _mapping(job.get("env")) | _mapping(step.get("env"))
                yield step, {"matrix": leg, "env": env}


def _legs(matrix: dict[str, Any]) -> list[dict[str, Any]]:
    axes = {name: _list(values) for name, values in matrix.items() if name not in ("include", "exclude")}
    combinations = itertools.islice(itertools.product(*axes.values()), _MOST_LEGS) if axes else ()
    legs = [dict(zip(axes, values, strict=True)) for values in combinations]
    added = []
    for entry in map(_mapping, _list(matrix.get("include"))[:_MOST_LEGS]):
        extended = [leg for leg in legs if all(leg[name] == entry[name] for name in axes.keys() & entry.keys())]
        for leg in extended:
            leg.update(entry)
        if not extended:
            added.append(entry)
    return [*legs, *added] or [{}]


def _settings(step: dict[str, Any]) -> Iterator[Texts]:
    inputs = {name.lower(): text for name, text in _mapping(step.get("with")).items() if isinstance(text, str)}
    named_so = "eval" in _text(step.get("uses")).lower() and inputs.keys() & {"platform", "config"}
    if named_so or inputs.keys() >= {"platform", "agent-id"} or inputs.keys() & {"max-regressions", "min-pass-rate"}:
        yield inputs
    for script in (step.get("run"), step.get("script"), *_list(step.get("script"))):
        for arguments in _COMMAND.findall(_text(script).replace("\\\n", " ")):
            yield _flags(arguments)


def _flags(arguments: str) -> Texts:
    if len(arguments) > _LONGEST_COMMAND:
        return {}
    try:
        # Without its spaces, an expression stays one word.
        words = shlex.split(
            re.sub(r"\$\{\{[^$]*?\}\}", lambda found: found[0].replace(" ", ""), arguments), comments=True
        )
    except ValueError:
        return {}
    texts: Texts = {}
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        if word.startswith("--"):
            name, equals, text = word[2:].partition("=")
            if not equals:
                text = "true" if following.startswith("--") else following
            texts[name] = f"{texts[name]}\n{text}" if name in texts else text
    return texts


def _filled_in(text: str, values: dict[str, Any], budget: _Budget) -> str:
    def look_up(expression: re.Match[str]) -> str:
        value: Any = values
        for key in expression[1].split("."):
            value = _mapping(value).get(key)
        if not isinstance(value, str):
            return expression[0]
        budget.spend(value)
        return value

    return _EXPRESSION.sub(look_up, text).strip()


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
