"""What all hosted platforms share. The defaults are those of a platform that can only run its whole suite."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import ClassVar, Generic, TypeVar, cast

import httpx

from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.target import Capabilities, Options, Revision, Target
from gate.platforms.hosted.http import Api, ErrorReply, RateLimiter
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.interface import Plan
from gate.platforms.local.workspace import Workspace

OptionsT = TypeVar("OptionsT", bound=Options)


PAST_RUNS = 25
"""How many of the latest runs are read for `past_pass_rates`."""
_MOST_RATES = 10


class HostedPlatform(ABC, Generic[OptionsT]):
    """Implements `Platform`. A vendor's adapter subclasses it."""

    title: ClassVar[str]
    options_type: ClassVar[type[Options]] = Options
    refuses: ClassVar[frozenset[str]] = frozenset({"agent-file"})
    capabilities = Capabilities()

    default_url: ClassVar[str] = ""
    keeps_path: ClassVar[bool] = False
    """Whether a path in `base-url` is the API's own prefix, so that a last `/v1` must stay."""
    needs_key: ClassVar[bool] = True
    # Assumed, where the vendor documents no limit.
    starts_per_minute: ClassVar[int] = 60
    reads_per_minute: ClassVar[int] = 600
    unchecked: ClassVar[str] = "the permission to start a run, and the account's credit"
    """What `prepare` cannot find out for free."""

    def __init__(self, target: Target, client: httpx.AsyncClient, workspace: Workspace, limiter: RateLimiter) -> None:
        self.target = target
        self.options = self.options_of(target)
        self.api = Api(client, target.base_url, self.headers(target.api_key), workspace.deadline, limiter, self.explain)

    @classmethod
    def options_of(cls, target: Target) -> OptionsT:
        return cast(OptionsT, target.options)

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        return ()

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return False

    def headers(self, key: str) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def explain(self, reply: ErrorReply) -> GateError | None:
        """The error for a reply whose status alone would mislead."""
        return None

    async def prepare(self) -> Plan:
        action = await self.find_suite()
        return Plan(action, f"at {self.target.base_url}", self.api.requests > 0, self.unchecked)

    @abstractmethod
    async def find_suite(self) -> str:
        """Makes the free calls that find the suite and try the key. Returns what a start would run, in words."""

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        return ()

    async def past_pass_rates(self) -> list[Fraction]:
        """The percentage of graded cases that passed in the live agent's last whole runs, newest first. It is free."""
        counts = await self.past_counts()
        return [Fraction(100 * passed, passed + failed) for passed, failed in counts if passed + failed][:_MOST_RATES]

    async def past_counts(self) -> list[tuple[int, int]]:
        """The passed and failed cases of each such run. `prepare` has not been called."""
        return []

    @abstractmethod
    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle: ...

    def attach(self, run_id: str) -> PollingHandle:
        raise NotImplementedError(f"{self.title} keeps no runs")

    async def previous(self, run_id: str) -> Run | None:
        return None

    async def aclose(self) -> None:
        return None

    def _refuse_empty(self, cases: Collection[object], cause: str) -> None:
        """A run named by `run-id` can be judged even if today's suite is empty."""
        if not cases and not self.target.run_id:
            raise GateError(Reason.EMPTY_SUITE, cause=f"{cause} No run was started.")
