"""Gets the gate's own small programs into the user's Python and Node, through the environment."""

import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from gate.runtime.process import Launch

_PROGRAMS = Path(__file__).parent / "injected"


def on_path(launch: Launch, folder: Path) -> Launch:
    path = launch.environment.get("PATH", os.defpath)
    return with_variables(launch, PATH=f"{folder}{os.pathsep}{path}")


def with_variables(launch: Launch, **variables: str) -> Launch:
    return replace(launch, environment={**launch.environment, **variables})


def into_python(launch: Launch, program: str, folder: Path) -> Launch:
    """Makes the program importable. It is copied to `folder`, so that nothing else of the gate is."""
    shutil.copy(_PROGRAMS / program, folder)
    return prepend(launch, "PYTHONPATH", str(folder), os.pathsep)


def into_node(launch: Launch, program: str, folder: Path) -> Launch:
    return prepend(launch, "NODE_OPTIONS", f'--require "{shutil.copy(_PROGRAMS / program, folder)}"', " ")


def prepend(launch: Launch, name: str, value: str, separator: str) -> Launch:
    """Puts `value` first in a variable, also where the line sets that variable itself, as `PYTHONPATH=src pytest`."""
    quoted = shlex.quote(value + separator)
    line = re.sub(rf"(?<![\w-]){name}=", lambda assignment: assignment[0] + quoted, launch.line)
    joined = separator.join(filter(None, (value, launch.environment.get(name))))
    return with_variables(replace(launch, line=line), **{name: joined})
