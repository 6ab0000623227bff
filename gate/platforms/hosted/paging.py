"""Reads a paged list, by cursor or by page number. A list that never ends cannot keep the gate reading."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from gate.model.reason import GateError, Reason

MAX_PAGES = 200

EntryT = TypeVar("EntryT", covariant=True)


class CursorPage(Protocol[EntryT]):
    @property
    def entries(self) -> Sequence[EntryT]: ...

    @property
    def has_more(self) -> bool: ...

    @property
    def next_cursor(self) -> str | None: ...


async def by_cursor(read: Callable[[str | None], Awaitable[CursorPage[EntryT]]]) -> AsyncIterator[EntryT]:
    """Every entry of the list. A page is read only when the caller gets to it."""
    cursor: str | None = None
    used: set[str | None] = set()
    while cursor not in used and len(used) < MAX_PAGES:
        used.add(cursor)
        page = await read(cursor)
        for entry in page.entries:
            yield entry
        if not page.has_more:
            return
        cursor = page.next_cursor
    raise GateError(
        Reason.BAD_REPLY, cause="The platform says that a list has more pages, but never gives the last one."
    )


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


class NumberedPage(Protocol):
    @property
    def entries(self) -> Sequence[_HasId]: ...


PageT = TypeVar("PageT", bound=NumberedPage)


async def by_number(read: Callable[[int], Awaitable[PageT]], *, first: int) -> AsyncIterator[PageT]:
    """Each page, up to the first that brings no new entry. Pages can overlap, so callers keep entries by id."""
    seen: set[str] = set()
    for number in range(first, MAX_PAGES):
        page = await read(number)
        yield page
        ids = {entry.id for entry in page.entries}
        if ids <= seen:
            return
        seen |= ids
