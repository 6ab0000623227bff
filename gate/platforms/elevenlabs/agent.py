"""Reads an agent: its branch, its configuration and the tests attached to it."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from pydantic import AliasPath, Field, StrictBool

from gate.model.reason import GateError, Reason
from gate.platforms.api import Api
from gate.platforms.wire import MAX_PAGES, Count, Id, Wire

_PAGE_SIZE = 100
_FOLDER_PREFIX = "tfld_"


class Test(Wire):
    test_id: str
    workflow_node_id: str | None = None

    @property
    def key(self) -> str:
        return f"{self.test_id}@{self.workflow_node_id}" if self.workflow_node_id else self.test_id


class Attachments(Wire):
    tests: list[Test] | None = Field(None, validation_alias=AliasPath("platform_settings", "testing", "attached_tests"))


class Agent(Attachments):
    branch_id: str | None = None
    version_id: Id | None = None
    conversation_config: dict[str, Any] = Field(repr=False)
    platform_settings: Any = Field(None, repr=False)
    workflow: Any = Field(None, repr=False)


class _Branch(Wire):
    id: Id
    name: str
    is_archived: bool = False


class _Branches(Wire):
    results: list[_Branch]
    total: Count | None = Field(None, validation_alias=AliasPath("meta", "total"))


class _Entry(Wire):
    id: str
    type: str

    @property
    def is_folder(self) -> bool:
        return self.type == "folder" or self.id.startswith(_FOLDER_PREFIX)


class _Entries(Wire):
    tests: list[_Entry]
    has_more: StrictBool
    next_cursor: str | None = None


@dataclass
class Pin:
    """What every run of one check must have tested."""

    agent_id: str
    branch_id: str | None = None
    version_id: str | None = None

    @property
    def path(self) -> str:
        return f"/v1/convai/agents/{self.agent_id}"


async def find_branch(api: Api, agent_path: str, wanted: str) -> str:
    branches: dict[str, _Branch] = {}
    for page in range(1, MAX_PAGES):
        reply = await api.get(f"{agent_path}/branches", _Branches, limit=_PAGE_SIZE, page=page)
        known = len(branches)
        branches |= {branch.id: branch for branch in reply.results}
        if wanted in branches or len(branches) == known or len(branches) == reply.total:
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


async def attached_tests(api: Api, agent: Agent) -> dict[str, Test]:
    """By key, with each folder replaced by its tests. They run on the workflow node that the folder is attached to."""
    tests: dict[str, Test] = {}
    for attached in agent.tests or ():
        is_folder = attached.test_id.startswith(_FOLDER_PREFIX)
        for test_id in await _tests_under(api, attached.test_id) if is_folder else [attached.test_id]:
            test = Test(test_id=test_id, workflow_node_id=attached.workflow_node_id)
            tests[test.key] = test
    return tests


async def _tests_under(api: Api, root: str) -> list[str]:
    test_ids: list[str] = []
    waiting, seen = deque([root]), {root}
    while waiting:
        folder = waiting.popleft()
        # Folders may be listed only on request, and a request that named every type would miss a new one.
        for entry in [*await _list(api, folder, None), *await _list(api, folder, "folder")]:
            if not entry.is_folder:
                test_ids.append(entry.id)
            elif entry.id not in seen:
                seen.add(entry.id)
                waiting.append(entry.id)
    return test_ids


async def _list(api: Api, folder: str, types: str | None) -> list[_Entry]:
    entries: list[_Entry] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await _page(api, folder, types, cursor)
        entries += page.tests
        if not page.has_more:
            return entries
        if page.next_cursor in (None, cursor):
            break
        cursor = page.next_cursor
    raise GateError(Reason.BAD_REPLY, folder, cause="ElevenLabs did not list an attached folder to its end.")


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
