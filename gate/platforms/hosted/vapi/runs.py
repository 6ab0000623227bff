"""Follows one run of simulations, grades its items, and checks which agent they ran on."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import AliasPath, ConfigDict, Field, StrictBool, model_validator
from pydantic.alias_generators import to_camel

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Details, Outcome, Run, fingerprint
from gate.model.target import Revision
from gate.model.values import ID
from gate.platforms.hosted.http import (
    Api,
    Count,
    Id,
    Number,
    ResponseModel,
    Shown,
    contradiction,
    seconds_between,
    unknown_status,
)
from gate.platforms.hosted.paging import by_number
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import MOST_NAMED, contains, field_name, first_difference, version_changed
from gate.platforms.hosted.vapi.agent import prompt_of, writable


class CamelModel(ResponseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Check(CamelModel):
    """An evaluation of the conversation, or of its latency."""

    passed: StrictBool
    required: StrictBool
    is_skipped: StrictBool | None = None
    error: Any = None
    name: Shown[str] = None
    comparator: Shown[str] = None
    expected_value: Any = None
    extracted_value: Any = None
    metric: Shown[str] = None
    threshold_ms: Any = None
    actual_ms: Any = None

    def __str__(self) -> str:
        if self.metric:
            return f"{self.metric}: {self.actual_ms} ms, with a limit of {self.threshold_ms} ms"
        got = self.error or f"got {self.extracted_value}"
        return f"{self.name}: expected {self.comparator} {self.expected_value}, {got}"


class _Results(CamelModel):
    passed: StrictBool
    evaluations: list[_Check]
    latency_evaluations: list[_Check] | None = None
    turn_ms: Shown[Number] = Field(None, validation_alias=AliasPath("latencyMetrics", "avgTurn"))


class _Scenario(CamelModel):
    instructions: Shown[str] = None
    evaluations: Any = None
    target_overrides: dict[str, Any] | None = Field(default=None, repr=False)

    @property
    def overridden(self) -> set[str]:
        """The agent's settings that the scenario replaces with its own."""
        return {key for key, value in (self.target_overrides or {}).items() if value is not None}


class Item(CamelModel):
    id: str
    simulation_id: str
    status: str
    results: _Results | None = None
    failure_reason: str | None = None
    name: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "simulation", "name"))
    transcript: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "call", "transcript"))
    scenario: Shown[_Scenario] = Field(None, validation_alias=AliasPath("metadata", "scenario"))
    assistant: Shown[dict[str, Any]] = Field(None, validation_alias=AliasPath("metadata", "assistant"), repr=False)
    squad: Shown[dict[str, Any]] = Field(None, validation_alias=AliasPath("metadata", "squad"), repr=False)

    def snapshot(self, kind: str) -> dict[str, Any] | None:
        """The assistant or squad as it was when the run began."""
        return self.squad if kind == "squad" else self.assistant

    @property
    def awaits_results(self) -> bool:
        return self.status in ("passed", "failed") and not self.results and not self.failure_reason

    @property
    def required(self) -> list[_Check]:
        checks = [*self.results.evaluations, *(self.results.latency_evaluations or ())] if self.results else []
        return [check for check in checks if check.required]

    @property
    def broken(self) -> list[_Check]:
        return [check for check in self.required if not check.passed and not check.is_skipped]

    @property
    def contradicts_its_status(self) -> bool:
        if self.status != "passed" or not self.results:
            return False
        return not self.results.passed or bool(self.broken)


def grade(item: Item) -> tuple[Outcome, str | None]:
    if item.status not in ("passed", "failed"):
        return Outcome.UNGRADED, "it was cancelled" if item.status == "canceled" else "it has an unknown status"
    if item.failure_reason:
        return Outcome.UNGRADED, "Vapi could not run it"
    if not item.results:
        return Outcome.UNGRADED, "its results never arrived"
    if not item.required:
        return Outcome.UNGRADED, "it has no required check"
    if all(check.is_skipped for check in item.required):
        return Outcome.UNGRADED, "all its required checks were skipped"
    if item.broken and all(check.error for check in item.broken):
        return Outcome.UNGRADED, "its checks could not be evaluated"
    return Outcome.PASSED if item.status == "passed" else Outcome.FAILED, None


