"""Whether a run saw one prompt from its first case to its last.

Each case reads the prompt afresh, and a run records nothing of it. So the only proof is that the agent holds the
prompt now, and that nobody has written to it since before the run began.
"""

from dataclasses import dataclass
from datetime import datetime

from gate.model.reason import GateError, Reason
from gate.platforms.chatvia.agent import TAKE_TURNS, Agent, State
from gate.platforms.chatvia.prompt import Prompt
from gate.platforms.instructions import CHANGED_MEANWHILE


@dataclass
class Proof:
    agent: Agent
    prompt: Prompt
    digest: str | None
    before: State | None = None
    """The agent just before the start. None for a run that someone else started."""

    async def verify(self, started_at: datetime | None) -> str | None:
        after = await self.agent.require(self.prompt, CHANGED_MEANWHILE)
        if self.before and after.updated_at != self.before.updated_at:
            cause = "Someone wrote to the agent during the run, so some cases may have met other instructions."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=TAKE_TURNS)
        if not self.before and not after.written_before(started_at):
            cause = "The agent holds these instructions now, but nothing shows that it did when the run began."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        return self.digest
