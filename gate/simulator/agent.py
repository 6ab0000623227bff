"""A scripted agent and its runs: what every simulated platform has in common."""

import heapq
import math
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from gate.simulator.server import Reply, Request


@dataclass(frozen=True)
class Exchange:
    """One case, and how it will turn out."""

    name: str
    result: str = "pass"
    """`pass`, `fail`, `partial` (a fail where the platform has no such grade), `outage`, or `lost` for no result."""
    question: str = "Can you help me?"
    expected: str = "An offer to help."
    answer: str = "Of course. What do you need?"
    reason: str = "Graded against the expected answer."
    seconds: float = 0
    scorer: str = "llm_judge"
    sources: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    omits: tuple[str, ...] = ()
    status: str = "approved"

    @property
    def id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(self.name)))


@dataclass
class Agent:
    cases: Sequence[Exchange]
    later: list[Sequence[Exchange]] = field(default_factory=list)
    """The suite as it turns out in the second run, the third and so on. The last one holds from then on."""
    workers: int = 1
    queue_seconds: float = 0
    instructions: str | None = "You are a helpful support agent."

    name: str = "Support"
    behaviour: Callable[[str | None], Sequence[Exchange]] | None = None
    """How the suite turns out under given instructions. It takes the place of `later`."""

    def next_run(self, instructions: str | None) -> Sequence[Exchange]:
        if self.behaviour:
            return self.behaviour(instructions)
        cases = self.cases
        self.cases = self.later.pop(0) if self.later else cases
        return cases


class SimulatedRun:
    def __init__(self, agent_id: str, agent: Agent, cases: Sequence[Exchange], began: float) -> None:
        self.id, self.agent_id, self.cases, self.began = str(uuid.uuid4()), agent_id, cases, began
        self.instructions = agent.instructions
        free = [began + agent.queue_seconds] * agent.workers
        self.ends: list[tuple[float, int]] = []
        """When each case ends, with its index, soonest first."""
        for index, case in enumerate(cases):
            self.ends.append((free[0] + case.seconds, index))
            heapq.heapreplace(free, self.ends[-1][0])
        self.ends.sort()
        self.end = self.ends[-1][0] if cases else began

    def done(self, now: float) -> list[tuple[int, Exchange]]:
        return [(index, self.cases[index]) for end, index in self.ends if end <= now]


@dataclass
class Simulator:
    agents: dict[str, Agent]
    key: str = "simulated-key-4f9d2c7a81b3e650"
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep
    runs: list[SimulatedRun] = field(default_factory=list)
    """Every run that would have been billed."""
    writes: list[str] = field(default_factory=list)
    """The id of the agent in every request that changed one."""
    _windows: dict[str, tuple[float, int]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def authorised(self, request: Request) -> bool:
        return request.headers.get("Authorization") == f"Bearer {self.key}"

    def begin(
        self,
        agent_id: str,
        choose: Callable[[Sequence[Exchange]], Sequence[Exchange]] = list,
        *,
        instructions: str | None = None,
        repeats: int = 1,
    ) -> SimulatedRun:
        """`instructions` are those sent with the run, if any."""
        agent = self.agents[agent_id]
        tested = agent.instructions if instructions is None else instructions
        with self._lock:
            cases = [case for _ in range(repeats) for case in choose(agent.next_run(tested))]
            run = SimulatedRun(agent_id, agent, cases, self.now())
            run.instructions = tested
            self.runs.append(run)
        return run

    def find(self, run_id: str) -> SimulatedRun | None:
        return next((run for run in self.runs if run.id == run_id.lower()), None)

    def throttle(self, bucket: str, per_minute: int) -> tuple[int, int]:
        """Count a request in a window that opens with its first one. Returns those left and the seconds to wait."""
        with self._lock:
            opened, used = self._windows.get(bucket, (-math.inf, 0))
            if self.now() >= opened + 60:
                opened, used = self.now(), 0
            self._windows[bucket] = opened, used + 1
        return max(0, per_minute - used - 1), math.ceil(opened + 60 - self.now()) if used >= per_minute else 0


def error(status: int, message: str) -> Reply:
    return Reply(status, {"message": message})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()
