"""What the gate asks of a platform. An adapter subclasses this, and so inherits the answers for "cannot"."""

from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, Protocol

import httpx

from gate.allowance import Allowance
from gate.deadline import Deadline
from gate.http import Api, Refusal
from gate.reasons import Problem, Reason
from gate.run import Run
from gate.settings.model import Suite, Target


class Platform(Protocol):
    OPTIONAL: ClassVar[frozenset[str]] = frozenset(
        {"run-id", "fail-fast", "instructions-file", "limit", "eval-status", "agent-version", "suite-id"}
    )

    title: ClassVar[str]
    default_url: ClassVar[str] = ""
    supports: ClassVar[frozenset[str]]
    """The OPTIONAL settings that it honours. The others are refused."""
    # Assumed, where the vendor documents no limit.
    starts_per_minute: ClassVar[int] = 60
    reads_per_minute: ClassVar[int] = 600
    unchecked: ClassVar[str] = "the permission to start a run, and the account's credit"
    """What `prepare` cannot find out for free."""

    suite: Suite
    api: Api

    def __init__(self, target: Target, client: httpx.AsyncClient, deadline: Deadline, allowance: Allowance) -> None:
        self.suite = target.suite
        self.api = Api(client, target.base_url, self.headers(target.api_key), deadline, allowance, self.explain)

    @classmethod
    def mistakes(cls, suite: Suite) -> Iterable[tuple[str, str]]:
        """Settings that are wrong for this platform, each with what is wrong."""
        return ()

    def headers(self, key: str) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def explain(self, refusal: Refusal) -> Problem | None:
        return None

    async def prepare(self) -> str:
        """Make the free calls that find the suite and try the key. Returns what a start would do, in words."""

    async def start(self, only: Collection[str] = ()) -> Run:
        """Start a paid run: of the cases with the keys `only`, where the platform can choose, else of all."""

    async def poll(self, run_id: str) -> Run:
        """The run as it stands, with the cases that are done."""
        raise NotImplementedError(f"{self.title} returns finished runs")

    async def cancel(self, run_id: str) -> bool | None:
        """Whether the run was cancelled. None where the platform has no such call."""
        return None

    async def previous(self, run_id: str) -> Run | None:
        """The agent's latest completed run before this one."""
        return None

    async def instructions(self) -> str | None:
        """The agent's live instructions, or None if the platform does not show them."""
        return None

    def _refuse_empty(self, cases: Collection[object], cause: str) -> None:
        """A run named by `run-id` can be judged even if today's suite is empty."""
        if not cases and not self.suite.run_id:
            raise Problem(Reason.EMPTY_SUITE, cause=f"{cause} No run was started.")

    def _refuse_foreign(self, foreign: bool) -> None:
        """Another agent's run is a wrong `run-id`. If we started it, the adapter reports a contradiction instead."""
        if foreign and self.suite.run_id:
            raise Problem(Reason.RUN_NOT_FOUND)
