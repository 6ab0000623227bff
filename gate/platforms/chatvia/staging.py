"""The staging agent: the only agent that the gate writes to."""

import re

from gate.model.reason import GateError, Reason
from gate.platforms.chatvia.agent import TAKE_TURNS, Agent, State, StateReply
from gate.platforms.chatvia.prompt import Prompt
from gate.platforms.instructions import NOT_STARTED

# A word of its own: "support_staging" is marked, and "Homestaging advice" is not.
_MARK = re.compile(r"(?<![^\W\d_])staging(?![^\W\d_])", re.IGNORECASE)


class StagingAgent(Agent):
    """Its earlier prompt is never put back: with auto-run on, each write queues a billed run."""

    async def read(self) -> State:
        try:
            return await super().read()
        except GateError as error:
            if error.reason is not Reason.AGENT_NOT_FOUND:
                raise
            remedy = "Check `staging-agent-id` and `base-url`, and that the key belongs to the agent's workspace."
            raise GateError(error.reason, *error.finding.quotes, remedy=remedy, said=error.finding.said) from None

    async def read_marked(self) -> State:
        """The agent's state, if its name allows it to be overwritten."""
        state = await self.read()
        if not _MARK.search(state.name or ""):
            cause = 'The name of the agent in `staging-agent-id` lacks the word "staging", so it was not overwritten.'
            raise GateError(Reason.STAGING_REFUSED, cause=cause)
        return state

    async def require(self, prompt: Prompt, consequence: str) -> State:
        state = await self.read()
        if not state.prompt.same_as(prompt):
            cause = f"The staging agent does not hold the instructions that this job gave it. {consequence}"
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=TAKE_TURNS)
        return state

    async def hold(self, prompt: Prompt) -> State:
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

    async def _write(self, prompt: Prompt) -> State:
        # The request is partial, so the agent's other fields and its metadata stay as they are.
        try:
            return (await self.api.send("PATCH", self.path, StateReply, prompt.patch)).data
        except GateError as error:
            raise _as_of_a_write(error) from None


def _as_of_a_write(error: GateError) -> GateError:
    if error.reason is Reason.PERMISSION_MISSING:
        cause = "The key's user may not change the staging agent (HTTP 403)."
        remedy = "Ask the workspace's owner to grant that user the `agent.setup` permission on the staging agent."
    elif error.reason is Reason.REQUEST_REFUSED:
        cause = "The server refused to store the instructions in the staging agent."
        remedy = "Save the same instructions in the agent's dashboard to see why, and correct them."
    else:
        return error
    return GateError(error.reason, cause=f"{cause} {NOT_STARTED}", remedy=remedy, said=error.finding.said)
