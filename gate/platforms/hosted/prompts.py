"""Checks which prompt and configuration a run tested. Both can hold secrets, so no value is ever shown."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.target import Revision

NOT_STARTED = "No run was started."
CHANGED_MEANWHILE = "They changed during the run, so its results may be another change's."


def first_difference(ours: str, theirs: str) -> int | None:
    """The number of the first line that differs, whatever the line ends and the space around the text."""
    lines = zip_longest(*(re.split(r"\r\n?|\n", text.strip()) for text in (ours, theirs)))
    return next((number for number, (one, other) in enumerate(lines, 1) if one != other), None)


def require_same(revision: Revision, live: str | None, consequence: str, *, remedy: str = "") -> None:
    """Raises unless `live` is the revision's text. `consequence` ends the message."""
    if revision.instructions is None:
        return
    if live is None:
        cause = "The agent has no instructions of its own to compare: it uses a library prompt, or none."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}", remedy=remedy)
    if line := first_difference(revision.instructions, live):
        cause = f"The agent's live instructions differ from `instructions-file`, first at line {line}."
        raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=f"{cause} {consequence}", remedy=remedy)


@dataclass
class PromptCheck:
    """Checks that the prompt was the same before and after a run, where the run itself records nothing of it.

    Each case reads the prompt afresh. So the agent must hold it after the run, and must not have been saved meanwhile.
    """

    read: Callable[[str], Awaitable[float | None]]
    """Raises unless the agent holds the prompt, and ends the message with its argument.

    Returns when the agent was last saved, by the platform's clock, or None if the platform does not say.
    """
    digest: str | None
    remedy: str = ""
    """What to do about an edit during the run."""
    saved_at: float | None = None

    async def before_run(self) -> None:
        self.saved_at = await self.read(NOT_STARTED)

    async def after_run(self) -> str | None:
        """The digest of the revision that ran."""
        saved_at = await self.read(CHANGED_MEANWHILE)
        if self.saved_at is not None and saved_at != self.saved_at:
            cause = "Someone wrote to the agent during the run, so some cases may have met other instructions."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=self.remedy)
        self.saved_at = saved_at
        return self.digest

    def require_saved_before(self, started_at: float | None) -> None:
        """For a run that may have begun before the gate first looked at the agent."""
        if self.saved_at is None or started_at is None or self.saved_at >= started_at:
            cause = "The agent holds these instructions now, but nothing shows that it did when the run began."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)


REAL_TOOLS = "Tools without a mock really run"
"""The last sentence of a plan."""
MOST_NAMED = 10
"""How many fields or cases one finding names."""
_NEVER_QUOTE_THE_REQUEST = (Reason.QUOTA, Reason.UNREACHABLE)


class UnsendableError(ValueError):
    """A revision that the platform cannot take: the setting at fault, then the cause and the remedy."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(f"{setting}: {message}")
        self.setting, self.message = setting, message


@contextmanager
def reporting_unsendable(*, of_base: bool = False) -> Iterator[None]:
    try:
        yield
    except UnsendableError as error:
        if not of_base:
            raise GateError(Reason.BAD_SETTINGS, str(error)) from None
        cause = "The base's version of the agent cannot be sent, so it was not run."
        remedy = "Name a version that works in `base-file`."
        raise GateError(Reason.BASE_UNAVAILABLE, str(error), cause=cause, remedy=remedy) from None


@contextmanager
def hiding_reply(*, sends_configuration: bool) -> Iterator[None]:
    """Drops the platform's own words from a failed start, since they can quote what was sent."""
    try:
        yield
    except GateError as error:
        if sends_configuration and error.reason not in _NEVER_QUOTE_THE_REQUEST:
            error.finding = replace(error.finding, said="")
        raise


def field_name(path: Iterable[object]) -> str:
    """A dotted path. A part that does not look like a field's name could be a value, and is left out."""
    parts = map(str, path)
    return ".".join(part if re.fullmatch(r"[A-Za-z_]{1,40}|[0-9]{1,3}", part) else "*" for part in parts)


def refused_fields_error(fields: Iterable[str]) -> GateError:
    return GateError(
        Reason.REQUEST_REFUSED,
        *list(dict.fromkeys(fields))[:MOST_NAMED],
        cause="The platform refused these fields of the configuration. Its message can quote secrets, and is hidden.",
        remedy="Correct or remove them in `agent-file`, or on the agent if the file does not set them.",
    )


def version_changed() -> Finding:
    return finding(
        Reason.CHANGE_UNPROVEN,
        cause="The agent was changed on the platform during this check, so its runs did not all test one version.",
        remedy="Re-run this job, and give it one `concurrency` group with the jobs that deploy the agent.",
    )


def contains(theirs: Any, ours: Any, ignored: Collection[str] = ()) -> bool:
    """Whether `theirs` has every value of `ours`, apart from those under the `ignored` keys."""
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        return all(contains(theirs.get(key), value, ignored) for key, value in ours.items() if key not in ignored)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(
            contains(their, our, ignored) for their, our in zip(theirs, ours, strict=True)
        )
    if isinstance(ours, str) and isinstance(theirs, str):
        return first_difference(ours, theirs) is None
    if theirs is None and isinstance(ours, Mapping):
        return contains({}, ours, ignored)
    return bool(ours == theirs) or (theirs is None and ours == [])


def agent_file_errors(revision: Revision, check: Callable[[Mapping[str, Any]], object]) -> Iterator[tuple[str, str]]:
    """What `check` finds unsendable in `agent-file`, as an error in the settings."""
    try:
        if revision.configuration:
            check(revision.configuration)
    except UnsendableError as error:
        yield error.setting, error.message
