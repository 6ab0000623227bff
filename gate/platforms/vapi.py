"""Vapi: a run of a simulation suite, in text mode."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import AliasPath, ConfigDict, Field, StrictBool, model_validator
from pydantic.alias_generators import to_camel

from gate.model import values
from gate.model.case import Case, Details, Outcome
from gate.model.finding import Finding, finding
from gate.model.options import Options
from gate.model.order import Order
from gate.model.reason import Reason
from gate.model.revision import Revision
from gate.model.run import Run
from gate.model.setting import setting
from gate.model.target import Target
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.wire import MAX_PAGES, Count, Id, Shown, Wire, contradiction, seconds_between, unknown_status

_RUNS = "/eval/simulation/run"
_ITEMS_A_PAGE = 1000
_UNFINISHED = ("queued", "running", "evaluating")


class _Camel(Wire):
    model_config = ConfigDict(alias_generator=to_camel)


class _Assignment(_Camel):
    target_type: str
    target_id: str


class _Suite(_Camel):
    simulation_ids: list[str]
    target_assignments: list[_Assignment] | None = None


class _Started(_Camel):
    id: Id
    simulation_run_item_ids: list[str]
    url: Shown[Annotated[str, Field(pattern=r"^https://[A-Za-z0-9._~/?=&%:-]{1,500}$")]] = None


class _ItemCounts(_Camel):
    total: Count
    passed: Count
    failed: Count
    canceled: Count


class _Run(_Camel):
    id: Id
    status: str
    target: dict[str, Any]
    item_counts: _ItemCounts | None = None
    ended_reason: Shown[str] = None
    started_at: Shown[datetime] = None
    ended_at: Shown[datetime] = None


class _Check(_Camel):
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


class _Results(_Camel):
    passed: StrictBool
    evaluations: list[_Check]
    latency_evaluations: list[_Check] | None = None


class _Item(_Camel):
    id: str
    simulation_id: str
    status: str
    results: _Results | None = None
    failure_reason: Shown[str] = None
    name: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "simulation", "name"))
    transcript: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "call", "transcript"))

    @property
    def awaits_results(self) -> bool:
        return self.status in ("passed", "failed") and not self.results


class _Items(_Camel):
    results: list[_Item]
    total: Count | None = Field(None, validation_alias=AliasPath("metadata", "totalItems"))

    @model_validator(mode="before")
    @classmethod
    def _either_shape(cls, body: Any) -> Any:
        # The OpenAPI file declares a bare array; Vapi's own client also gets an envelope.
        return {"results": body} if isinstance(body, list) else body


@dataclass(frozen=True)
class _Options(Options):
    suite_id: str | None = setting(values.identifier, "the simulation suite, which is required.")

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.suite_id,) if self.suite_id else ()


class Adapter(Platform[_Options]):
    title = "Vapi"
    default_url = "https://api.vapi.ai"
    options_type = _Options
    refuses = frozenset({"instructions-file", "agent-file"})
    chooses_cases = True
    unchecked = "the agent, the permission to start a run, and the account's credit"

    _target: dict[str, str]
    _expected: Collection[str]

    @classmethod
    def mistakes(cls, target: Target) -> Iterator[tuple[str, str]]:
        if not cls.options_of(target).suite_id:
            yield "suite-id", "Vapi needs the id of a simulation suite."

    async def prepare(self) -> str:
        path = f"/eval/simulation/suite/{self.options.suite_id}"
        suite = await self.api.get(path, _Suite, missing=Reason.SUITE_NOT_FOUND)
        assigned = {(each.target_type, each.target_id) for each in suite.target_assignments or ()}
        kind = "squad" if ("squad", self.target.agent_id) in assigned else "assistant"
        self._target = {"type": kind, f"{kind}Id": self.target.agent_id}
        self._expected = set(suite.simulation_ids)
        self._refuse_empty(self._expected, "The suite has no simulations.")
        return f"one run of {len(self._expected)} simulations against the {kind}, in text mode"

    async def start(self, order: Order, revision: Revision) -> Handle:
        chosen: list[object] = [{"type": "simulation", "simulationId": key} for key in dict.fromkeys(order.keys)]
        body = {
            "simulations": chosen or [{"type": "simulationSuite", "simulationSuiteId": self.options.suite_id}],
            "target": self._target,
            # The default transport is undocumented, and voice costs about double.
            "transport": {"provider": "vapi.webchat"},
        }
        started = await self.api.start(_RUNS, _Started, body)
        run = Run(total=len(started.simulation_run_item_ids), id=started.id, url=started.url)
        return _Handle(self, run, order.keys or self._expected, ours=True)

    def attach(self, run_id: str) -> Handle:
        return _Handle(self, Run(id=run_id), self._expected, ours=False)


class _Handle(Handle):
    def __init__(self, adapter: Adapter, run: Run, expected: Collection[str], *, ours: bool) -> None:
        super().__init__(adapter.api, run, ours=ours)
        self._id, self._agent_id, self._expected = str(run.id), adapter.target.agent_id, expected
        self._items: dict[str, _Item] = {}
        self._counts: _ItemCounts | None = None
        self._size = run.total

    async def read(self) -> Run:
        run_id = self._id
        run = await self.api.get(f"{_RUNS}/{run_id}", _Run, missing=Reason.RUN_NOT_FOUND)
        foreign = self._agent_id not in (run.target.get("assistantId"), run.target.get("squadId"))
        self._refuse_foreign(foreign)
        ended = run.status not in ("queued", "running")
        self._size = max(self._size, run.item_counts.total if run.item_counts else 0)
        if ended or not run.item_counts or run.item_counts != self._counts:
            await self._read_items(run_id)
            self._counts = run.item_counts
        items = self._items.values()
        done = [item for item in items if item.status not in _UNFINISHED]
        whole = ended and len(done) >= max(self._size, len(items)) and not any(item.awaits_results for item in done)
        unlisted = set(self._expected) - {item.simulation_id for item in items}
        return Run(
            total=max(self._size, len(items) + len(unlisted)),
            cases=tuple(map(_case, done)),
            finished=whole,
            settling=ended,
            id=run_id,
            finding=_finding(run, done, foreign or run.id != run_id, whole) if ended else None,
            seconds=seconds_between(run.started_at, run.ended_at),
        )

    async def cancel(self) -> bool:
        return await self.api.cancel("PATCH", f"{_RUNS}/{self._id}")

    async def _read_items(self, run_id: str) -> None:
        """Pages overlap and so skip items. What one reading misses, a later one adds."""
        seen: set[str] = set()
        for number in range(1, MAX_PAGES):
            path = f"{_RUNS}/{run_id}/item"
            page = await self.api.get(path, _Items, missing=Reason.RUN_NOT_FOUND, page=number, limit=_ITEMS_A_PAGE)
            self._size = max(self._size, page.total or 0)
            self._items |= {item.id: item for item in page.results}
            known = len(seen)
            seen |= {item.id for item in page.results}
            if len(seen) == known or len(seen) >= self._size > 0:
                return


def _finding(run: _Run, done: list[_Item], foreign: bool, whole: bool) -> Finding | None:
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
                "an item passed with results that did not": any(map(_passed_in_name_only, done)),
            }
        )
    )


def _required(item: _Item) -> list[_Check]:
    checks = [*item.results.evaluations, *(item.results.latency_evaluations or ())] if item.results else []
    return [check for check in checks if check.required]


def _broken(item: _Item) -> list[_Check]:
    return [check for check in _required(item) if not check.passed and not check.is_skipped]


def _passed_in_name_only(item: _Item) -> bool:
    return item.status == "passed" and item.results is not None and (not item.results.passed or bool(_broken(item)))


def _grade(item: _Item) -> tuple[Outcome, str | None]:
    required, broken = _required(item), _broken(item)
    if item.status not in ("passed", "failed"):
        return Outcome.UNGRADED, "it was cancelled" if item.status == "canceled" else "it has an unknown status"
    if not item.results:
        return Outcome.UNGRADED, "its results never arrived"
    if required and all(check.is_skipped for check in required):
        return Outcome.UNGRADED, "all its required checks were skipped"
    if broken and all(check.error for check in broken):
        return Outcome.UNGRADED, "its checks could not be evaluated"
    return Outcome.PASSED if item.status == "passed" else Outcome.FAILED, None


def _case(item: _Item) -> Case:
    outcome, remark = _grade(item)
    reason = "\n".join(filter(None, [*map(str, _broken(item)), item.failure_reason]))
    return Case(
        key=item.simulation_id,
        name=item.name or item.simulation_id,
        outcome=outcome,
        remark=remark,
        details=Details(answer=item.transcript, reason=reason or None),
    )
