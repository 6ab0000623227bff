"""The suite: one version of a dataset on the server, which is the user's own or is loaded from `cases-file`."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Case, Outcome, fingerprint
from gate.model.text import one_line
from gate.platforms.hosted.http import Api, ResponseModel
from gate.platforms.hosted.mastra.server import Dataset, GrowingList, Item, Page
from gate.platforms.hosted.prompts import MOST_NAMED, field_name
from gate.runtime import documents

_FIELDS = (
    "input",
    "groundTruth",
    "name",
    "externalId",
    "metadata",
    "requestContext",
    "toolMocks",
    "unmockedToolPolicy",
    "expectedTrajectory",
    "scorerIds",
    "source",
)
"""What an item of the file may hold. `name` is short for `metadata.name`."""
_EXPORTED = ("id", "datasetId", "datasetVersion", "createdAt", "updatedAt", "organizationId", "projectId")
"""What a list that was saved from Mastra's API holds besides."""
_LOADED_VERSION = 1
"""That of a dataset which has had one batch of items, and no edit since."""


@dataclass(frozen=True)
class PinnedDataset:
    """Every run of a check uses this one version."""

    id: str
    version: int
    items: Mapping[str, Item]
    cases: Mapping[str, Case]
    """Each item as a case without a grade. Both are by the item's id."""

    @property
    def experiments(self) -> str:
        return f"/datasets/{self.id}/experiments"

    @property
    def has_mocks(self) -> bool:
        return has_mocks(self.items.values())

    def case(self, item_id: str) -> Case:
        """An earlier run may hold an item that the dataset has no longer."""
        return self.cases.get(item_id) or Case(item_id, item_id, Outcome.UNGRADED)

    def contexts(self, item_ids: Iterable[str]) -> dict[str | None, str]:
        """Each request context among the items, as JSON, with the name of a case that has it."""
        contexts: dict[str | None, str] = {}
        for item_id in item_ids:
            context = self.items[item_id].request_context
            contexts.setdefault(json.dumps(context, sort_keys=True) if context else None, self.cases[item_id].name)
        return contexts


def has_mocks(items: Iterable[Item]) -> bool:
    return any(item.tool_mocks or item.unmocked_tool_policy == "deny" for item in items)


async def find_dataset(api: Api, id_or_name: str) -> PinnedDataset:
    datasets = await _datasets(api)
    by_id = [dataset for dataset in datasets if dataset.id == id_or_name]
    found = by_id or [dataset for dataset in datasets if dataset.name == id_or_name]
    if not found:
        raise GateError(
            Reason.SUITE_NOT_FOUND,
            id_or_name,
            cause="The server has no dataset with the id or name in `suite-id`.",
            remedy="Check `suite-id`, letter case included. For a new server, give the cases in `cases-file`.",
        )
    if len(found) > 1:
        raise GateError(
            Reason.SUITE_NOT_FOUND,
            *(dataset.id for dataset in found[:MOST_NAMED]),
            cause=f"{len(found)} datasets have the name in `suite-id`.",
            remedy="Set `suite-id` to the id of one of them.",
        )
    [dataset] = found
    items = await _items(api, dataset.id, dataset.version)
    # A job that loads its own dataset gives every item a new id. Items that would share a key keep their ids.
    uses = Counter(map(_lasting_key, items.values()))
    cases = {item.id: _case(item, has_own_key=uses[_lasting_key(item)] == 1) for item in items.values()}
    return PinnedDataset(dataset.id, dataset.version, items, cases)


async def _datasets(api: Api) -> list[Dataset]:
    return await GrowingList(api, "/datasets", Page[Dataset], Reason.SUITE_NOT_FOUND).read_all()


async def _items(api: Api, dataset_id: str, version: int) -> dict[str, Item]:
    listing = GrowingList(api, f"/datasets/{dataset_id}/items", Page[Item], Reason.SUITE_NOT_FOUND, version=version)
    return {item.id: item for item in await listing.read_all()}


def _case(item: Item, *, has_own_key: bool) -> Case:
    return Case(
        key=item.id,
        name=_name(item) or item.id,
        unnamed=_name(item) is None,
        outcome=Outcome.UNGRADED,
        lasting_key=_lasting_key(item) if has_own_key else None,
        fingerprint=fingerprint(
            item.input,
            item.ground_truth,
            item.expected_trajectory or None,
            item.request_context or None,
            item.tool_mocks or None,
        ),
    )


def _name(item: Item) -> str | None:
    """Names are published even where details are not, so one that repeats the input is passed over."""
    # With its quotes, a name matches only a whole string of the input, however deep that lies.
    question = json.dumps(item.input)
    for name in (item.name, item.external_id):
        if name and name.strip() and json.dumps(name) not in question:
            return name
    return None


