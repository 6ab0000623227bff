"""Turns a revision into the override that is sent with a run."""

from collections.abc import Mapping
from typing import Any

from gate.model.target import Revision
from gate.platforms.configuration import Unsendable, contains, field_name
from gate.platforms.elevenlabs.agent import Agent

_SENT = ("conversation_config", "platform_settings", "workflow")
# The vendor's CLI keeps the first two, and a saved reply of the API has the rest. None changes what the agent says.
_DESCRIPTIVE = (
    "name",
    "tags",
    "agent_id",
    "metadata",
    "access_info",
    "phone_numbers",
    "whatsapp_accounts",
    "version_id",
    "branch_id",
    "main_branch_id",
    "default_hold_audio_url",
)
_TO_PROMPT = ("conversation_config", "agent", "prompt")


def check(configuration: Mapping[str, Any]) -> None:
    """Raises if a part of the file would go untested."""
    if not any(configuration.get(key) for key in _SENT):
        raise _mistake("it has no conversation_config. Use an agent's file as ElevenLabs' CLI keeps it, in snake_case.")
    for key, value in configuration.items():
        if key in _SENT and not isinstance(value, dict | None):
            raise _mistake(f"its {key} is not an object. Write it as ElevenLabs' CLI does.")
        if key not in _SENT + _DESCRIPTIVE and value not in (None, {}, []):
            raise _mistake(f"ElevenLabs cannot take its {field_name([key])} with a run. Correct or remove that key.")
    _check_way_to_prompt(configuration)


def _check_way_to_prompt(configuration: Mapping[str, Any]) -> None:
    level = configuration
    for depth, key in enumerate(_TO_PROMPT, 1):
        level, where = level.get(key, {}), ".".join(_TO_PROMPT[:depth])
        if not isinstance(level, dict):
            raise _mistake(f"its {where} is not an object. The prompt belongs in {'.'.join(_TO_PROMPT)}.prompt.")
        if any(str(name) != str(name).lower() for name in level):
            raise _mistake(f"its {where} has keys in camelCase, which ElevenLabs may ignore. Write them in snake_case.")
    if not isinstance(level.get("prompt"), str | None):
        raise _mistake("its prompt is not text. Write it as one string.")


def _mistake(text: str) -> Unsendable:
    return Unsendable("agent-file", text)


def override(live: Agent, revision: Revision) -> dict[str, Any]:
    """The conversation config is merged here and sent whole, since ElevenLabs does not say how it merges lists."""
    configuration = revision.configuration or {}
    if configuration:
        check(configuration)
    changes = configuration.get("conversation_config", {})
    merged = _merge(live.conversation_config, changes)
    prompt = _with_one_list_of_tools(_prompt_settings(merged), _prompt_settings(changes))
    if revision.instructions is not None:
        prompt["prompt"] = revision.instructions
    body = {
        "conversation_config": {**merged, "agent": {**_object(merged, "agent"), "prompt": prompt}},
        # An older specification requires it.
        "platform_settings": configuration.get("platform_settings") or {},
    }
    if configuration.get("workflow") is not None:
        body["workflow"] = configuration["workflow"]
    return body


def changes_nothing(agent: Agent, revision: Revision) -> bool:
    """Whether the agent, as it is saved, is already the revision."""
    wanted, saved = override(agent, revision), override(agent, Revision())
    saved |= {"platform_settings": agent.platform_settings, "workflow": agent.workflow}
    # A workflow is replaced whole, so a node that only the saved one has is a difference too.
    same_workflow = "workflow" not in wanted or contains(wanted["workflow"], agent.workflow)
    return same_workflow and contains(saved, wanted)


def prompt_of(agent: Agent) -> str | None:
    prompt = _prompt_settings(agent.conversation_config).get("prompt")
    return prompt if isinstance(prompt, str) else None


def _with_one_list_of_tools(merged: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """ElevenLabs returns both `tool_ids` and the older `tools`, but refuses to take both."""
    file_has_only_tools = changes.get("tools") is not None and changes.get("tool_ids") is None
    dropped = "tool_ids" if file_has_only_tools or merged.get("tool_ids") is None else "tools"
    return {key: value for key, value in merged.items() if key != dropped}


def _prompt_settings(conversation_config: Mapping[str, Any]) -> dict[str, Any]:
    return _object(_object(conversation_config, "agent"), "prompt")


def _object(holder: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _merge(live: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(live)
    for key, value in changes.items():
        both_objects = isinstance(value, dict) and isinstance(live.get(key), dict)
        merged[key] = _merge(live[key], value) if both_objects else value
    return merged
