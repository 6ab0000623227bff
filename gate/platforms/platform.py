"""What the gate asks of a platform. An adapter subclasses this, and so inherits the answers for "cannot"."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, Generic, TypeVar, cast

import httpx

from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.target import Options, Revision, Target
from gate.platforms.allowance import Allowance
from gate.platforms.api import Api
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.runtime.deadline import Deadline

OptionsT = TypeVar("OptionsT", bound=Options)


class Platform(ABC, Generic[OptionsT]):
    title: ClassVar[str]
    default_url: ClassVar[str] = ""
    keeps_path: ClassVar[bool] = False
    """Whether a path in `base-url` is the API's own prefix, so that a last `/v1` must stay."""
    options_type: ClassVar[type[Options]] = Options
    refuses: ClassVar[frozenset[str]] = frozenset({"agent-file"})
    """The common settings that it cannot honour."""
    needs_key: ClassVar[bool] = True
    chooses_cases: bool = False
    """Whether a run can hold only the cases of an order. `prepare` may find that it cannot."""
    most_repeats: ClassVar[int] = 1
    """The most repeats that one order may ask for."""
    built_from_commit: ClassVar[bool] = False
    """Whether the server is as a rule built from the commit under test, so that an old job meets an old agent."""
    takes_turns: ClassVar[bool] = False
    """Whether runs of different revisions must not overlap."""
    # Assumed, where the vendor documents no limit.
    starts_per_minute: ClassVar[int] = 60
    reads_per_minute: ClassVar[int] = 600
    unchecked: ClassVar[str] = "the permission to start a run, and the account's credit"
    """What `prepare` cannot find out for free."""

    def __init__(self, target: Target, client: httpx.AsyncClient, deadline: Deadline, allowance: Allowance) -> None:
        self.target = target
        self.options = self.options_of(target)
        self.api = Api(client, target.base_url, self.headers(target.api_key), deadline, allowance, self.explain)

    @classmethod
    def options_of(cls, target: Target) -> OptionsT:
        return cast(OptionsT, target.options)

    @classmethod
    def mistakes(cls, target: Target) -> Iterable[tuple[str, str]]:
        """Settings that are wrong for this platform, each with what is wrong."""
        return ()

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        """Whether the gate can choose which revision runs. If not, it can at most verify the one that is deployed."""
        return False

    def headers(self, key: str) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def explain(self, reply: ErrorReply) -> GateError | None:
        return None

    @abstractmethod
    async def prepare(self) -> str:
        """Make the free calls that find the suite and try the key. Returns what a start would do, in words."""

    @abstractmethod
    async def start(self, order: RunRequest, revision: Revision) -> Handle:
        """Start a paid run. Several may be open at once.

        `revision` is the target's own, or the base's if the order is for that. An empty base is the live agent.
        """

    def attach(self, run_id: str) -> Handle:
        """A handle on a run that someone else started."""
        raise NotImplementedError(f"{self.title} keeps no runs")

    async def previous(self, run_id: str) -> Run | None:
        """The agent's latest completed run before this one."""
        return None

    def _refuse_empty(self, cases: Collection[object], cause: str) -> None:
        """A run named by `run-id` can be judged even if today's suite is empty."""
        if not cases and not self.target.run_id:
            raise GateError(Reason.EMPTY_SUITE, cause=f"{cause} No run was started.")
