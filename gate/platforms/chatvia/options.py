"""Chatvia's own settings."""

from collections.abc import Iterator
from dataclasses import dataclass

from gate.model import values
from gate.model.setting import setting, whole
from gate.model.target import Options, Target
from gate.platforms.chatvia.prompt import why_unwritable

_MOST_CASES = 1_000_000


@dataclass(frozen=True)
class ChatviaOptions(Options):
    staging_agent_id: str | None = setting(
        values.identifier,
        "the agent that the gate overwrites with `instructions-file`, and whose cases it runs. "
        'Its name must hold the word "staging". `agent-id` is then only read.',
    )
    limit: int | None = whole(
        1, _MOST_CASES, "accept a run of this size, the server's cap, though cases may have been left out."
    )
    server_cap: int | None = whole(
        1, _MOST_CASES, "the server's `EVALS_MAX_CASES`, if it is not 100. A run of this size needs `limit`."
    )

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.staging_agent_id,) if self.staging_agent_id else ()

    @property
    def overwrites(self) -> str | None:
        """The id of the agent that the gate writes to."""
        return self.staging_agent_id


def staging_mistakes(target: Target, staging_id: str) -> Iterator[tuple[str, str]]:
    if staging_id.lower() == (target.agent_id or "").lower():
        yield "staging-agent-id", "it is the same as agent-id, whose prompt would be lost. Give a second agent's id."
    if target.revision.instructions is None:
        yield "staging-agent-id", "it needs the text to write. Set instructions-file to a file that holds the prompt."
    elif why := why_unwritable(target.revision.instructions):
        yield "instructions-file", f"it {why}. Correct the file."
