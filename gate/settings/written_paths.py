"""Checks the paths that the gate will write to."""

import os
from dataclasses import replace
from typing import Any

from gate.runtime import files
from gate.settings.catalogue import COMMON
from gate.settings.layer import Layer
from gate.settings.reading import UNTYPABLE, Reading
from gate.settings.step import Step

_READ = ("config", "instructions-file", "agent-file", "base-file")
_WRITTEN = ("history-file", "json-report", "junit-report")


def without_wrong_paths(step: Step, layers: list[Layer], reading: Reading) -> Step:
    """Reports are written on wrong settings too, so a path that is refused must not stay in force."""
    read = ((name, layer[name].text) for layer in layers for name in _READ if name in layer)
    taken = {os.path.realpath(text): name for name, text in read if not UNTYPABLE.search(text)}
    refused: dict[str, Any] = {}
    for name in _WRITTEN:
        if path := getattr(step, COMMON[name].attribute):
            other = taken.setdefault(os.path.realpath(path), name)
            why = f"is also {other}. Choose another path" if other != name else files.why_unwritable(path)
            if why:
                reading.mistake(layers[0], name, f"{path} {why}.")
                refused[COMMON[name].attribute] = None
    return replace(step, **refused)
