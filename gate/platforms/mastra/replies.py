"""The parts of Mastra's replies that the gate reads. An error's `stack` holds the server's paths, and is never read."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AliasChoices, AliasPath, ConfigDict, Field, RootModel, StrictBool
from pydantic.alias_generators import to_camel

from gate.platforms.wire import Count, Id, Shown, Wire

VERIFIED = "evalGateInstructionsSha256"
"""The key, in a run's metadata, of the digest of the file that the agent matched before and after that run."""

_Value = Annotated[float, Field(strict=True, ge=-(10**15), le=10**15)]


class _Camel(Wire):
    model_config = ConfigDict(alias_generator=to_camel, protected_namespaces=())


class Agent(_Camel):
    name: str
    instructions: Any = None
    model_id: Shown[str] = None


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
    message: Shown[str] = None


class _ToolCall(_Camel):
    name: Shown[str] = Field(None, validation_alias=AliasChoices(AliasPath("payload", "toolName"), "toolName"))


class Result(Entry):
    item_id: Id
    error: _Error | None
    input: Any = None
    ground_truth: Any = None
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


class StoredScore(Entry, Score):
    entity_id: str
    """The item's id. `entity.id` is the agent's."""


class RanItem(_Camel):
    result: Result
    scores: list[Score]


EntryT = TypeVar("EntryT", bound=Entry)


class Page(Wire, Generic[EntryT]):
    entries: list[EntryT] = Field(validation_alias=AliasChoices("datasets", "items", "results", "scores"))
    total: Count = Field(validation_alias=AliasPath("pagination", "total"))
    has_more: StrictBool = Field(validation_alias=AliasPath("pagination", "hasMore"))
