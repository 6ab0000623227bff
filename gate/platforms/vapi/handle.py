"""Follows one run and its items."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from typing import Any

from pydantic import AliasPath, Field, model_validator

from gate.model.reason import Finding, Reason, finding
from gate.model.run import Run
from gate.platforms.api import Api
from gate.platforms.configuration import version_moved
from gate.platforms.handle import Handle
from gate.platforms.vapi.cases import Camel, Item, case_of
from gate.platforms.vapi.pin import Pin, version_of
from gate.platforms.vapi.proof import Claim
from gate.platforms.wire import MAX_PAGES, Count, Id, Shown, contradiction, seconds_between, unknown_status

RUNS = "/eval/simulation/run"
_ITEMS_A_PAGE = 1000
_UNFINISHED = ("queued", "running", "evaluating")


class _ItemCounts(Camel):
    total: Count
    passed: Count
    failed: Count
    canceled: Count


class _Run(Camel):
    id: Id
    status: str
    target: dict[str, Any] = Field(repr=False)
    item_counts: _ItemCounts | None = None
    ended_reason: Shown[str] = None
    started_at: Shown[datetime] = None
    ended_at: Shown[datetime] = None


class _Items(Camel):
    results: list[Item]
    total: Count | None = Field(None, validation_alias=AliasPath("metadata", "totalItems"))

    @model_validator(mode="before")
    @classmethod
    def _either_shape(cls, body: Any) -> Any:
        # The OpenAPI file declares a bare array; Vapi's own client also gets an envelope.
        return {"results": body} if isinstance(body, list) else body


class RunHandle(Handle):
    def __init__(
        self, api: Api, run: Run, pin: Pin, keys: Collection[str], claim: Claim | None, *, repeats: int, ours: bool
    ) -> None:
        """Without a `claim`, the run is of the stored agent."""
        super().__init__(api, run, ours=ours)
        self._id, self._pin, self._keys, self._claim, self._repeats = str(run.id), pin, keys, claim, repeats
        self._target: dict[str, Any] = {}
        self._items: dict[str, Item] = {}
        self._counts: _ItemCounts | None = None
        self._size = run.total

    async def read(self) -> Run:
        run = await self.api.get(f"{RUNS}/{self._id}", _Run, missing=Reason.RUN_NOT_FOUND)
        self._target = run.target
        self._refuse_foreign(self._is_foreign)
        ended = run.status not in ("queued", "running")
        self._size = max(self._size, run.item_counts.total if run.item_counts else 0)
        if ended or not run.item_counts or run.item_counts != self._counts:
            await self._read_items()
            self._counts = run.item_counts
        items = self._items.values()
        done = [item for item in items if item.status not in _UNFINISHED]
        whole = ended and len(done) >= max(self._size, len(items)) and not any(item.awaits_results for item in done)
        found = _finding(run, done, self._is_foreign or run.id != self._id, whole) if ended else None
        moved = not self._claim and self._pin.has_moved(items)
        return Run(
            total=self._total,
            cases=tuple(map(case_of, done)),
            finished=whole,
            settling=ended,
            id=self._id,
            finding=found or (version_moved() if moved else None),
            version=self.run.version or self._version,
            seconds=seconds_between(run.started_at, run.ended_at),
        )

    async def verify(self) -> str | None:
        if not self._claim:
            return None
        self._claim.require(self._target, self._items.values(), ours=self.ours)
        return self._claim.revision.digest

    async def cancel(self) -> bool:
        return await self.api.cancel("PATCH", f"{RUNS}/{self._id}")

    @property
    def _is_foreign(self) -> bool:
        named = {str(self._target[key]) for key in ("assistantId", "squadId") if self._target.get(key)}
        # An inline target has no id, and is left to the claim.
        return self._pin.agent_id not in named if named else not self._claim

    @property
    def _total(self) -> int:
        listed = Counter(item.simulation_id for item in self._items.values())
        return max(self._size, sum(max(listed[key], self._repeats) for key in {*self._keys, *listed}))

    @property
    def _version(self) -> str | None:
        versions = (version_of(item.snapshot(self._pin.kind) or {}) for item in self._items.values())
        return next(filter(None, versions), None)

    async def _read_items(self) -> None:
        """Pages overlap and so skip items. What one reading misses, a later one adds."""
        seen: set[str] = set()
        for number in range(1, MAX_PAGES):
            path = f"{RUNS}/{self._id}/item"
            page = await self.api.get(path, _Items, missing=Reason.RUN_NOT_FOUND, page=number, limit=_ITEMS_A_PAGE)
            self._size = max(self._size, page.total or 0)
            self._items |= {item.id: item for item in page.results}
            known = len(seen)
            seen |= {item.id for item in page.results}
            if len(seen) == known or len(seen) >= self._size > 0:
                return


def _finding(run: _Run, done: list[Item], foreign: bool, whole: bool) -> Finding | None:
    statuses = [item.status for item in done]
    if "canceled" in statuses or "cancel" in (run.ended_reason or "").lower():
        return finding(Reason.RUN_CANCELLED)
    counts = run.item_counts
    # The counters may trail the items, so only a count that the items cannot reach is a contradiction.
    overcounted = counts and (counts.passed > statuses.count("passed") or counts.failed > statuses.count("failed"))
    return (
        unknown_status([run.status], ["ended"])
        or unknown_status(statuses, ["passed", "failed"])
        or contradiction(
            {
                "it is for another run or agent": foreign,
                "its counts differ from its results": whole and bool(overcounted or (counts and counts.canceled)),
                "an item passed with results that did not": any(item.passed_in_name_only for item in done),
            }
        )
    )
