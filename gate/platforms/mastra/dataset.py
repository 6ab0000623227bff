"""The suite: one version of a dataset, which every run of a check then uses."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.model.reason import GateError, Reason
from gate.model.text import one_line
from gate.platforms.api import Api
from gate.platforms.mastra.listing import Listing
from gate.platforms.mastra.replies import Dataset, Item, Page


@dataclass(frozen=True)
class PinnedDataset:
    id: str
    version: int
    names: Mapping[str, str]
    """Each case's name, by its item's id."""
    lasting_keys: Mapping[str, str]
    mocked: frozenset[str]
    """The items that keep the agent from its real tools."""

    @property
    def experiments(self) -> str:
        return f"/datasets/{self.id}/experiments"


async def pin(api: Api, id_or_name: str) -> PinnedDataset:
    dataset = await _find(api, id_or_name)
    path = f"/datasets/{dataset.id}/items"
    items = await Listing(api, path, Page[Item], Reason.SUITE_NOT_FOUND, version=dataset.version).read_all()
    mocked = frozenset(item.id for item in items if item.tool_mocks or item.unmocked_tool_policy == "deny")
    names = {item.id: _name(item) for item in items}
    return PinnedDataset(dataset.id, dataset.version, names, _lasting_keys(items), mocked)


async def _find(api: Api, id_or_name: str) -> Dataset:
    datasets = await Listing(api, "/datasets", Page[Dataset], Reason.SUITE_NOT_FOUND).read_all()
    by_id = [dataset for dataset in datasets if dataset.id == id_or_name]
    found = by_id or [dataset for dataset in datasets if dataset.name == id_or_name]
    if not found:
        raise GateError(
            Reason.SUITE_NOT_FOUND,
            id_or_name,
            cause="The server has no dataset with the id or name in `suite-id`.",
            remedy="Check `suite-id`, letter case included. On a new server, create the dataset before this step.",
        )
    if len(found) > 1:
        raise GateError(
            Reason.SUITE_NOT_FOUND,
            *(dataset.id for dataset in found[:10]),
            cause=f"{len(found)} datasets have the name in `suite-id`.",
            remedy="Set `suite-id` to the id of one of them.",
        )
    return found[0]


def _name(item: Item) -> str:
    """Names are published even where details are not, so one that repeats the input is passed over."""
    # With its quotes, a name matches only a whole string of the input, however deep that lies.
    question = json.dumps(item.input)
    for name in (item.name, item.external_id):
        if name and name.strip() and json.dumps(name) not in question:
            return name
    return item.id


def _lasting_keys(items: Sequence[Item]) -> dict[str, str]:
    """A job that loads its own dataset gives every item a new id. An item that has a twin keeps its id."""
    wanted = {}
    for item in items:
        name = _name(item)
        digest = hashlib.sha256(json.dumps(item.input, sort_keys=True).encode()).hexdigest()[:12]
        wanted[item.id] = f"input {digest}" if name == item.id else one_line(name)
    uses = Counter(wanted.values())
    return {item_id: key for item_id, key in wanted.items() if uses[key] == 1}
