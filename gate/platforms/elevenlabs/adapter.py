"""Finds an agent's tests, and starts invocations of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import setting
from gate.model.target import Options, Revision, Target
from gate.model.text import plural
from gate.platforms.configuration import REAL_TOOLS, Unsendable, refusing_unsendable, without_echo
from gate.platforms.elevenlabs import errors, override
from gate.platforms.elevenlabs.agent import Agent, Attachments, Pin, Test, attached_tests, find_branch
from gate.platforms.elevenlabs.handle import InvocationHandle
from gate.platforms.error_reply import ErrorReply
from gate.platforms.handle import Handle
from gate.platforms.platform import Platform
from gate.platforms.wire import Id, Wire


class _Started(Wire):
    id: Id


@dataclass(frozen=True)
class _Options(Options):
    agent_version: str | None = setting(values.short_text, "the branch to test, by name or id.")

    @property
    def version(self) -> str | None:
        return self.agent_version


class Adapter(Platform[_Options]):
    title = "ElevenLabs"
    default_url = "https://api.elevenlabs.io"
    options_type = _Options
    refuses = frozenset()
    chooses_cases = True
    most_repeats = 50

    _pin: Pin
    _live: Agent
    _tests: dict[str, Test]

    @classmethod
    def mistakes(cls, target: Target) -> Iterator[tuple[str, str]]:
        try:
            if target.revision.configuration:
                override.check(target.revision.configuration)
        except Unsendable as error:
            yield error.setting, error.mistake

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return True

    def headers(self, key: str) -> Mapping[str, str]:
        return {"xi-api-key": key}

    def explain(self, reply: ErrorReply) -> GateError | None:
        return errors.explain(reply)

    async def prepare(self) -> str:
        self._pin = pin = Pin(self.target.agent_id)
        if self.options.agent_version:
            pin.branch_id = await find_branch(self.api, pin.path, self.options.agent_version)
        self._live = await self.api.get(pin.path, Agent, branch_id=pin.branch_id)
        if pin.branch_id and self._live.branch_id not in (None, pin.branch_id):
            raise GateError(
                Reason.VERSION_NOT_FOUND, cause="ElevenLabs answered for another branch than the one named."
            )
        pin.version_id = self._live.version_id
        self._tests = await attached_tests(self.api, self._live)
        self._refuse_empty(self._tests, "The agent has no tests attached.")
        change = ", with this commit's change as an override" if self.target.revision else ""
        return f"one invocation of the agent's {len(self._tests)} attached tests{change}. {REAL_TOOLS}"

    async def start(self, order: RunRequest, revision: Revision) -> Handle:
        # A new invocation each time: resubmitting could show old verdicts, and falls back to the main branch.
        wanted = set(order.keys or self._tests)
        tests = {key: test for key, test in self._tests.items() if key in wanted}
        body: dict[str, Any] = {"tests": [test.model_dump(exclude_none=True) for test in tests.values()]}
        if self._pin.branch_id:
            body["branch_id"] = self._pin.branch_id
        if order.repeats > 1:
            body["repeat_count"] = order.repeats
        if revision:
            with refusing_unsendable(of_base=order.of_base):
                body["agent_config_override"] = override.override(self._live, revision)
        with without_echo(sends_configuration=bool(revision)):
            started = await self.api.start(f"{self._pin.path}/run-tests", _Started, body)
        run = Run(total=len(wanted) * order.repeats, id=started.id, notes=self._notes(revision))
        return InvocationHandle(self.api, run, self._pin, tests, revision, repeats=order.repeats, ours=True)

    def attach(self, run_id: str) -> Handle:
        revision = self.target.revision
        return InvocationHandle(self.api, Run(id=run_id), self._pin, self._tests, revision, repeats=1, ours=False)

    def _notes(self, revision: Revision) -> tuple[str, ...]:
        """The live agent chooses the tests, so that a change cannot pass by detaching those that it fails."""
        try:
            in_file = Attachments.model_validate(revision.configuration or {}).tests or ()
        except ValidationError:
            return ()
        known = {*self._tests, *(test.key for test in self._live.tests or ())}
        left_out = {test.key for test in in_file} - known
        if not left_out:
            return ()
        return (f"Not run: {plural(len(left_out), 'test')} attached in `agent-file` but not to the live agent.",)
