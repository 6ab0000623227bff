"""Turns `agent-version` into one numbered version of the agent and of its engine."""

import re

from gate.model.reason import GateError, Reason
from gate.platforms.api import Api
from gate.platforms.retell.engine import KINDS, Engine
from gate.platforms.wire import Shown, Wire

LATEST, LATEST_PUBLISHED = "latest", "latest_published"
_NUMBER = re.compile(r"[vV]?([0-9]{1,9})")
# Assumed: Retell's rule for a tag's name was not found.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class Agent(Wire):
    response_engine: Engine
    version: int | None = None
    is_published: Shown[bool] = None
    assigned_tags: Shown[list[str]] = None

    def is_version(self, asked: int | str | None) -> bool:
        if asked is None:
            return True
        if asked == LATEST_PUBLISHED:
            return self.is_published is True
        if isinstance(asked, int):
            return self.version == asked
        # A tag that is assigned to no version gives the latest one.
        return asked in (self.assigned_tags or ())


def is_version(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _NAME.fullmatch(text))


def asked_for(text: str | None) -> int | str | None:
    """A number, `latest_published` or a tag. None for the latest version, which may be a draft."""
    if not text or text.lower() == LATEST:
        return None
    if number := _NUMBER.fullmatch(text):
        return int(number[1])
    return LATEST_PUBLISHED if text.lower() == LATEST_PUBLISHED else text


async def pin(api: Api, agent_id: str, asked: int | str | None) -> Agent:
    """The agent, with the number of its engine's version, so that a version saved later is not tested."""
    agent = await _find(api, agent_id, asked)
    if not agent and (asked is None or not await _find(api, agent_id, None)):
        raise GateError(Reason.AGENT_NOT_FOUND)
    if not agent or not agent.is_version(asked):
        raise GateError(Reason.VERSION_NOT_FOUND, str(asked))
    engine = agent.response_engine
    if engine.type not in KINDS:
        cause = "Retell tests only agents built on a Retell LLM or a conversation flow, not on a custom LLM."
        raise GateError(Reason.AGENT_UNTESTABLE, engine.type, cause=cause)
    if engine.version is None and asked is not None:
        cause = "That agent version names no version of its response engine, so the latest would be tested."
        raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Publish the version, or remove `agent-version`.")
    if engine.version is None:
        engine.version = (await engine.read(api)).version
    return agent


async def _find(api: Api, agent_id: str, asked: int | str | None) -> Agent | None:
    # An id does not show whether it is a voice or a chat agent's. The status for the wrong kind is undocumented.
    for route in ("get-agent", "get-chat-agent"):
        try:
            return await api.get(f"/{route}/{agent_id}", Agent, version=asked)
        except GateError as error:
            if error.reason not in (Reason.AGENT_NOT_FOUND, Reason.REQUEST_REFUSED):
                raise
    return None