def case_of(item: Item) -> Case:
    outcome, remark = grade(item)
    reason = "\n".join(filter(None, [*map(str, item.broken), item.failure_reason]))
    scenario = item.scenario or _Scenario()
    return Case(
        key=item.simulation_id,
        name=item.name or item.simulation_id,
        outcome=outcome,
        remark=remark,
        latency_ms=item.results.turn_ms if item.results else None,
        details=Details(question=scenario.instructions, answer=item.transcript, reason=reason or None),
        fingerprint=fingerprint(scenario.instructions, scenario.evaluations),
    )


@dataclass
class PinnedAgent:
    """The agent that every run of one check must have tested."""

    agent_id: str
    kind: str
    """`assistant` or `squad`."""
    _first_seen: dict[tuple[str, int], object] = field(default_factory=dict, repr=False)

    def has_moved(self, items: Iterable[Item]) -> bool:
        """A simulation is compared only with itself, since its scenario may override parts of the agent."""
        moved = False
        for item in items:
            snapshot = item.snapshot(self.kind) or {}
            for index, sign in enumerate((version_of(snapshot), snapshot.get("updatedAt"), prompt_of(snapshot))):
                if sign and self._first_seen.setdefault((item.simulation_id, index), sign) != sign:
                    moved = True
        return moved


def version_of(agent: Mapping[str, Any]) -> str | None:
    """Its label, such as `v3`. An organisation that does not use versions has none."""
    version = agent.get("latestVersion")
    return version if isinstance(version, str) and re.fullmatch(ID, version) else None


_NOT_COMPARED = ("serverMessages", "credentials", "secret", "serverUrlSecret", "apiKey", "headers")
"""The gate sets the first itself. Vapi leaves some of the secrets out of its replies, and may mask the others."""
_TOOLS = ("tools", "toolIds")
"""Vapi names handoffs and drops duplicates before it runs an inline agent."""


