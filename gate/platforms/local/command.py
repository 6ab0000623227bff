"""Any command that writes its results as JSON lines."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

from gate.model.target import Target
from gate.platforms.local.runner import LocalPlatform
from gate.platforms.local.workspace import LocalOptions
from gate.runtime.process import Launch


class Adapter(LocalPlatform):
    title = "command"
    # Without a total, no early result is certain.
    refuses = LocalPlatform.refuses | {"fail-fast"}
    lists_cases = False
    if_empty = "Let it write one JSON object a line to the file that `EVAL_GATE_RESULTS` names."

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        yield from super().errors(target)
        if not cast(LocalOptions, target.options).command:
            yield "command", "it is required on this platform. Give the shell line that runs the suite."

    def equip(self, launch: Launch, folder: Path) -> Launch:
        return launch
