"""Whether a batch tested the text of `instructions-file`."""

from dataclasses import dataclass

from gate.model.reason import GateError, Reason
from gate.model.target import Revision
from gate.platforms.api import Api
from gate.platforms.instructions import CHANGED_MEANWHILE, NOT_STARTED, require_same
from gate.platforms.retell.engine import Content, Engine
from gate.platforms.retell.results import Batch

_SAVE_IT = "Save the file as the prompt of a Retell version before this step, and name it in `agent-version`."


@dataclass(frozen=True)
class Proof:
    engine: Engine
    revision: Revision
    before: Content

    @classmethod
    async def begin(cls, api: Api, engine: Engine, revision: Revision) -> "Proof":
        before = await _read_same(api, engine, revision, NOT_STARTED)
        if before.last_modification_timestamp is None:
            cause = f"Retell does not say when the response engine was last changed. {NOT_STARTED}"
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy="Re-run this job, and update the gate.")
        return cls(engine, revision, before)

    async def verify(self, api: Api, batch: Batch | None) -> str | None:
        after = await _read_same(api, self.engine, self.revision, CHANGED_MEANWHILE)
        modified = after.last_modification_timestamp
        if modified is None or modified != self.before.last_modification_timestamp:
            cause = "The response engine was edited during this step, so some cases may have met another prompt."
            remedy = "Re-run this job. A published version in `agent-version` avoids this."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy=remedy)
        if not batch or batch.response_engine.version != self.engine.version:
            raise GateError(Reason.CHANGE_UNPROVEN, cause="The batch does not name the version that it tested.")
        if not batch.creation_timestamp or batch.creation_timestamp <= modified:
            cause = "The response engine holds this prompt now, but nothing shows that it did when the batch began."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        return self.revision.digest


async def _read_same(api: Api, engine: Engine, revision: Revision, consequence: str) -> Content:
    content = await engine.read(api)
    if None not in (engine.version, content.version) and content.version != engine.version:
        cause = f"Retell gave the prompt of another version than the one that is tested. {consequence}"
        raise GateError(Reason.CHANGE_UNPROVEN, cause=cause, remedy="Re-run this job, and update the gate.")
    try:
        require_same(revision, content.prompt or "", consequence)
    except GateError as error:
        raise GateError(error.reason, cause=error.finding.cause, remedy=_SAVE_IT) from None
    return content
