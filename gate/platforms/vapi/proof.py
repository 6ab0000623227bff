"""Checks a run's target and its items' snapshots against the revision that was asked for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.model.reason import GateError, Reason
from gate.model.run import Outcome
from gate.model.target import Revision
from gate.platforms.configuration import contains
from gate.platforms.instructions import first_difference
from gate.platforms.vapi.cases import Item, grade
from gate.platforms.vapi.inline import prompt_of

_SECRETS = ("credentials", "secret", "serverUrlSecret", "apiKey", "headers")
"""Vapi leaves some of these out of its replies, and is assumed to be free to mask the rest."""
_TOOLS = ("tools", "toolIds")
"""Vapi names handoffs and drops duplicates before it runs an inline agent."""


@dataclass(frozen=True)
class Claim:
    """That a run tested a revision."""

    kind: str
    revision: Revision
    agent: Mapping[str, Any] = field(repr=False)
    """The live assistant or squad with the revision applied."""

    def require(self, target: Mapping[str, Any], items: Collection[Item], *, ours: bool) -> None:
        echo = target.get(self.kind)
        snapshots = self._snapshots(items)
        if isinstance(echo, dict):
            # Nothing ties an inline run to its agent, so all of another job's target must match.
            whole = {key: self.agent.get(key) for key in {*self.agent, *echo}}
            self._require_same(echo, self._stated if ours else whole, _SECRETS, exactly=not ours)
            for snapshot in snapshots:
                self._require_same(snapshot, self._stated, _SECRETS + _TOOLS, exactly=False)
        elif ours or not snapshots:
            cause = "Vapi's reply does not show the agent that was asked for, so the run may have tested another."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        else:
            for snapshot in snapshots:
                self._require_same(snapshot, self._stated, _SECRETS, exactly=True)

    @property
    def _stated(self) -> dict[str, Any]:
        """The settings that come from `agent-file`."""
        return {key: value for key, value in self.agent.items() if key in (self.revision.configuration or ())}

    def _snapshots(self, items: Collection[Item]) -> list[dict[str, Any]]:
        graded = [item for item in items if grade(item)[0] is not Outcome.UNGRADED]
        if not all(item.snapshot(self.kind) for item in graded):
            raise GateError(Reason.CHANGE_UNPROVEN, cause="Vapi does not show which agent some of the cases ran on.")
        return [snapshot for item in items if (snapshot := item.snapshot(self.kind))]

    def _require_same(
        self, shown: Mapping[str, Any], wanted: Mapping[str, Any], ignored: Collection[str], *, exactly: bool
    ) -> None:
        """Unless `exactly`, Vapi may have filled in defaults."""
        self._require_prompt(shown)
        counterpart = {key: shown.get(key) for key in wanted}
        has_more = exactly and not contains(wanted, counterpart, ignored)
        if has_more or not contains(shown, wanted, ignored):
            cause = "Vapi shows that the run had another configuration than the one asked for."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)

    def _require_prompt(self, shown: Mapping[str, Any]) -> None:
        wanted, prompt = prompt_of(self.agent), prompt_of(shown)
        # A prompt in `agent-file` is compared with the rest of that file.
        if wanted is None or (self.revision.instructions is None and self.revision):
            return
        if prompt is None:
            raise GateError(Reason.CHANGE_UNPROVEN, cause="Vapi does not show which prompt the run had.")
        if line := first_difference(wanted, prompt):
            cause = f"The prompt that Vapi ran differs from the one asked for, first at line {line}."
            raise GateError(Reason.INSTRUCTIONS_DIFFER, cause=cause, remedy=Reason.CHANGE_UNPROVEN.remedy)
