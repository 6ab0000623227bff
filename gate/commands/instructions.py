"""Compares the agent's live instructions with `instructions-file`, and shows neither."""

import re
from itertools import zip_longest
from typing import Any

from gate.model.finding import GateError
from gate.model.reason import Reason
from gate.platforms.platform import Platform


async def check_instructions(platform: Platform[Any], consequence: str) -> None:
    target = platform.target
    if target.instructions is None:
        return
    live = await platform.instructions()
    if live is None:
        cause = "The agent has no instructions of its own to compare: it uses a library prompt, or none."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
    ours, theirs = (re.split(r"\r\n?|\n", text.strip()) for text in (target.instructions, live))
    if ours != theirs:
        line = next(number for number, (one, other) in enumerate(zip_longest(ours, theirs), 1) if one != other)
        cause = f"The agent's live instructions differ from `instructions-file`, first at line {line}."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
