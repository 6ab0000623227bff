"""Building blocks for the adapters' wire models: strict where a field decides a verdict, lenient elsewhere."""

import re
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from gate.model.reason import Finding, Reason, finding
from gate.model.values import ID

T = TypeVar("T")

MAX_PAGES = 200


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


Shown = Annotated[T | None, WrapValidator(_or_none)]
"""A field that is only displayed. An odd value is dropped, so that it cannot cost the user a paid run."""
Id = Annotated[str, Field(pattern=f"^{ID}$")]
Count = Annotated[int, Field(strict=True, ge=0, le=10**12)]
Number = Annotated[float, Field(allow_inf_nan=False, ge=0, le=10**15)]


class Wire(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


def contradiction(checks: dict[str, bool]) -> Finding | None:
    """`checks` maps each way in which a reply can contradict itself to whether it does."""
    found = [what for what, holds in checks.items() if holds]
    cause = f"The platform's reply contradicts itself: {'; '.join(found)}."
    return finding(Reason.INCONSISTENT_REPLY, cause=cause) if found else None


def unknown_status(statuses: Iterable[str], known: Iterable[str]) -> Finding | None:
    unknown = sorted(set(statuses) - set(known))
    # A status that is more than one word could be any text.
    words = [status for status in unknown if re.fullmatch(r"[A-Za-z_-]{1,30}", status)]
    rest = ", ".join(status for status in unknown if status not in words)
    return finding(Reason.UNKNOWN_STATUS, *words, said=rest) if unknown else None


def repeats(items: Iterable[Hashable]) -> bool:
    listed = list(items)
    return len(set(listed)) < len(listed)


def without_stack(message: str) -> str:
    """An error's message up to any JavaScript stack in it, which would show the server's paths."""
    return re.split(r"\n[ \t]+at ", message, maxsplit=1)[0]


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end and bool(start.tzinfo) == bool(end.tzinfo) else None
