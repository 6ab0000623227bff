"""Reads a Mastra server: its replies, its lists and its agents. An error's `stack` is never read."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AliasChoices, AliasPath, ConfigDict, Field, RootModel, StrictBool
from pydantic.alias_generators import to_camel

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.model.values import ID
from gate.platforms.hosted.http import Api, Count, Id, ResponseModel, Shown
from gate.platforms.hosted.paging import by_number
from gate.platforms.hosted.prompts import PromptCheck, require_same

VERIFIED = "evalGateInstructionsSha256"
"""The key, in a run's metadata, of the digest of the file that the agent matched before and after that run."""

_Value = Annotated[float, Field(strict=True, ge=-(10**15), le=10**15)]


class _Camel(ResponseModel):
    model_config = ConfigDict(alias_generator=to_camel, protected_namespaces=())


class Agent(_Camel):
    name: str
    instructions: Any = None
    model_id: Shown[str] = None


class Workflow(_Camel):
    steps: Any


class Agents(RootModel[dict[str, Agent]]):
    pass


class _Scorer(_Camel):
    is_registered: StrictBool = True


class Scorers(RootModel[dict[str, _Scorer]]):
    pass


class Entry(_Camel):
    """What any list holds."""

    id: str


class Dataset(Entry):
    id: Id
    name: str
    version: Count


class Item(Entry):
    id: Id
    input: Any = None
    name: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "name"))
    external_id: Shown[str] = None
    ground_truth: Any = None
    expected_trajectory: Any = None
    request_context: dict[str, Any] | None = Field(None, repr=False)
    tool_mocks: Any = None
    unmocked_tool_policy: Any = None


class Started(_Camel):
    experiment_id: Id
    total_items: Count


class Experiment(_Camel):
    id: str
    status: str
    target_type: str | None
    target_id: str | None
    dataset_version: Count | None
    total_items: Count
    succeeded_count: Count
    failed_count: Count
    verified: Shown[str] = Field(None, validation_alias=AliasPath("metadata", VERIFIED))
    started_at: Shown[datetime] = None
    completed_at: Shown[datetime] = None


class _Error(_Camel):
    code: Shown[str] = None
    message: Shown[str] = None


class _ToolCall(_Camel):
    name: Shown[str] = Field(None, validation_alias=AliasChoices(AliasPath("payload", "toolName"), "toolName"))


class Result(Entry):
    item_id: Id
    error: _Error | None
    input: Any = None
    ground_truth: Any = None
    target_type: Shown[str] = None
    output: Any = Field(None, repr=False)
    answer: Shown[str] = Field(None, validation_alias=AliasPath("output", "text"))
    tool_calls: Shown[list[_ToolCall]] = Field(None, validation_alias=AliasPath("output", "toolCalls"))
    tokens: Shown[Count] = Field(None, validation_alias=AliasPath("output", "usage", "totalTokens"))
    started_at: Shown[datetime] = None
    completed_at: Shown[datetime] = None


class Score(_Camel):
    scorer_id: str
    score: _Value | None
    reason: Shown[str] = None
    error: Any = None
    not_scorable: Any = None
    """Set if the scorer abstained. Only the reply for a single case has it."""


class StoredScore(Entry, Score):
    entity_id: str
    """The item's id. `entity.id` is the agent's."""


class RanItem(_Camel):
    result: Result
    scores: list[Score]


EntryT = TypeVar("EntryT", bound=Entry)


class Page(ResponseModel, Generic[EntryT]):
    entries: list[EntryT] = Field(validation_alias=AliasChoices("datasets", "items", "results", "scores"))
    total: Count = Field(validation_alias=AliasPath("pagination", "total"))
    has_more: StrictBool = Field(validation_alias=AliasPath("pagination", "hasMore"))


_PAGE = 1000
_SMALL_PAGE = 10


class GrowingList(Generic[EntryT]):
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
        await self._read(0, _SMALL_PAGE)
        # Those just read, those behind them, and room for a few that arrive meanwhile.
        enough = self._unread + 2 * _SMALL_PAGE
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
        async for page in by_number(lambda number: self._read(number, _PAGE), first=0):
            if not page.has_more or self._unread <= 0:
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


async def read_agent(api: Api, name: str, request_context: str | None = None) -> Agent:
    return await api.get(f"/agents/{name}", Agent, requestContext=request_context)


async def is_workflow(api: Api, name: str) -> bool:
    try:
        await api.get(f"/workflows/{name}", Workflow)
    except GateError as error:
        if error.reason not in (Reason.AGENT_NOT_FOUND, Reason.PERMISSION_MISSING, Reason.WRONG_ADDRESS):
            raise
        return False
    return True


def instructions_of(agent: Agent) -> str | None:
    """Mastra takes a text, a system message, or a list of either."""
    parts = agent.instructions if isinstance(agent.instructions, list) else [agent.instructions]
    texts = [_content(part) for part in parts]
    if not texts or None in texts:
        return None
    return "\n\n".join(map(str, texts))


def prompt_check(api: Api, name: str, revision: Revision, contexts: Mapping[str | None, str]) -> PromptCheck:
    """Mastra does not say when a prompt was last changed, so only its text is compared.

    Instructions can depend on an item's request context. `contexts` has the name of one case for each that occurs.
    """

    async def read(consequence: str) -> None:
        for context, case in contexts.items() if revision.instructions is not None else ():
            live = instructions_of(await read_agent(api, name, context))
            try:
                require_same(revision, live, consequence)
            except GateError as error:
                if context is None:
                    raise
                cause = f"With this case's request context, the prompt is not the file's. {error.finding.cause}"
                remedy = "Use `command` in place of `instructions-file`, which tests every prompt of the commit."
                raise GateError(error.reason, case, cause=cause, remedy=remedy) from None

    return PromptCheck(read, revision.digest)


async def is_same_agent(api: Api, one: str, other: str) -> bool:
    """An agent answers to its id and to its key in the registry, and a run keeps whichever it was started with."""
    if one == other:
        return True
    listed = (await api.get("/agents", Agents)).root
    found = await _id_of(api, one, listed)
    return found is not None and found == await _id_of(api, other, listed)


async def _id_of(api: Api, name: str, listed: dict[str, Agent]) -> str | None:
    """No reply links a key to an id, so a key counts only if exactly one listed agent is like the one it names."""
    if name in listed:
        return name
    if not re.fullmatch(ID, name):
        return None
    try:
        agent = await read_agent(api, name)
    except GateError as error:
        if error.reason is Reason.AGENT_NOT_FOUND:
            return None
        raise
    alike = [agent_id for agent_id, each in listed.items() if each == agent]
    return alike[0] if len(alike) == 1 else None


def _content(part: Any) -> str | None:
    content = part.get("content") if isinstance(part, dict) else part
    return content if isinstance(content, str) else None
