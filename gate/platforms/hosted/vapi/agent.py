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
_ASSISTANTS = ("assistant", "transferAssistant")
_FREE_FORM = ("metadata", "parameters", "schema", "body", "headers", "variableValues")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_INCLUDE = re.compile(r"^[ \t]*@include[ \t]+\S", re.MULTILINE)
_REQUESTS = ("function-call", "tool-calls", "transfer-destination-request", "handoff-destination-request")
"""Those of Vapi's default server messages that a conversation needs an answer to. The rest only report on a call."""
_SECRETS_NOTE = (
    "Vapi never returns the agent's server secret or the keys of its own credentials, so the run was sent without "
    "them. If a tool or a model needs them, store them as credentials of the organisation and name those by id."
)


def check_agent_file(configuration: Mapping[str, Any]) -> None:
    """Raises on what is wrong whatever the live agent holds."""
    if not writable(configuration):
        raise UnsendableError("agent-file", "it holds no setting. Write the assistant as Vapi's API returns it.")
    if "model" not in configuration and "members" not in configuration:
        raise UnsendableError(
            "agent-file",
            "it has no model, and the file is sent as the whole assistant. Write it as Vapi's API returns it.",
        )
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
            "Put in the ids, or keep the prompt in a file of its own and use instructions-file alone.",
        )


def inline_agent(kind: str, live: Mapping[str, Any], revision: Revision) -> dict[str, Any]:
    """`agent-file` is the whole agent, so that a setting which a change deletes is not sent."""
    configuration = revision.configuration or {}
    if configuration:
        check_agent_file(configuration)
    if _INCLUDE.search(revision.instructions or ""):
        error = "its prompt has an @include line, which only Vapi's gitops tool fills in. Name the expanded file."
        raise UnsendableError("agent-file" if configuration else "instructions-file", error)
    if kind == "squad" and revision.instructions is not None:
        error = "agent-id names a squad, which has no one prompt. Give the whole squad in agent-file alone."
        raise UnsendableError("instructions-file", error)
    if configuration and ("members" in configuration) != (kind == "squad"):
        error = f"the suite has agent-id as its {kind}, and the file holds no {kind}. Only a squad has members."
        raise UnsendableError("agent-file", error)
    # Credentials come back without their keys.
    agent = writable(configuration or {key: value for key, value in live.items() if key != "credentials"})
    if revision.instructions is not None:
        agent = _with_prompt(agent, revision.instructions)
    if kind == "squad":
        # The overrides also reach the members that are named by id.
        overrides = agent.get("membersOverrides") or {}
        if isinstance(overrides, dict):
            agent["membersOverrides"] = {"serverMessages": None, **overrides}
    quiet: dict[str, Any] = _without_reports(agent, is_assistant=kind == "assistant")
    return quiet


def _without_reports(value: Any, *, is_assistant: bool = False) -> Any:
    """A copy in which no assistant reports its calls to a webhook, which would be production's.

    The server's address stays: tools without one of their own use it, and without it Vapi uses the organisation's.
    """
    if isinstance(value, list):
        return [_without_reports(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    copy = {
        key: inner if key in _FREE_FORM else _without_reports(inner, is_assistant=key in _ASSISTANTS)
        for key, inner in value.items()
    }
    if is_assistant or "serverMessages" in value:
        asked = value.get("serverMessages")
        copy["serverMessages"] = [name for name in _REQUESTS if not isinstance(asked, list) or name in asked]
    return copy


def notes_on(live: Mapping[str, Any], revision: Revision) -> tuple[str, ...]:
    """How the agent that is sent differs from the live one, other than the change says."""
    configuration = revision.configuration or {}
    notes = []
    lacks_secret = live.get("isServerUrlSecretSet") and not configuration
    lacks_keys = live.get("credentials") and "credentials" not in configuration
    if lacks_secret or lacks_keys:
        notes.append(_SECRETS_NOTE)
    left_out = [key for key, value in writable(live).items() if value and key not in (*configuration, "credentials")]
    if configuration and left_out:
        names = ", ".join(f"`{field_name([key])}`" for key in left_out)
        notes.append(f"Tested without these settings of the live agent, which `agent-file` lacks: {names}.")
    return tuple(notes)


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


def writable(agent: Mapping[str, Any]) -> dict[str, Any]:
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
