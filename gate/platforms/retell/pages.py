"""Retell's paged lists."""

from typing import Generic, TypeVar

from pydantic import StrictBool

from gate.model.reason import GateError, Reason
from gate.platforms.api import Api
from gate.platforms.wire import MAX_PAGES, Wire, repeats

W = TypeVar("W", bound=Wire)

_LARGEST_PAGE = 1000


class Page(Wire, Generic[W]):
    items: list[W]
    has_more: StrictBool
    pagination_key: str | None = None


async def read_all(api: Api, path: str, model: type[Page[W]], missing: Reason, query: dict[str, str]) -> list[W]:
    items: list[W] = []
    keys: list[str | None] = [None]
    while len(keys) <= MAX_PAGES and not repeats(keys):
        page = await api.get(path, model, missing=missing, limit=_LARGEST_PAGE, pagination_key=keys[-1], **query)
        items += page.items
        if not page.has_more:
            return items
        keys.append(page.pagination_key)
    raise GateError(Reason.BAD_REPLY, cause="Retell says that a list has more pages, but never gives the last one.")
