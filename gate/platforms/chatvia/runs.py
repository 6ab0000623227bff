"""An agent's runs: listing, reading and starting them, and finding ours when a start got no clear answer."""

from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime
from itertools import takewhile

from gate.model.reason import GateError, Reason
from gate.model.run import Run
from gate.platforms.api import Api
from gate.platforms.chatvia.agent import Agent
from gate.platforms.chatvia.results import Listed, Scored
from gate.platforms.wire import Wire
from gate.runtime.deadline import now

_PAGES_SEARCHED = 5
_ADOPTION_PAUSES = (0.5, 2, 5)
_FRESH_SECONDS = 0.25


class _Page(Wire):
    data: list[Listed]
    next_cursor: str | None = None


class _Started(Wire):
    data: Listed


class _Polled(Wire):
    data: Scored


class Runs:
    def __init__(self, agent: Agent) -> None:
        self._api, self._path = agent.api, f"{agent.path}/evals/runs"
        self._dashboard = f"{agent.api.base_url}/my/agents/{agent.id}/evals/runs"
        self._newest = _Page(data=[])
        self._newest_at = float("-inf")

    @property
    def latest(self) -> Listed | None:
        return next(iter(self._newest.data), None)

    @property
    def server_time(self) -> datetime | None:
        """A moment that the server's clock has reached."""
        return self.latest.started_at if self.latest else None

    def url(self, run_id: str) -> str:
        return f"{self._dashboard}/{run_id}"

    async def refresh(self) -> None:
        self._newest = await self._list()
        self._newest_at = now()

    async def read(self, api: Api, run_id: str) -> Scored:
        return (await api.get(f"{self._path}/{run_id}", _Polled, missing=Reason.RUN_NOT_FOUND)).data

    async def newest_first(self) -> AsyncIterator[Listed]:
        page = self._newest
        for _ in range(_PAGES_SEARCHED):
            for listed in page.data:
                yield listed
            if not page.next_cursor:
                return
            page = await self._list(page.next_cursor)

    async def start(self, ready: Callable[[], Awaitable[None]] | None) -> Run:
        """One at a time, or a start could adopt another's run. `ready` precedes each attempt."""

        async def before() -> None:
            if ready:
                await ready()
            # Listed after `ready`, so that a run that began on an earlier prompt is never taken for ours.
            if ready or now() - self._newest_at > _FRESH_SECONDS:
                await self.refresh()

        try:
            return self._begun((await self._api.start(self._path, _Started, seconds=30, before=before)).data)
        except GateError as error:
            if error.reason is not Reason.START_UNKNOWN:
                raise
            note = "The start got no clear answer, so the gate adopted the agent's one new run."
            return self._begun(await self._adopt(error), note)
        finally:
            self._newest_at = float("-inf")

    def _begun(self, run: Listed, *notes: str) -> Run:
        return Run(total=run.total_cases, id=run.id, url=self.url(run.id), notes=notes)

    async def _list(self, cursor: str | None = None) -> _Page:
        return await self._api.get(self._path, _Page, cursor=cursor, per_page=25)

    async def _adopt(self, error: GateError) -> Listed:
        """The run's row is written before its jobs are queued, so a failed start may still have made one."""
        unknown = error.finding
        try:
            new = await self._new_runs()
        except GateError as during:
            if during.reason is Reason.INTERRUPTED:
                cause = f"{during.finding.cause} {unknown.cause}"
                raise GateError(Reason.INTERRUPTED, *unknown.quotes, cause=cause, remedy=unknown.remedy) from None
            raise error from None
        if not new:
            raise error
        if len(new) > 1:
            ids = ", ".join(f"`{listed.id}`" for listed in new[:5])
            cause = f"{unknown.cause} Several new runs could be ours: {ids}."
            raise GateError(Reason.START_UNKNOWN, *unknown.quotes, cause=cause)
        return new[0]

    async def _new_runs(self) -> list[Listed]:
        known = {listed.id for listed in self._newest.data}
        for pause in _ADOPTION_PAUSES:
            await self._api.deadline.sleep(pause)
            # Newest first, and only up to a known run: a deletion brings an old one onto the page.
            if new := list(takewhile(lambda listed: listed.id not in known, (await self._list()).data)):
                return new
        return []
