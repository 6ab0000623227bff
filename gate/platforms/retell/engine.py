"""An agent's response engine, which owns the prompt and the test cases."""

from dataclasses import dataclass

from pydantic import AliasChoices, Field

from gate.platforms.api import Api
from gate.platforms.wire import Id, Number, Shown, Wire


@dataclass(frozen=True)
class _Kind:
    id_field: str
    route: str


KINDS = {
    "retell-llm": _Kind("llm_id", "get-retell-llm"),
    "conversation-flow": _Kind("conversation_flow_id", "get-conversation-flow"),
}


class Content(Wire):
    """One version of an engine, as it stands. A draft can be edited under the same number."""

    prompt: str | None = Field(None, repr=False, validation_alias=AliasChoices("general_prompt", "global_prompt"))
    version: int | None = None
    last_modification_timestamp: Shown[Number] = None


class Engine(Wire):
    type: str
    llm_id: Id | None = None
    conversation_flow_id: Id | None = None
    version: int | None = None

    @property
    def owner(self) -> dict[str, str]:
        """The query that finds its test cases."""
        return self.model_dump(include={"type", KINDS[self.type].id_field})

    def covers(self, other: "Engine") -> bool:
        """Whether `other` is this engine, and this version unless one of the two leaves it open."""
        same_version = None in (self.version, other.version) or self.version == other.version
        return same_version and (self.llm_id, self.conversation_flow_id) == (other.llm_id, other.conversation_flow_id)

    async def read(self, api: Api) -> Content:
        kind = KINDS[self.type]
        return await api.get(f"/{kind.route}/{getattr(self, kind.id_field)}", Content, version=self.version)
