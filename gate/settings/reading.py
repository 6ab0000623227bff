"""Turns typed text into values, and collects every error with its place."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gate.model.setting import Setting, declared
from gate.model.values import UNTYPABLE


@dataclass(frozen=True)
class Typed:
    """A value as it was typed, and where."""

    text: str
    where: str = ""
    """File and line, for a value from the config file."""


Layer = dict[str, Typed]


G = TypeVar("G")


class Reading:
    def __init__(self, errors: Iterable[str]) -> None:
        self.errors = list(errors)

    def group(self, group: type[G], layer: Layer) -> G:
        found = {}
        for name, setting in declared(group).items():
            if name in layer:
                try:
                    found[setting.attribute] = _value(setting, layer[name])
                except ValueError as error:
                    self.error(layer, name, str(error))
        return group(**found)

    def error(self, layer: Layer, name: str, text: str) -> None:
        where = layer.get(name, layer.get("", Typed(""))).where
        self.errors.append(f"{where}: {name}: {text}" if where else f"{name}: {text}")


def _value(setting: Setting, typed: Typed) -> Any:
    if UNTYPABLE.search(typed.text):
        raise ValueError("it holds a NUL or a broken character. Type it again.")
    value = setting.read(typed.text)
    if typed.where and isinstance(value, Path) and not _in_workspace(value):
        raise ValueError("a path in a config file must stay inside the working directory, out of .git.")
    return value


def _in_workspace(path: Path) -> bool:
    real, workspace = Path(os.path.realpath(path)), Path.cwd().resolve()
    return real.is_relative_to(workspace) and ".git" not in real.relative_to(workspace).parts
