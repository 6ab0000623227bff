"""What the gate asks of a platform."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from gate.model.run import Run, RunRequest
from gate.model.target import Capabilities, Options, Revision, Target


@dataclass(frozen=True)
class Plan:
    """What `prepare` found out, in the words that `eval-gate check` prints."""

    action: str
    """What a start would run."""
    location: str
    """Where the platform is, such as "at https://chat.example.com"."""
    contacted: bool
    unchecked: str
    """What cannot be found out for free."""


class Handle(Protocol):
    """One open run. Leaving its `async with` block cancels an unfinished run of ours, where the platform can."""

    run: Run
    """Its last known state."""
    cancelled: bool | None
    """Whether the platform agreed to cancel. None if it was not asked."""

    @property
    def unfinished(self) -> bool:
        """Whether the run may still be going on."""

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    async def read(self) -> Run:
        """The run as it stands, with the cases that are done."""

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        """The finished run, or its last known state with a finding. The wait ends early once `decided` says so."""

    def wake(self) -> None:
        """Makes `wait` ask `decided` at once."""


class Platform(Protocol):
    """One suite on one platform. The settings are checked against the class, before there is an instance."""

    title: ClassVar[str]
    options_type: ClassVar[type[Options]]
    """The settings that only this platform has."""
    refuses: ClassVar[frozenset[str]]
    """The common settings that it cannot honour."""

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        """The settings that are wrong for this platform, each with its cause and remedy."""

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        """Whether the gate can choose which revision runs. If not, it can at most verify the one that is deployed."""

    @property
    def capabilities(self) -> Capabilities:
        """Final only after `prepare`."""

    async def prepare(self) -> Plan:
        """Does all that is free, so that wrong settings show before a run is paid for."""

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        """Called once after `prepare`, where the revision is sent. It is free, and returns notes for the report.

        `base` is empty if the file is new, and None if it is unknown. Raises a GateError if the platform cannot test
        the difference between the base and the target's revision.
        """

    async def start(self, request: RunRequest, revision: Revision) -> Handle:
        """Starts a paid run. Several may be open at once.

        `revision` is the target's own, or the base's if the request is for that. An empty base is the live agent.
        """

    def attach(self, run_id: str) -> Handle:
        """A handle on a run that someone else started."""

    async def previous(self, run_id: str) -> Run | None:
        """The agent's latest completed run before this one, where the platform keeps it."""

    async def aclose(self) -> None:
        """Stops and removes all that it started on this machine."""
