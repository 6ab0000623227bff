"""What holds wherever an agent's configuration is sent with a run. It can hold secrets, so no value is ever shown."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gate.model.reason import Finding, GateError, Reason, finding
from gate.platforms.instructions import first_difference

REAL_TOOLS = "Tools without a mock really run"
"""The last sentence of a plan."""
_MOST_FIELDS_NAMED = 5
_ECHO_FREE = (Reason.QUOTA, Reason.UNREACHABLE)


class Unsendable(ValueError):
    """A revision that the platform cannot take: the setting at fault, then the cause and the remedy."""

    def __init__(self, setting: str, mistake: str) -> None:
        super().__init__(f"{setting}: {mistake}")
        self.setting, self.mistake = setting, mistake


@contextmanager
def refusing_unsendable(*, of_base: bool = False) -> Iterator[None]:
    try:
        yield
    except Unsendable as error:
        if not of_base:
            raise GateError(Reason.BAD_SETTINGS, str(error)) from None
        cause = "The base's version of the agent cannot be sent, so it was not run."
        remedy = "Name a version that works in `base-file`."
        raise GateError(Reason.BASE_UNAVAILABLE, str(error), cause=cause, remedy=remedy) from None


@contextmanager
def without_echo(*, sends_configuration: bool) -> Iterator[None]:
    """Drops the platform's own words from a failed start, since they can quote what was sent."""
    try:
        yield
    except GateError as error:
        if sends_configuration and error.reason not in _ECHO_FREE:
            error.finding = replace(error.finding, said="")
        raise


def field_name(path: Iterable[object]) -> str:
    """A dotted path. A part that does not look like a field's name could be a value, and is left out."""
    parts = map(str, path)
    return ".".join(part if re.fullmatch(r"[A-Za-z_]{1,40}|[0-9]{1,3}", part) else "*" for part in parts)


def refused_fields(fields: Iterable[str]) -> GateError:
    return GateError(
        Reason.REQUEST_REFUSED,
        *list(dict.fromkeys(fields))[:_MOST_FIELDS_NAMED],
        cause="The platform refused these fields of the configuration. Its message can quote secrets, and is hidden.",
        remedy="Correct or remove them in `agent-file`, or on the agent if the file does not set them.",
    )


def version_moved() -> Finding:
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