def _lasting_key(item: Item) -> str:
    if name := _name(item):
        return one_line(name)
    return f"input {hashlib.sha256(json.dumps(item.input, sort_keys=True).encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class CasesFile:
    """The content of `cases-file`. Each part is by the case's key, which is the same on every server."""

    records: Mapping[str, Mapping[str, Any]]
    """As they are sent."""
    items: Mapping[str, Item]

    @property
    def cases(self) -> dict[str, Case]:
        return {
            key: replace(_case(item, has_own_key=True), key=key, name=_name(item) or key)
            for key, item in self.items.items()
        }


def read_cases(path: Path) -> CasesFile:
    """Raises a ValueError with the cause and the remedy, in words that follow the file's name."""
    text = documents.text_of(documents.read(path))
    records: dict[str, Mapping[str, Any]] = {}
    items: dict[str, Item] = {}
    for number, entry in enumerate(_entries(text, path), 1):
        record = _record(entry, number)
        try:
            item = Item.model_validate({**record, "id": "unloaded"})
        except ValidationError as error:
            raise ValueError(
                f"has a wrong {field_name(error.errors()[0]['loc'])} in case {number}. Correct it."
            ) from None
        key = _lasting_key(item)
        if key in items:
            first = list(items).index(key) + 1
            raise ValueError(f"gives cases {first} and {number} one name, or one input and no name. Name each anew.")
        records[key], items[key] = {**record, "externalId": key}, item
    if not items:
        raise ValueError("holds no case. Write a list of objects, each with an input and a groundTruth.")
    return CasesFile(records, items)


def _entries(text: str, path: Path) -> Sequence[Any]:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        lines = enumerate(text.split("\n"), 1)
        return [documents.load_document(line, json_line=number) for number, line in lines if line.strip()]
    document = documents.load_document(text)
    entries = document.get("items") if isinstance(document, dict) else document or []
    if not isinstance(entries, list):
        raise ValueError('holds no list of cases. Write a list, or an object with the list under "items".')
    return entries


def _record(entry: Any, number: int) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise ValueError(f"has something other than an object as case {number}. Give it an input and a groundTruth.")
    record = {key: value for key, value in entry.items() if key not in _EXPORTED and value is not None}
    # Mastra drops a field that it does not know, and would grade the case without it.
    if unknown := record.keys() - set(_FIELDS):
        key = min(unknown)
        meant = values.nearest(key, _FIELDS)
        remedy = f"Did you mean {meant}?" if meant else "Use input, groundTruth and name, or put it under metadata."
        raise ValueError(f"has the unknown field {field_name([key])} in case {number}. {remedy}")
    if record.get("input", "") == "":
        raise ValueError(f"has no input in case {number}. Write what the agent is asked.")
    metadata = record.get("metadata", {})
    if not isinstance(metadata, dict):
        raise ValueError(f"has a wrong metadata in case {number}. Make it an object.")
    if "name" in record:
        record["metadata"] = {**metadata, "name": str(record.pop("name"))}
    return record


async def load_dataset(api: Api, file: CasesFile) -> PinnedDataset:
    """The dataset is named after its content, so a server that outlives the job gets each version of the file once."""
    name = f"Agent Eval Gate {fingerprint(file.records)}"
    loaded = [each for each in await _datasets(api) if (each.name, each.version) == (name, _LOADED_VERSION)]
    dataset = loaded[0] if loaded else await _create(api, name, file)
    items = await _items(api, dataset.id, _LOADED_VERSION)
    if Counter(item.external_id for item in items.values()) != Counter(list(file.records)):
        cause = "The server's dataset does not hold the cases of `cases-file`, though it accepted them."
        raise GateError(Reason.INCONSISTENT_REPLY, cause=cause)
    cases = file.cases
    return PinnedDataset(
        dataset.id, _LOADED_VERSION, items, {item.id: cases[str(item.external_id)] for item in items.values()}
    )


async def _create(api: Api, name: str, file: CasesFile) -> Dataset:
    try:
        dataset = await api.send("POST", "/datasets", Dataset, {"name": name}, missing=Reason.SUITE_NOT_FOUND)
        batch = {"items": list(file.records.values())}
        await api.send(
            "POST", f"/datasets/{dataset.id}/items/batch", ResponseModel, batch, missing=Reason.SUITE_NOT_FOUND
        )
    except GateError as error:
        if error.reason is not Reason.REQUEST_REFUSED:
            raise
        cause = "Mastra refused the cases of `cases-file`. No run was started."
        remedy = "Check their toolMocks, unmockedToolPolicy and expectedTrajectory against Mastra's docs."
        raise GateError(error.reason, cause=cause, remedy=remedy, said=error.finding.said) from None
    return dataset
