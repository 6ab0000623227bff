"""pytest, through a plugin that the gate injects."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from gate.platforms.local import injection
from gate.platforms.local.runner import LocalPlatform
from gate.runtime.process import Launch

_PLUGIN = "eval_gate_pytest"


class Adapter(LocalPlatform):
    title = "pytest"
    default_command = "pytest"
    if_plugin_missing = (
        "Let `command` run pytest on this machine. A script in between must keep what `PYTHONPATH` and "
        "`PYTEST_PLUGINS` already hold."
    )

    def equip(self, launch: Launch, folder: Path) -> Launch:
        # The plugin would take this for a pytest that one of the suite's tests has started.
        environment = {name: value for name, value in launch.environment.items() if name != "PYTEST_CURRENT_TEST"}
        launch = replace(launch, environment=environment)
        launch = injection.into_python(launch, f"{_PLUGIN}.py", folder)
        launch = injection.prepend(launch, "PYTEST_PLUGINS", _PLUGIN, ",")
        if not shutil.which("pytest", path=launch.environment.get("PATH", os.defpath)):
            # As after `uv sync`, which activates nothing.
            launch = injection.on_path(launch, self.workspace.root.absolute() / ".venv/bin")
        return launch
