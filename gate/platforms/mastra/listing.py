"""Reads a paged list, and later only what was added to it."""

from typing import Generic

from gate.model.reason import Reason
from gate.platforms.api import Api
from gate.platforms.mastra.replies import EntryT, Page
from gate.platforms.wire import MAX_PAGES

_PAGE = 1000
_GLANCE = 10


class Listing(Generic[EntryT]):
    """Pages shift while a list grows, so entries are kept by id and counted against the server's total."""

    def __init__(self, api: Api, path: str, page: type[Page[EntryT]], missing: Reason, **query: str | int) -> None:
        self._api, self._path, self._page, self._missing, self._query = api, path, page, missing, query
        self._entries: dict[str, EntryT] = {}
        self._new: list[EntryT] = []
        self._total = 0

    async def read_all(self) -> list[EntryT]:
        await self._read_pages()
        return list(self._entries.values())

    async def read_new(self) -> list[EntryT]:
        """The entries that no earlier call returned. Cheap if the list is newest first, and right in any order."""
        await self._read(0, _GLANCE)
        # Those just read, those behind them, and room for a few that arrive meanwhile.
        enough = self._unread + 2 * _GLANCE
        if self._unread > 0 and enough < _PAGE:
            await self._read(0, enough)
        if self._unread > 0:
            await self._read_pages()
        new, self._new = self._new, []
        return new

    @property
    def _unread(self) -> int:
        return self._total - len(self._entries)

    async def _read_pages(self) -> None:
        for number in range(MAX_PAGES):
            page = await self._read(number, _PAGE)
            if not page.has_more or not page.entries or self._unread <= 0:
                return

    async def _read(self, number: int, size: int) -> Page[EntryT]:
        query = {**self._query, "page": number, "perPage": size}
        page = await self._api.get(self._path, self._page, missing=self._missing, **query)
        # A later page's total counts newer entries, which no later page holds.
        if number == 0:
            self._total = page.total
        for entry in page.entries:
            if entry.id not in self._entries:
                self._entries[entry.id] = entry
                self._new.append(entry)
        return page
