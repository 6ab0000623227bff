"""Finds a suite and its agent, and starts runs of it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import setting
from gate.model.target import Options, Revision, Target
from gate.platforms.configuration import (
    REAL_TOOLS,
    Unsendable,
    field_name,
    refused_fields,
    refusing_unsendable,
    without_echo,
)
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.vapi import inline
from gate.platforms.vapi.cases import Camel
from gate.platforms.vapi.handle import RUNS, RunHandle
from gate.platforms.vapi.pin import Pin, version_of
from gate.platforms.vapi.proof import Claim
from gate.platforms.wire import Id, Shown, Wire

# Assumed: "target.assistant.model.property foo should not exist", and "target.assistant.name must be a string".
_REFUSED_FIELD = re.compile(r"target\.((?:assistant|squad)\.[\w.]+?)(?:\.property (\w+) should not exist| )")


class _Assignment(Camel):
    target_type: str
    target_id: str


class _Suite(Camel):
    simulation_ids: list[str]
    target_assignments: list[_Assignment] | None = None


class _Stored(Wire):
    """An assistant or a squad, with every field that it has."""

    model_config = ConfigDict(extra="allow")

    id: str


class _Started(Camel):
    id: Id
    simulation_run_item_ids: list[str]
    url: Shown[Annotated[str, Field(pattern=r"^https://[A-Za-z0-9._~/?=&%:-]{1,500}$")]] = None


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
    refuses = frozenset()
    chooses_cases = True
    most_repeats = 10
    unchecked = "the agent, the permission to start a run, and the account's credit"

    _pin: Pin
    _simulations: Collection[str]
    _live: dict[str, Any] | None = None
    """Read once, so that every inline run builds on the same version."""
    _claim: Claim | None = None
    """That of the target's own revision."""

    @classmethod
    def mistakes(cls, target: Target) -> Iterator[tuple[str, str]]:
        if not cls.options_of(target).suite_id:
            yield "suite-id", "Vapi needs the id of a simulation suite."
        try:
            if target.revision.configuration:
                inline.check(target.revision.configuration)
        except Unsendable as error:
            yield error.setting, error.mistake

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return True

    def explain(self, reply: ErrorReply) -> GateError | None:
        messages = reply.body.get("message") if isinstance(reply.body, dict) else None
        if reply.status != 400 or not isinstance(messages, list):
            return None
        matches = filter(None, (_REFUSED_FIELD.match(str(message)) for message in messages))
        fields = [field_name(filter(None, [*match[1].split("."), match[2]])) for match in matches]
        return refused_fields(fields) if fields else None

    async def prepare(self) -> str:
        path = f"/eval/simulation/suite/{self.options.suite_id}"
        suite = await self.api.get(path, _Suite, missing=Reason.SUITE_NOT_FOUND)
        assigned = {(each.target_type, each.target_id) for each in suite.target_assignments or ()}
        kind = "squad" if ("squad", self.target.agent_id) in assigned else "assistant"
        self._pin, self._simulations = Pin(self.target.agent_id, kind), set(suite.simulation_ids)
        self._refuse_empty(self._simulations, "The suite has no simulations.")
        self._claim = await self._claim_for(self.target.revision, of_base=False)
        agent = f"a copy of the {kind} with this commit's change" if self._claim else f"the {kind}"
        return f"one run of {len(self._simulations)} simulations against {agent}, in text mode. {REAL_TOOLS}"

    async def start(self, order: RunRequest, revision: Revision) -> Handle:
        claim = await self._claim_for(revision, of_base=order.of_base)
        with without_echo(sends_configuration=claim is not None):
            started = await self.api.start(RUNS, _Started, self._body(order, claim))
        live = await self._read_live() if claim else {}
        run = Run(
            total=len(started.simulation_run_item_ids),
            id=started.id,
            url=started.url,
            version=version_of(live),
            notes=inline.notes(live, revision),
        )
        keys = order.keys or self._simulations
        return RunHandle(self.api, run, self._pin, keys, claim, repeats=order.repeats, ours=True)

    def attach(self, run_id: str) -> Handle:
        return RunHandle(self.api, Run(id=run_id), self._pin, self._simulations, self._claim, repeats=1, ours=False)

    async def _claim_for(self, revision: Revision, *, of_base: bool) -> Claim | None:
        """An inline agent behaves a little unlike a stored one, so a base runs inline even if it is the live agent."""
        if not revision and not of_base:
            return None
        live, kind = await self._read_live(), self._pin.kind
        with refusing_unsendable(of_base=of_base):
            return Claim(kind, revision, inline.inline(kind, live, revision))

    async def _read_live(self) -> dict[str, Any]:
        if self._live is None:
            stored = await self.api.get(f"/{self._pin.kind}/{self._pin.agent_id}", _Stored)
            self._live = stored.model_extra or {}
        return self._live

    def _body(self, order: RunRequest, claim: Claim | None) -> dict[str, Any]:
        kind = self._pin.kind
        chosen = [{"type": "simulation", "simulationId": key} for key in dict.fromkeys(order.keys)]
        body: dict[str, Any] = {
            "simulations": chosen or [{"type": "simulationSuite", "simulationSuiteId": self.options.suite_id}],
            "target": {"type": kind, kind: claim.agent} if claim else {"type": kind, f"{kind}Id": self._pin.agent_id},
            # The default transport is undocumented, and voice costs about double.
            "transport": {"provider": "vapi.webchat"},
        }
        if order.repeats > 1:
            body["iterations"] = order.repeats
        return body
