"""Vapi: a run of a simulation suite, in text mode."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import setting
from gate.model.target import Capabilities, Options, Revision, Target
from gate.platforms.hosted.base import PAST_RUNS, HostedPlatform
from gate.platforms.hosted.http import ErrorReply, Id, ResponseModel, Shown
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import (
    REAL_TOOLS,
    agent_file_errors,
    field_name,
    hiding_reply,
    refused_fields_error,
    reporting_unsendable,
)
from gate.platforms.hosted.vapi.agent import check_agent_file, inline_agent, notes_on
from gate.platforms.hosted.vapi.runs import RUNS, CamelModel, PastRuns, PinnedAgent, RunHandle, SentAgent, version_of

# Assumed: "target.assistant.model.property foo should not exist", and "target.assistant.name must be a string".
_REFUSED_FIELD = re.compile(r"target\.((?:assistant|squad)\.[\w.]+?)(?:\.property (\w+) should not exist| )")


class _Assignment(CamelModel):
    target_type: str
    target_id: str


class _Suite(CamelModel):
    simulation_ids: list[str]
    target_assignments: list[_Assignment] | None = None


class _Stored(ResponseModel):
    """An assistant or a squad, with every field that it has."""

    model_config = ConfigDict(extra="allow")

    id: str


class _Started(CamelModel):
    id: Id
    simulation_run_item_ids: list[str]
    url: Shown[Annotated[str, Field(pattern=r"^https://[A-Za-z0-9._~/?=&%:-]{1,500}$")]] = None


@dataclass(frozen=True)
class _Options(Options):
    suite_id: str | None = setting(values.identifier, "the simulation suite, which is required.")

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.suite_id,) if self.suite_id else ()


class Adapter(HostedPlatform[_Options]):
    title = "Vapi"
    default_url = "https://api.vapi.ai"
    options_type = _Options
    refuses = frozenset({"max-token-increase"})
    capabilities = Capabilities(chooses_cases=True, most_repeats=10)
    unchecked = "the agent, the permission to start a run, and the account's credit"

    _pin: PinnedAgent
    _simulations: Collection[str]
    _live: dict[str, Any] | None = None
    """Read once, so that every inline run builds on the same version."""
    _sent: SentAgent | None = None
    """What is sent for the target's own revision."""

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        if not cls.options_of(target).suite_id:
            yield "suite-id", "Vapi needs the id of a simulation suite."
        yield from agent_file_errors(target.revision, check_agent_file)

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return True

    def explain(self, reply: ErrorReply) -> GateError | None:
        messages = reply.field("message")
        if reply.status != 400 or not isinstance(messages, list):
            return None
        matches = filter(None, (_REFUSED_FIELD.match(str(message)) for message in messages))
        fields = [field_name(filter(None, [*match[1].split("."), match[2]])) for match in matches]
        return refused_fields_error(fields) if fields else None

    async def find_suite(self) -> str:
        path = f"/eval/simulation/suite/{self.options.suite_id}"
        suite = await self.api.get(path, _Suite, missing=Reason.SUITE_NOT_FOUND)
        assigned = {(each.target_type, each.target_id) for each in suite.target_assignments or ()}
        kind = "squad" if ("squad", self.target.agent_id) in assigned else "assistant"
        self._pin, self._simulations = PinnedAgent(self.target.agent_id, kind), set(suite.simulation_ids)
        self._refuse_empty(self._simulations, "The suite has no simulations.")
        self._sent = await self._agent_to_send(self.target.revision, of_base=False)
        agent = f"a copy of the {kind} with this commit's change" if self._sent else f"the {kind}"
        return f"one run of {len(self._simulations)} simulations against {agent}, in text mode. {REAL_TOOLS}"

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        sent = await self._agent_to_send(revision, of_base=request.of_base)
        with hiding_reply(sends_configuration=sent is not None):
            started = await self.api.start(RUNS, _Started, self._body(request, sent))
        live = await self._read_live() if sent else {}
        run = Run(
            total=len(started.simulation_run_item_ids),
            id=started.id,
            url=started.url,
            version=version_of(live),
            notes=() if request.of_base else notes_on(live, revision),
        )
        keys = request.keys or self._simulations
        return RunHandle(self.api, run, self._pin, keys, sent, repeats=request.repeats, ours=True)

    def attach(self, run_id: str) -> PollingHandle:
        return RunHandle(self.api, Run(id=run_id), self._pin, self._simulations, self._sent, repeats=1, ours=False)

    async def past_counts(self) -> list[tuple[int, int]]:
        await self.find_suite()
        query = {"status": "ended", "targetType": self._pin.kind, "targetId": self._pin.agent_id}
        listed = await self.api.get(RUNS, PastRuns, missing=Reason.SUITE_NOT_FOUND, limit=PAST_RUNS, **query)
        return listed.counts_of(str(self.options.suite_id))

    async def _agent_to_send(self, revision: Revision, *, of_base: bool) -> SentAgent | None:
        """An inline agent behaves a little unlike a stored one, so a base runs inline even if it is the live agent."""
        if not revision and not of_base:
            return None
        live, kind = await self._read_live(), self._pin.kind
        with reporting_unsendable(of_base=of_base):
            return SentAgent(kind, revision, inline_agent(kind, live, revision), live)

    async def _read_live(self) -> dict[str, Any]:
        if self._live is None:
            stored = await self.api.get(f"/{self._pin.kind}/{self._pin.agent_id}", _Stored)
            self._live = stored.model_extra or {}
        return self._live

    def _body(self, request: RunRequest, sent: SentAgent | None) -> dict[str, Any]:
        kind = self._pin.kind
        chosen = [{"type": "simulation", "simulationId": key} for key in dict.fromkeys(request.keys)]
        body: dict[str, Any] = {
            "simulations": chosen or [{"type": "simulationSuite", "simulationSuiteId": self.options.suite_id}],
            "target": {"type": kind, kind: sent.agent} if sent else {"type": kind, f"{kind}Id": self._pin.agent_id},
            # The default transport is undocumented, and voice costs about double.
            "transport": {"provider": "vapi.webchat"},
        }
        if request.repeats > 1:
            body["iterations"] = request.repeats
        return body
