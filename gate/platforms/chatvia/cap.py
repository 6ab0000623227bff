"""The server's cap on a run's size. Cases over it are dropped at random, and only the size hints at that."""

from dataclasses import replace

from gate.model.reason import Reason, finding
from gate.model.run import Run
from gate.platforms.chatvia.options import ChatviaOptions

DEFAULT_CAP = 100


def is_truncated(size: int, options: ChatviaOptions) -> bool:
    return size == _cap(options) and size != options.limit


def against_cap(run: Run, options: ChatviaOptions) -> Run:
    """The run, with what its size says about the rest of the suite."""
    size = run.total
    if size == options.limit:
        note = f"The run has {size} cases, as `limit` accepts. Any further cases were left out at random."
        return replace(run, partial=True, notes=(*run.notes, note))
    if is_truncated(size, options) and run.finished and not run.finding:
        cause = f"The run has exactly {size} cases, the server's cap. Chatvia drops any further cases without notice."
        remedy = (
            "Raise `EVALS_MAX_CASES` on the server and give its value as `server-cap`, "
            f"or set `limit: {size}` to gate on a part of the suite on purpose."
        )
        return replace(run, finding=finding(Reason.SUITE_TRUNCATED, cause=cause, remedy=remedy))
    return replace(run, notes=(*run.notes, *_wrong_figures(size, options)))


def _cap(options: ChatviaOptions) -> int:
    return options.server_cap or DEFAULT_CAP


def _wrong_figures(size: int, options: ChatviaOptions) -> list[str]:
    notes = []
    if options.limit and size > options.limit:
        notes.append("The run has more cases than `limit`, which on Chatvia accepts a cut but cannot make one.")
    if size > _cap(options):
        notes.append(
            f"The server's cap is above {_cap(options)}. "
            "Give its `EVALS_MAX_CASES` as `server-cap`, so that the gate notices when cases are dropped."
        )
    return notes
