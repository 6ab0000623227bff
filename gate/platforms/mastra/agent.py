"""The agent on the server: its instructions, and the two names that it answers to."""

import re
from typing import Any

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.model.values import ID
from gate.platforms import instructions
from gate.platforms.api import Api
from gate.platforms.mastra.replies import Agent, Agents


async def fetch(api: Api, name: str) -> Agent:
    return await api.get(f"/agents/{name}", Agent)


def instructions_of(agent: Agent) -> str | None:
    """Mastra takes a text, a system message, or a list of either."""
    parts = agent.instructions if isinstance(agent.instructions, list) else [agent.instructions]
    texts = [_content(part) for part in parts]
    if not texts or None in texts:
        return None
    return "\n\n".join(map(str, texts))


async def verify(api: Api, name: str, revision: Revision) -> str | None:
    """The revision's digest, if the agent still has its instructions after a run."""
    if revision:
        live = instructions_of(await fetch(api, name))
        instructions.require_same(revision, live, instructions.CHANGED_MEANWHILE)
    return revision.digest


async def are_the_same(api: Api, one: str, other: str) -> bool:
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
        agent = await fetch(api, name)
    except GateError as error:
        if error.reason is Reason.AGENT_NOT_FOUND:
            return None
        raise
    alike = [agent_id for agent_id, each in listed.items() if each == agent]
    return alike[0] if len(alike) == 1 else None


def _content(part: Any) -> str | None:
    content = part.get("content") if isinstance(part, dict) else part
    return content if isinstance(content, str) else None