@dataclass(frozen=True)
class SentAgent:
    """The agent that is sent with a run. `require` checks that Vapi ran it."""

    kind: str
    revision: Revision
    agent: Mapping[str, Any] = field(repr=False)
    """The assistant or squad as it is sent."""
    live: Mapping[str, Any] = field(repr=False)

    def require(self, target: Mapping[str, Any], items: Collection[Item], *, ours: bool) -> None:
        snapshots = self._snapshots(items)
        self._require_no_overrides(items)
        echo = target.get(self.kind)
        if isinstance(echo, dict):
            # Nothing ties an inline run to its agent, so all of another job's target must match.
            self._require_same(echo, self._stated if ours else self._whole(echo), _NOT_COMPARED, exactly=not ours)
            for snapshot in snapshots:
                self._require_same(snapshot, self._stated, _NOT_COMPARED + _TOOLS, exactly=False)
        elif ours or not snapshots:
            cause = "Vapi's reply does not show the agent that was asked for, so the run may have tested another."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        else:
            for snapshot in snapshots:
                wanted = self._whole(writable(snapshot)) if self._stated else {}
                self._require_same(snapshot, wanted, _NOT_COMPARED, exactly=True)

    @property
    def _stated(self) -> Mapping[str, Any]:
        """The settings that come from `agent-file`."""
        return self.agent if self.revision.configuration else {}

    def _whole(self, shown: Mapping[str, Any]) -> dict[str, Any]:
        """The agent, with None for each setting that only `shown` has."""
        return {key: self.agent.get(key) for key in {*self.agent, *shown}}

    def _require_no_overrides(self, items: Collection[Item]) -> None:
        """A scenario may replace neither the model, which holds the prompt, nor a setting that the revision changes."""
        changed = {key for key, value in self._whole(writable(self.live)).items() if value != self.live.get(key)}
        guarded = {"model", *changed} - set(_NOT_COMPARED)
        hidden = {
            item.name or item.simulation_id: overridden
            for item in items
            if item.scenario and (overridden := item.scenario.overridden & guarded)
        }
        if hidden:
            settings = ", ".join(f"`{field_name([key])}`" for key in sorted(set().union(*hidden.values())))
            raise GateError(
                Reason.CHANGE_UNPROVEN,
                *list(hidden)[:MOST_NAMED],
                cause=f"These simulations' scenarios override {settings}, so they did not run this commit's file.",
                remedy="Remove that from their `targetOverrides`, or move them to a suite gated without a file.",
            )

    def _snapshots(self, items: Collection[Item]) -> list[dict[str, Any]]:
        """Vapi does not say whether a snapshot holds its scenario's overrides, so those settings are taken as sent."""
        snapshots = []
        for item in items:
            snapshot = item.snapshot(self.kind)
            if snapshot and item.scenario:
                snapshots.append(snapshot | {key: self.agent.get(key) for key in item.scenario.overridden})
            elif grade(item)[0] is not Outcome.UNGRADED:
                cause = "Vapi does not show which agent and scenario some of the cases ran on."
                raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        return snapshots

    def _require_same(
        self, shown: Mapping[str, Any], wanted: Mapping[str, Any], ignored: Collection[str], *, exactly: bool
    ) -> None:
        """Unless `exactly`, Vapi may have filled in defaults."""
        self._require_prompt(shown)
        counterpart = {key: shown.get(key) for key in wanted}
        has_more = exactly and not contains(wanted, counterpart, ignored)
        if has_more or not contains(shown, wanted, ignored):
            cause = "Vapi shows that the run had another configuration than the one asked for."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)

    def _require_prompt(self, shown: Mapping[str, Any]) -> None:
        wanted, prompt = prompt_of(self.agent), prompt_of(shown)
        # A prompt in `agent-file` is compared with the rest of that file.
        if wanted is None or (self.revision.instructions is None and self.revision):
            return
        if prompt is None:
            raise GateError(Reason.CHANGE_UNPROVEN, cause="Vapi does not show which prompt the run had.")
        if line := first_difference(wanted, prompt):
            cause = f"The prompt that Vapi ran differs from the one asked for, first at line {line}."
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=Reason.CHANGE_UNPROVEN.remedy)


RUNS = "/eval/simulation/run"
_ITEMS_A_PAGE = 1000
_UNFINISHED = ("queued", "running", "evaluating")


class _ItemCounts(CamelModel):
    total: Count
    passed: Count
    failed: Count
    canceled: Count


class _Run(CamelModel):
    id: Id
    status: str
    target: dict[str, Any] = Field(repr=False)
    item_counts: _ItemCounts | None = None
    ended_reason: Shown[str] = None
    started_at: Shown[datetime] = None
    ended_at: Shown[datetime] = None


class _List(ResponseModel):
    @model_validator(mode="before")
    @classmethod
    def _either_shape(cls, body: Any) -> Any:
        # The OpenAPI file declares a bare array; Vapi's own client also gets an envelope.
        return {"results": body} if isinstance(body, list) else body


class _Items(_List):
    entries: list[Item] = Field(alias="results")
    total: Count | None = Field(None, validation_alias=AliasPath("metadata", "totalItems"))


class _PastRun(CamelModel):
    suite_id: Shown[str] = Field(None, validation_alias=AliasPath("simulations", 0, "simulationSuiteId"))
    item_counts: Shown[_ItemCounts] = None


class PastRuns(_List):
    results: list[_PastRun]

    def counts_of(self, suite_id: str) -> list[tuple[int, int]]:
        """The passed and failed items of each run of the suite that was not cancelled."""
        counts = [run.item_counts for run in self.results if run.suite_id == suite_id and run.item_counts]
        return [(each.passed, each.failed) for each in counts if not each.canceled]


