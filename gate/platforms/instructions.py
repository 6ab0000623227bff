"""Compares an agent's instructions with a revision's, and shows neither."""

import re
from itertools import zip_longest

from gate.model.reason import GateError, Reason
from gate.model.target import Revision

NOT_STARTED = "No run was started."
CHANGED_MEANWHILE = "They changed during the run, so its results may be another change's."


def first_difference(ours: str, theirs: str) -> int | None:
    """The number of the first line that differs, whatever the line ends and the space around the text."""
    lines = zip_longest(*(re.split(r"\r\n?|\n", text.strip()) for text in (ours, theirs)))
    return next((number for number, (one, other) in enumerate(lines, 1) if one != other), None)


def require_same(revision: Revision, live: str | None, consequence: str) -> None:
    """Raises unless `live` is the revision's text. `consequence` ends the message."""
    if revision.instructions is None:
        return
    if live is None:
        cause = "The agent has no instructions of its own to compare: it uses a library prompt, or none."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
    if line := first_difference(revision.instructions, live):
        cause = f"The agent's live instructions differ from `instructions-file`, first at line {line}."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}")
