"""Chatvia's agents and their prompts: one that the gate only reads, and the staging agent that it writes to."""

import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import AwareDatetime, Field

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.platforms.hosted.http import Api, ResponseModel, Shown
from gate.platforms.hosted.prompts import NOT_STARTED, PromptCheck, first_difference, require_same

MAX_CHARACTERS = 10_000
# Blank to the eye and trimmed by the server, though Unicode calls them neither spaces nor format characters.
_FILLERS = "\0\u034f\u115f\u1160\u17b4\u17b5\u2065\u2800\u3164\uffa0\U0001d159"


@dataclass(frozen=True)
class Prompt:
    """An agent's own text, or a prompt from the library. With neither, it is the server's default."""

    text: str | None = field(default=None, repr=False)
    library_id: str | None = None

    def same_as(self, other: "Prompt") -> bool:
        if self.text is None or other.text is None:
            return self == other
        return first_difference(self.text, other.text) is None

    @property
    def patch(self) -> dict[str, str | None]:
        """The server refuses the two fields together, and setting either clears the other."""
        if self.library_id:
            return {"prompt_id": self.library_id}
        return {"system_instructions": self.text}


def trimmed(text: str) -> str:
    """Without the space and the invisible characters at its ends, which the server does not store."""
    return text.strip("".join(filter(_is_blank, set(text))))


def why_unwritable(text: str) -> str | None:
    length = len(trimmed(text))
    if not length:
        return "has no visible text, which Chatvia takes to mean its default prompt"
    if length > MAX_CHARACTERS:
        return f"has {length:,} characters, and Chatvia stores at most {MAX_CHARACTERS:,}"
    return None


def _is_blank(character: str) -> bool:
    return character.isspace() or character in _FILLERS or unicodedata.category(character) == "Cf"


TAKE_TURNS = "Give all jobs that write to this agent one `concurrency` group, then re-run this job."


class AgentState(ResponseModel):
    system_instructions: str | None = Field(repr=False)
    prompt_id: str | None = None
    id: Shown[str] = None
    name: Shown[str] = None
    updated_at: Shown[AwareDatetime] = None
    """In whole seconds."""

    @property
    def prompt(self) -> Prompt:
        """A library prompt wins over the agent's own text, as it does on the server."""
        if self.prompt_id or not self.system_instructions:
            return Prompt(library_id=self.prompt_id)
        return Prompt(trimmed(self.system_instructions))

    @property
    def saved_at(self) -> float | None:
        return whole_seconds(self.updated_at)


def whole_seconds(moment: datetime | None) -> float | None:
    """`updated_at` has no fractions, so the order of two events within one second is unknown."""
    return moment.replace(microsecond=0).timestamp() if moment else None


class AgentReply(ResponseModel):
    data: AgentState


@dataclass
class Agent:
    """An agent that the gate only reads."""

    api: Api
    id: str

    @property
    def path(self) -> str:
        return f"/api/v1/agents/{self.id}"

    async def read(self) -> AgentState:
        return (await self.api.get(self.path, AgentReply)).data

    async def require(self, prompt: Prompt, consequence: str) -> AgentState:
        """The agent's state, if it holds the prompt. `consequence` ends the message if it does not."""
        state = await self.read()
        require_same(Revision(prompt.text), state.prompt.text, consequence)
        return state

    async def hold(self, prompt: Prompt) -> AgentState:
        """The state in which a run of this prompt may start."""
        return await self.require(prompt, NOT_STARTED)

    def prompt_check(self, prompt: Prompt, digest: str | None) -> PromptCheck:
        async def read(consequence: str) -> float | None:
            return (await self.require(prompt, consequence)).saved_at

        return PromptCheck(read, digest, TAKE_TURNS)

    async def settle(self, prompt: Prompt, server_time: float | None) -> float:
        """Holds the prompt until the second of the last write is over, so that any further write moves `updated_at`.

        `server_time` is a second that the server's clock is known to have reached. Returns that of the last write.
        """
        saved_at = (await self.hold(prompt)).saved_at
        if saved_at is None:
            raise GateError(
                Reason.CHANGE_UNPROVEN,
                cause=f"The server does not say when the agent was last changed. {NOT_STARTED}",
                remedy="Update Chatvia, or remove `instructions-file` to test the agent as it is deployed.",
            )
        if server_time is not None and saved_at < server_time:
            return saved_at
        await self.api.deadline.sleep(1)
        if (await self.require(prompt, NOT_STARTED)).saved_at != saved_at:
            cause = f"Someone else is writing to the agent. {NOT_STARTED}"
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=TAKE_TURNS)
        return saved_at


# A word of its own: "support_staging" is marked, and "Homestaging advice" is not.
_MARK = re.compile(r"(?<![^\W\d_])staging(?![^\W\d_])", re.IGNORECASE)


class StagingAgent(Agent):
    """The only agent that the gate writes to.

    Its earlier prompt is never put back: with auto-run on, each write queues a billed run.
    """

    async def read(self) -> AgentState:
        try:
            return await super().read()
        except GateError as error:
            if error.reason is not Reason.AGENT_NOT_FOUND:
                raise
            remedy = "Check `staging-agent-id` and `base-url`, and that the key belongs to the agent's workspace."
            raise GateError(error.reason, *error.finding.quotes, remedy=remedy, said=error.finding.said) from None

    async def read_marked(self) -> AgentState:
        """The agent's state, if its name allows it to be overwritten."""
        state = await self.read()
        if not _MARK.search(state.name or ""):
            cause = 'The name of the agent in `staging-agent-id` lacks the word "staging", so it was not overwritten.'
            raise GateError(Reason.STAGING_REFUSED, cause=cause)
        return state

    async def require(self, prompt: Prompt, consequence: str) -> AgentState:
        state = await self.read()
        if not state.prompt.same_as(prompt):
            cause = f"The staging agent does not hold the instructions that this job gave it. {consequence}"
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=TAKE_TURNS)
        return state

    async def hold(self, prompt: Prompt) -> AgentState:
        state = await self.read_marked()
        if state.prompt.same_as(prompt):
            return state
        state = await self._write(prompt)
        if not state.prompt.same_as(prompt):
            raise GateError(
                Reason.INSTRUCTIONS_DIFFER,
                cause=f"The server accepted the instructions, but the staging agent holds others. {NOT_STARTED}",
                remedy="Check in the dashboard that the agent's instructions can be saved, then re-run this job.",
            )
        return state

    async def _write(self, prompt: Prompt) -> AgentState:
        # The request is partial, so the agent's other fields and its metadata stay as they are.
        try:
            return (await self.api.send("PATCH", self.path, AgentReply, prompt.patch)).data
        except GateError as error:
            raise _write_error(error) from None


def _write_error(error: GateError) -> GateError:
    if error.reason is Reason.PERMISSION_MISSING:
        cause = "The key's user may not change the staging agent (HTTP 403)."
        remedy = "Ask the workspace's owner to grant that user the `agent.setup` permission on the staging agent."
    elif error.reason is Reason.REQUEST_REFUSED:
        cause = "The server refused to store the instructions in the staging agent."
        remedy = "Save the same instructions in the agent's dashboard to see why, and correct them."
    else:
        return error
    return GateError(error.reason, cause=f"{cause} {NOT_STARTED}", remedy=remedy, said=error.finding.said)
