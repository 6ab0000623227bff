"""Reads the action's inputs from the variables that the runner sets."""

import json
from collections.abc import Iterable, Mapping

from gate import platforms
from gate.model import values
from gate.settings.declarations import settings_for

NATIVE_INPUTS = "EVAL_GATE_INPUTS"
"""The native action passes all its inputs in this variable, as JSON. It reads no INPUT_ variable."""


def from_environment(environ: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The inputs, and the errors in their names. An error never repeats a value, which may be a key."""
    given = _given(environ)
    texts = {_name(typed): text for typed, text in given.items()}
    known = settings_for(texts, texts.get("platform", ""))
    inputs: dict[str, str] = {}
    errors = []
    for typed, text in given.items():
        name = _name(typed)
        if name not in known:
            # The runner only warns of an undeclared input, and a default would decide in its place.
            errors.append(_unknown(typed, known, native=NATIVE_INPUTS in environ))
        elif inputs.setdefault(name, text) != text:
            errors.append(f"{name}: it is set twice, with hyphens and with underscores. Keep the first.")
    return inputs, errors


def secrets(environ: Mapping[str, str]) -> list[str]:
    """Every key and token in sight, whether or not this step uses it."""
    variables = ["GITHUB_TOKEN", *map(platforms.key_variable, platforms.HOSTED)]
    found = [environ.get(variable, "") for variable in variables]
    found += [text for typed, text in _given(environ).items() if _name(typed) in ("api-key", "github-token")]
    return [part for text in found for part in text.split() if part.lower() != "bearer"]


def _given(environ: Mapping[str, str]) -> dict[str, str]:
    """The inputs that are not empty, by their names as typed."""
    if NATIVE_INPUTS in environ:
        given = json.loads(environ[NATIVE_INPUTS])
    else:
        given = {name.removeprefix("INPUT_"): text for name, text in environ.items() if name.startswith("INPUT_")}
    return {typed: text for typed, text in sorted(given.items()) if isinstance(text, str) and text.strip()}


def _name(typed: str) -> str:
    return typed.lower().replace("_", "-")


def _unknown(typed: str, known: Iterable[str], *, native: bool) -> str:
    name = _name(typed)
    if near := values.nearest(name, known, cutoff=0.8):
        return f"{name!r} is not an input. Did you mean {near!r}?"
    error = f"{name!r} is not an input. Remove it, or find its counterpart in docs/settings.md."
    if native:
        return error
    # A container gets its inputs and the job's variables in one environment, with nothing to tell them apart.
    variable = f"INPUT_{typed}"
    return f"{error} If {variable!r} is the job's own variable, set it to '' in this step's env."
