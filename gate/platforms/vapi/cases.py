"""One item of a run, as a case."""

from typing import Any

from pydantic import AliasPath, ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from gate.model.run import Case, Details, Outcome
from gate.platforms.wire import Shown, Wire


class Camel(Wire):
    model_config = ConfigDict(alias_generator=to_camel)


class _Check(Camel):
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


class _Results(Camel):
    passed: StrictBool
    evaluations: list[_Check]
    latency_evaluations: list[_Check] | None = None


class Item(Camel):
    id: str
    simulation_id: str
    status: str
    results: _Results | None = None
    failure_reason: str | None = None
    name: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "simulation", "name"))
    transcript: Shown[str] = Field(None, validation_alias=AliasPath("metadata", "call", "transcript"))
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
    def passed_in_name_only(self) -> bool:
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
    return Case(
        key=item.simulation_id,
        name=item.name or item.simulation_id,
        outcome=outcome,
        remark=remark,
        details=Details(answer=item.transcript, reason=reason or None),
    )
