"""Reads the action's inputs from the variables that the runner sets."""

from collections.abc import Mapping

from gate import platforms
from gate.model import values
from gate.settings.catalogue import settings_for


def from_environment(environ: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The inputs, and the mistakes in their names."""
    # The native action passes underscores, since shells drop variables with hyphens.
    given = [
        (variable.removeprefix("INPUT_").lower().replace("_", "-"), text)
        for variable, text in sorted(environ.items())
        if variable.startswith("INPUT_") and text.strip()
    ]
    known = settings_for(dict(given), environ.get("INPUT_PLATFORM", ""))
    inputs: dict[str, str] = {}
    mistakes = []
    for name, text in given:
        if name in known:
            if inputs.setdefault(name, text) != text:
                mistakes.append(f"{name}: it is set twice, with hyphens and with underscores. Keep the first.")
        # The runner only warns of an undeclared input, and a misspelt rule would be off unnoticed.
        # Names that resemble none of ours may be the job's own variables.
        elif near := values.nearest(name, known, cutoff=0.8):
            mistakes.append(f"{name!r} is not an input. Did you mean {near!r}?")
    return inputs, mistakes


def secrets(environ: Mapping[str, str]) -> list[str]:
    """Every key and token in sight, whether or not this step uses it."""
    variables = {
        "INPUT_API_KEY",
        "INPUT_GITHUB_TOKEN",
        "GITHUB_TOKEN",
        *map(platforms.key_variable, platforms.PLATFORMS),
    }
    found = [text for variable, text in environ.items() if variable.replace("-", "_") in variables]
    return [part for text in found for part in text.split() if part.lower() != "bearer"]
