"""An ElevenLabs agent: its branch, its attached tests, and the override that applies a revision to it."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import AliasPath, ConfigDict, Field, StrictBool, ValidationError

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.platforms.hosted.http import Api, Count, Id, ResponseModel
from gate.platforms.hosted.paging import by_cursor, by_number
from gate.platforms.hosted.prompts import MOST_NAMED, NOT_STARTED, UnsendableError, contains, field_name

_PAGE_SIZE = 100
_FOLDER_PREFIX = "tfld_"


class Test(ResponseModel):
    test_id: str
    workflow_node_id: str | None = None

    @property
    def key(self) -> str:
        return f"{self.test_id}@{self.workflow_node_id}" if self.workflow_node_id else self.test_id


class Attachments(ResponseModel):
    tests: list[Test] | None = Field(None, validation_alias=AliasPath("platform_settings", "testing", "attached_tests"))


class Agent(Attachments):
    model_config = ConfigDict(extra="allow")

    branch_id: str | None = None
    version_id: Id | None = None
    conversation_config: dict[str, Any] = Field(repr=False)
    platform_settings: Any = Field(None, repr=False)
    workflow: Any = Field(None, repr=False)


class _Branch(ResponseModel):
    id: Id
    name: str
    is_archived: bool = False


class _Branches(ResponseModel):
    entries: list[_Branch] = Field(alias="results")
    total: Count | None = Field(None, validation_alias=AliasPath("meta", "total"))


class _Entry(ResponseModel):
    id: str
    type: str

    @property
    def is_folder(self) -> bool:
        return self.type == "folder" or self.id.startswith(_FOLDER_PREFIX)


class _Entries(ResponseModel):
    entries: list[_Entry] = Field(alias="tests")
    has_more: StrictBool
    next_cursor: str | None = None


@dataclass
class PinnedAgent:
    """The agent, branch and version that every run of one check must test."""

    agent_id: str
    branch_id: str | None = None
    version_id: str | None = None

    @property
    def path(self) -> str:
        return f"/v1/convai/agents/{self.agent_id}"


async def find_branch(api: Api, agent_path: str, wanted: str) -> str:
    async def read(number: int) -> _Branches:
        return await api.get(f"{agent_path}/branches", _Branches, limit=_PAGE_SIZE, page=number)

    branches: dict[str, _Branch] = {}
    async for page in by_number(read, first=1):
        branches |= {branch.id: branch for branch in page.entries}
        if wanted in branches or len(branches) == page.total:
            break
    live = [branch for branch in branches.values() if not branch.is_archived]
    found = (
        [branch for branch in live if branch.id == wanted]
        or [branch for branch in live if branch.name == wanted]
        or [branch for branch in live if branch.name.casefold() == wanted.casefold()]
    )
    if len(found) > 1:
        cause = "Several branches of the agent have the name in `agent-version`."
        raise GateError(Reason.VERSION_NOT_FOUND, *(b.id for b in found), cause=cause, remedy="Name one by its id.")
    if not found:
        raise GateError(Reason.VERSION_NOT_FOUND, wanted)
    return found[0].id


async def attached_tests(api: Api, agent: Agent, revision: Revision) -> dict[str, Test]:
    """By key, with each folder replaced by its tests. They run on the workflow node that the folder is attached to.

    `agent-file` can add tests but remove none, so that a change cannot pass by detaching those that it fails.
    """
    listed = [*(agent.tests or ()), *_tests_in(revision.configuration or {})]
    tests: dict[str, Test] = {}
    for attached in {test.key: test for test in listed}.values():
        is_folder = attached.test_id.startswith(_FOLDER_PREFIX)
        for test_id in await _tests_under(api, attached.test_id) if is_folder else [attached.test_id]:
            test = Test(test_id=test_id, workflow_node_id=attached.workflow_node_id)
            tests[test.key] = test
    return tests


def _tests_in(configuration: Mapping[str, Any]) -> list[Test]:
    try:
        return Attachments.model_validate(configuration).tests or []
    except ValidationError:
        raise _unsendable("its attached_tests is not a list of objects with a test_id. Correct it.") from None


async def _tests_under(api: Api, root: str) -> list[str]:
    test_ids: list[str] = []
    waiting, seen = deque([root]), {root}
    while waiting:
        folder = waiting.popleft()
        # Subfolders may be listed only when asked for by type. Tests are listed with no type, to miss no new one.
        for entry in [*await _list(api, folder, None), *await _list(api, folder, "folder")]:
            if not entry.is_folder:
                test_ids.append(entry.id)
            elif entry.id not in seen:
                seen.add(entry.id)
                waiting.append(entry.id)
    return test_ids


async def _list(api: Api, folder: str, types: str | None) -> list[_Entry]:
    return [entry async for entry in by_cursor(partial(_page, api, folder, types))]


async def _page(api: Api, folder: str, types: str | None, cursor: str | None) -> _Entries:
    try:
        return await api.get(
            "/v1/convai/agent-testing",
            _Entries,
            missing=Reason.SUITE_NOT_FOUND,
            parent_folder_id=folder,
            types=types,
            page_size=_PAGE_SIZE,
            cursor=cursor,
        )
    except GateError as error:
        if error.reason is not Reason.SUITE_NOT_FOUND:
            raise
        cause = "A folder of tests is attached to the agent, but this key cannot find it. No run was started."
        remedy = "Share the folder with the key's user, or detach it from the agent."
        raise GateError(error.reason, folder, cause=cause, remedy=remedy) from None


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
_NOT_IN_EVERY_REPLY = ("procedure_settings", "trust_context")
"""Saved replies have these, though the SDK does not declare them."""
_TO_PROMPT = ("conversation_config", "agent", "prompt")
_SPEECH = ("asr", "tts", "vad")
"""The parts of `conversation_config` that are taken to play no part in a test, which is text."""


def check_agent_file(configuration: Mapping[str, Any]) -> None:
    """Raises on what is wrong whatever the live agent holds."""
    if not any(configuration.get(key) for key in _SENT):
        raise _unsendable(
            "it has no conversation_config. Use an agent's file as ElevenLabs' CLI keeps it, in snake_case."
        )
    for key, value in configuration.items():
        if key in _SENT and not isinstance(value, dict | None):
            raise _unsendable(f"its {key} is not an object. Write it as ElevenLabs' CLI does.")
    _check_way_to_prompt(configuration)
    _tests_in(configuration)


def _check_way_to_prompt(configuration: Mapping[str, Any]) -> None:
    level = configuration
    for depth, key in enumerate(_TO_PROMPT, 1):
        level, where = level.get(key, {}), ".".join(_TO_PROMPT[:depth])
        if not isinstance(level, dict):
            raise _unsendable(f"its {where} is not an object. The prompt belongs in {'.'.join(_TO_PROMPT)}.prompt.")
        if any(str(name) != str(name).lower() for name in level):
            raise _unsendable(
                f"its {where} has keys in camelCase, which ElevenLabs may ignore. Write them in snake_case."
            )
    if not isinstance(level.get("prompt"), str | None):
        raise _unsendable("its prompt is not text. Write it as one string.")


def _unsendable(text: str) -> UnsendableError:
    return UnsendableError("agent-file", text)


def override_for(live: Agent, revision: Revision) -> dict[str, Any]:
    """The conversation config is merged here and sent whole, since ElevenLabs does not say how it merges lists."""
    configuration = revision.configuration or {}
    if configuration:
        check_agent_file(configuration)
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
    # The live workflow is sent too, or that of a saved draft would run.
    workflow = live.workflow if configuration.get("workflow") is None else configuration["workflow"]
    if workflow is not None:
        body["workflow"] = workflow
    return body


def require_whole_override(live: Agent, revision: Revision) -> None:
    """Raises unless an override puts all of the revision in force, for every test."""
    configuration, others = revision.configuration or {}, live.model_extra or {}
    for key, value in configuration.items():
        unknown_to_live = key in _NOT_IN_EVERY_REPLY and key not in others
        if key not in _SENT + _DESCRIPTIVE and not unknown_to_live and (value or None) != (others.get(key) or None):
            raise _unsendable(
                f"ElevenLabs cannot take its {field_name([key])} with a run, and the live agent's differs. "
                "Correct that key, or save it on a branch of the agent and name that in agent-version."
            )
    sets_prompt = revision.instructions is not None or "prompt" in _prompt_settings(_object(configuration, _SENT[0]))
    if sets_prompt and (places := list(_other_prompts(live, configuration))):
        raise GateError(
            Reason.CHANGE_UNPROVEN,
            *places[:MOST_NAMED],
            cause=f"These parts of the agent have their own prompt, which runs in place of the file's. {NOT_STARTED}",
            remedy="Name the whole agent in `agent-file`, with its workflow and its language presets.",
        )


def _other_prompts(live: Agent, configuration: Mapping[str, Any]) -> Iterator[str]:
    """The live agent's workflow nodes and language presets whose prompt would come from no file."""
    if configuration.get("workflow") is None:
        nodes = _object(live.workflow, "nodes")
        for name in nodes:
            if _prompt_settings(_object(nodes[name], "conversation_config")).get("prompt"):
                yield f"workflow node {nodes[name].get('label') or name}"
    in_file = _object(_object(configuration, "conversation_config"), "language_presets")
    for name, preset in _object(live.conversation_config, "language_presets").items():
        stated = "prompt" in _prompt_settings(_object(in_file.get(name), "overrides"))
        if _prompt_settings(_object(preset, "overrides")).get("prompt") and not stated:
            yield f"language preset {name}"