class RunHandle(PollingHandle):
    def __init__(
        self,
        api: Api,
        run: Run,
        pin: PinnedAgent,
        keys: Collection[str],
        sent: SentAgent | None,
        *,
        repeats: int,
        ours: bool,
    ) -> None:
        """Without `sent`, the run is of the stored agent."""
        super().__init__(api, run, ours=ours)
        self._id, self._pin, self._keys, self._sent, self._repeats = str(run.id), pin, keys, sent, repeats
        self._target: dict[str, Any] = {}
        self._items: dict[str, Item] = {}
        self._counts: _ItemCounts | None = None
        self._size = run.total

    async def read(self) -> Run:
        run = await self.api.get(f"{RUNS}/{self._id}", _Run, missing=Reason.RUN_NOT_FOUND)
        self._target = run.target
        self._refuse_other_agent(self._is_foreign)
        ended = run.status not in ("queued", "running")
        self._size = max(self._size, run.item_counts.total if run.item_counts else 0)
        if ended or not run.item_counts or run.item_counts != self._counts:
            await self._read_items()
            self._counts = run.item_counts
        items = self._items.values()
        done = [item for item in items if item.status not in _UNFINISHED]
        whole = ended and len(done) >= max(self._size, len(items)) and not any(item.awaits_results for item in done)
        found = _finding(run, done, self._is_foreign or run.id != self._id, whole) if ended else None
        moved = not self._sent and self._pin.has_moved(items)
        return Run(
            total=self._total,
            cases=tuple(map(case_of, done)),
            finished=whole,
            settling=ended,
            id=self._id,
            finding=found or (version_changed() if moved else None),
            version=self.run.version or self._version,
            seconds=seconds_between(run.started_at, run.ended_at),
        )

    async def verify(self) -> str | None:
        if not self._sent:
            return None
        self._sent.require(self._target, self._items.values(), ours=self.ours)
        return self._sent.revision.digest

    async def cancel(self) -> bool:
        return await self.api.try_once("PATCH", f"{RUNS}/{self._id}")

    @property
    def _is_foreign(self) -> bool:
        named = {str(self._target[key]) for key in ("assistantId", "squadId") if self._target.get(key)}
        # An inline target has no id, and is compared with the sent agent later.
        return self._pin.agent_id not in named if named else not self._sent

    @property
    def _total(self) -> int:
        listed = Counter(item.simulation_id for item in self._items.values())
        return max(self._size, sum(max(listed[key], self._repeats) for key in {*self._keys, *listed}))

    @property
    def _version(self) -> str | None:
        versions = (version_of(item.snapshot(self._pin.kind) or {}) for item in self._items.values())
        return next(filter(None, versions), None)

    async def _read_items(self) -> None:
        """Pages overlap, and so skip items. A later poll adds those that this one misses."""

        async def read(number: int) -> _Items:
            path = f"{RUNS}/{self._id}/item"
            return await self.api.get(path, _Items, missing=Reason.RUN_NOT_FOUND, page=number, limit=_ITEMS_A_PAGE)

        seen: set[str] = set()
        async for page in by_number(read, first=1):
            self._size = max(self._size, page.total or 0)
            self._items |= {item.id: item for item in page.entries}
            seen |= {item.id for item in page.entries}
            if len(seen) >= self._size > 0:
                return


def _finding(run: _Run, done: list[Item], foreign: bool, whole: bool) -> Finding | None:
    statuses = [item.status for item in done]
    if "canceled" in statuses or "cancel" in (run.ended_reason or "").lower():
        return finding(Reason.RUN_CANCELLED)
    counts = run.item_counts
    # The counters may trail the items, so only a count that the items cannot reach is a contradiction.
    overcounted = counts and (counts.passed > statuses.count("passed") or counts.failed > statuses.count("failed"))
    return (
        unknown_status([run.status], ["ended"])
        or unknown_status(statuses, ["passed", "failed"])
        or contradiction(
            {
                "it is for another run or agent": foreign,
                "its counts differ from its results": whole and bool(overcounted or (counts and counts.canceled)),
                "an item passed with results that did not": any(item.contradicts_its_status for item in done),
            }
        )
    )
