"""Compares the agent's live instructions with `instructions-file`, and shows neither."""

import re
from itertools import zip_longest

from gate.platforms.protocol import Platform
from gate.reasons import Problem, Reason
from gate.settings.model import Target


async def check_instructions(target: Target, platform: Platform, consequence: str) -> None:
    if target.instructions is None:
        return
    live = await platform.instructions()
    if live is None:
        cause = "The agent has no instructions of its own to compare: it uses a library prompt, or none."
        raise Problem(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
    ours, theirs = (re.split(r"\r\n?|\n", text.strip()) for text in (target.instructions, live))
    if ours != theirs:
        line = next(number for number, (one, other) in enumerate(zip_longest(ours, theirs), 1) if one != other)
        cause = f"The agent's live instructions differ from `instructions-file`, first at line {line}."
        raise Problem(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
