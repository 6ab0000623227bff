"""Turns a revision into the assistant or squad that is sent with a run."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gate.model.target import Revision
from gate.platforms.hosted.prompts import UnsendableError, field_name

_READ_ONLY = (
    "id",
    "orgId",
    "createdAt",
    "updatedAt",
    "latestVersion",
    "modelDeprecations",
    "isServerUrlSecretSet",
    "isDeleted",
    "analyticsMetadata",
    "_platformDefault",
)
_REFERENCES = ("toolId", "toolIds", "structuredOutputIds", "assistantId", "credentialId", "credentialIds")
_FREE_FORM = ("metadata", "parameters", "schema", "body", "headers", "variableValues")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SECRETS_NOTE = (
    "Vapi never returns the agent's server secret or the keys of its own credentials, so the run was sent without "
    "them. If a tool or a model needs them, store them as credentials of the organisation and name those by id."
)


def check_agent_file(configuration: Mapping[str, Any]) -> None:
    """Raises on what is wrong whatever the live agent holds."""
    if not _writable(configuration):
        raise UnsendableError("agent-file", "it holds no setting. Write the assistant as Vapi's API returns it.")
    model = configuration.get("model", {})
    if not isinstance(model, dict):
        raise UnsendableError("agent-file", "its model is not an object. Write it as Vapi's API returns it.")
    messages = model.get("messages") or []
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise UnsendableError(
            "agent-file", "its model.messages is not a list of objects. Give each a role and a content."
        )
    if place := next(_slugs(configuration), None):
        raise UnsendableError(
            "agent-file",
            f"its {place} holds a name in place of an id, as Vapi's gitops files do. "
            "Put in the ids, or use instructions-file alone.",
        )


def inline_agent(kind: str, live: Mapping[str, Any], revision: Revision) -> dict[str, Any]:
    """Each top-level setting of the file replaces the live one whole: two providers' fields cannot be mixed."""
    configuration = revision.configuration or {}
    if configuration:
        check_agent_file(configuration)
    if kind == "squad" and revision.instructions is not None:
        error = "agent-id names a squad, which has no one prompt. Give the whole squad in agent-file alone."
        raise UnsendableError("instructions-file", error)
    if configuration and ("members" in configuration) != (kind == "squad"):
        error = f"the suite has agent-id as its {kind}, and the file holds no {kind}. Only a squad has members."
        raise UnsendableError("agent-file", error)
    # Credentials come back without their keys.
    kept = {key: value for key, value in live.items() if key != "credentials"}
    agent = _writable({**kept, **configuration})
    return agent if revision.instructions is None else _with_prompt(agent, revision.instructions)


def secret_notes(live: Mapping[str, Any], revision: Revision) -> tuple[str, ...]:
    configuration = revision.configuration or {}
    lacks_secret = live.get("isServerUrlSecretSet") and "server" not in configuration
    lacks_keys = live.get("credentials") and "credentials" not in configuration
    return (_SECRETS_NOTE,) if lacks_secret or lacks_keys else ()


def prompt_of(agent: Mapping[str, Any]) -> str | None:
    """None unless the agent has exactly one."""
    prompts = [message.get("content") for message in _messages(agent) if _is_system(message)]
    return prompts[0] if len(prompts) == 1 and isinstance(prompts[0], str) else None


def _with_prompt(agent: dict[str, Any], instructions: str) -> dict[str, Any]:
    if not isinstance(agent.get("model"), dict):
        raise UnsendableError("instructions-file", "the assistant has no model to take the prompt. Give it one.")
    messages = _messages(agent)
    prompts = sum(map(_is_system, messages))
    if prompts > 1:
        error = "the assistant has several system messages, and the file could be any. Join them, or use agent-file."
        raise UnsendableError("instructions-file", error)
    if not prompts:
        messages = [{"role": "system"}, *messages]
    messages = [{**message, "content": instructions} if _is_system(message) else message for message in messages]
    return {**agent, "model": {**agent["model"], "messages": messages}}


def _messages(agent: Mapping[str, Any]) -> list[Any]:
    model = agent.get("model")
    messages = model.get("messages") if isinstance(model, dict) else None
    return messages if isinstance(messages, list) else []


def _is_system(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") == "system"


def _writable(agent: Mapping[str, Any]) -> dict[str, Any]:
    """Vapi refuses the fields that it adds itself."""
    return {key: value for key, value in agent.items() if key not in _READ_ONLY}


def _slugs(value: Any, path: tuple[object, ...] = ()) -> Iterator[str]:
    """Each field that should hold an id and holds a name."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if key not in _FREE_FORM:
                yield from _slugs(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _slugs(inner, path)
    elif isinstance(value, str) and path[-1] in _REFERENCES and not _UUID.fullmatch(value):
        yield field_name(path)