def kept_from_live(live: Agent, revision: Revision, base: Revision | None) -> list[str]:
    """The settings that `agent-file` lacks and the base's file has, and whose live value a run would therefore keep.

    If the base is unknown, any setting of the live agent may be one that it has.
    """
    if not revision.configuration:
        return []
    saved = _deciding(live.model_dump(), None)
    before = saved if base is None else _deciding(base.configuration or {}, base.instructions)
    return [
        field_name(path) for path in _deleted(before, _deciding(revision.configuration, revision.instructions), saved)
    ]


def _deciding(agent: Mapping[str, Any], instructions: str | None) -> dict[str, Any]:
    """The settings that can decide a test."""
    conversation = {key: value for key, value in _object(agent, "conversation_config").items() if key not in _SPEECH}
    if instructions is not None:
        conversation = _merge(conversation, {"agent": {"prompt": {"prompt": instructions}}})
    prompt = _prompt_settings(conversation)
    # Either list of tools replaces both.
    if "tools" in prompt or "tool_ids" in prompt:
        tools = prompt.get("tool_ids") or prompt.get("tools")
        conversation = _merge(conversation, {"agent": {"prompt": {"tool_ids": tools, "tools": None}}})
    others = {
        "procedures": agent.get("procedures"),
        "guardrails": _object(agent, "platform_settings").get("guardrails"),
        # A workflow is replaced whole, so what is deleted within it needs no check.
        "workflow": None if agent.get("workflow") is None else True,
    }
    return {"conversation_config": conversation} | {key: value for key, value in others.items() if value is not None}


def _deleted(
    before: Mapping[str, Any], after: Mapping[str, Any], live: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    for key, value in before.items():
        if key not in after:
            if _is_set(live.get(key)):
                yield (*path, key)
        elif isinstance(value, dict) and isinstance(after[key], dict):
            yield from _deleted(value, after[key], _object(live, key), (*path, key))


def _is_set(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_set, value.values()))
    return value not in (None, "", [])


def changes_nothing(agent: Agent, revision: Revision) -> bool:
    """Whether the agent, as it is saved, is already the revision."""
    wanted, saved = override_for(agent, revision), override_for(agent, Revision())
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


def _object(holder: object, key: str) -> dict[str, Any]:
    value = holder.get(key) if isinstance(holder, Mapping) else None
    return value if isinstance(value, dict) else {}


def _merge(live: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(live)
    for key, value in changes.items():
        both_objects = isinstance(value, dict) and isinstance(live.get(key), dict)
        merged[key] = _merge(live[key], value) if both_objects else value
    return merged
