"""One Chatvia agent, and the prompt that it holds."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime, Field

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.platforms.api import Api
from gate.platforms.chatvia.prompt import Prompt, trimmed
from gate.platforms.instructions import NOT_STARTED, require_same
from gate.platforms.wire import Shown, Wire

TAKE_TURNS = "Give all jobs that write to this agent one `concurrency` group, then re-run this job."


class State(Wire):
    system_instructions: str | None = Field(repr=False)
    prompt_id: str | None = None
    id: Shown[str] = None
    name: Shown[str] = None
    updated_at: Shown[AwareDatetime] = None
    """In whole seconds."""

    @property
    def prompt(self) -> Prompt:
        if self.system_instructions:
            return Prompt(trimmed(self.system_instructions))
        return Prompt(library_id=self.prompt_id)

    def written_before(self, moment: datetime | None) -> bool:
        """Within one second the order is unknown."""
        if not self.updated_at or not moment:
            return False
        return self.updated_at < moment.replace(microsecond=0)


class StateReply(Wire):
    data: State


@dataclass
class Agent:
    """An agent that the gate only reads."""

    api: Api
    id: str

    @property
    def path(self) -> str:
        return f"/api/v1/agents/{self.id}"

    async def read(self) -> State:
        return (await self.api.get(self.path, StateReply)).data

    async def require(self, prompt: Prompt, consequence: str) -> State:
        """The agent's state, if it holds the prompt. `consequence` ends the message if it does not."""
        state = await self.read()
        require_same(Revision(prompt.text), state.prompt.text, consequence)
        return state

    async def hold(self, prompt: Prompt) -> State:
        """The state in which a run of this prompt may start."""
        return await self.require(prompt, NOT_STARTED)

    async def settle(self, prompt: Prompt, server_time: datetime | None) -> State:
        """Holds the prompt until the second of the last write is over, so that any further write moves `updated_at`.

        `server_time` is a moment that the server's clock is known to have reached.
        """
        state = await self.hold(prompt)
        if not state.updated_at:
            raise GateError(
                Reason.CHANGE_UNPROVEN,
                cause=f"The server does not say when the agent was last changed. {NOT_STARTED}",
                remedy="Update Chatvia, or remove `instructions-file` to test the agent as it is deployed.",
            )
        if state.written_before(server_time):
            return state
        await self.api.deadline.sleep(1)
        settled = await self.require(prompt, NOT_STARTED)
        if settled.updated_at != state.updated_at:
            cause = f"Someone else is writing to the agent. {NOT_STARTED}"
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=TAKE_TURNS)
        return settled
