"""A run of the whole dataset, which the server drives. It cannot be cancelled: DELETE only loses the record."""

from collections.abc import Callable
from dataclasses import replace

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Run
from gate.model.target import Revision
from gate.platforms.api import Api
from gate.platforms.handle import Handle
from gate.platforms.mastra import agent
from gate.platforms.mastra.grading import tokens_of
from gate.platforms.mastra.plan import Plan
from gate.platforms.mastra.replies import VERIFIED, Experiment
from gate.platforms.mastra.results import Results
from gate.platforms.wire import contradiction, seconds_between, unknown_status
from gate.runtime.deadline import now

STALL_SECONDS = 180
"""How long after an outage a run may go without a result before it is taken to have died in a restart."""
_RESTART = "A run does not survive a restart of the Mastra server, though it stays marked as running."


class WholeRun(Handle):
    metered = False

    def __init__(self, api: Api, run: Run, plan: Plan, revision: Revision, *, ours: bool) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._plan, self._revision = str(run.id), plan, revision
        self._path = f"{plan.dataset.experiments}/{run.id}"
        self._results = Results(self.api, plan, self._id)
        self._known_target = plan.agent_id
        self._verified: str | None = None
        self._outage_at: float | None = None
        self._unanswered = self.api.unanswered

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        found = (await super().wait(on_progress, decided)).finding
        # A quick restart can fall between two polls.
        if found and found.reason is Reason.TIMEOUT:
            remedy = f"{found.remedy} {_RESTART} After one, re-run this job without `run-id`."
            self.run = replace(self.run, finding=replace(found, remedy=remedy))
        return self.run

    async def read(self) -> Run:
        # The status comes first: once it is final, every result and score is stored.
        experiment = await self.api.get(self._path, Experiment, missing=Reason.RUN_NOT_FOUND)
        foreign = not await self._is_of_our_agent(experiment)
        self._refuse_foreign(foreign)
        self._verified = experiment.verified
        ended = experiment.status not in ("pending", "running")
        if ended and not self.ours:
            # Whoever drives a run case by case can overwrite a result that was read earlier.
            self._results = Results(self.api, self._plan, self._id)
        await self._results.catch_up(ended=ended)
        run = self._progress(experiment)
        if not ended:
            self._give_up_after_a_restart(moved=len(run.cases) > len(self.run.cases))
            return run
        return replace(
            run,
            finished=True,
            finding=self._finding(experiment, foreign),
            tokens=tokens_of(run.cases),
            seconds=seconds_between(experiment.started_at, experiment.completed_at),
        )

    async def verify(self) -> str | None:
        if not self.ours:
            return self._verified_earlier()
        digest = await agent.verify(self.api, self._plan.agent_id, self._revision)
        if digest and self.run.finished:
            # Mastra does not record a run's prompt, so this mark is all that a later `run-id` can go by.
            await self.api.try_once("PATCH", self._path, {"metadata": {VERIFIED: digest}})
        return digest

    def _verified_earlier(self) -> str | None:
        if self._revision and self._verified != self._revision.digest:
            cause = "Mastra does not record a run's prompt, and no earlier check saw this run to its end on this file."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        return self._revision.digest

    async def _is_of_our_agent(self, experiment: Experiment) -> bool:
        target = experiment.target_id
        if experiment.target_type != "agent" or target is None:
            return False
        if not self.ours and await agent.are_the_same(self.api, self._known_target, target):
            self._known_target = target
        return target == self._known_target

    def _progress(self, experiment: Experiment) -> Run:
        """The experiment's own counts lag, and `succeededCount` counts the cases that did not throw."""
        dataset, cases = self._plan.dataset, self._results.cases
        # An older run may lack cases that the dataset has now, and hold some that it has no longer.
        total = experiment.total_items
        notes: tuple[str, ...] = ()
        if experiment.dataset_version != dataset.version:
            total = max(total, len(dataset.names.keys() | cases.keys()))
            notes = ("The dataset has been edited since this run started.",)
        return Run(
            total=max(total, len(dataset.names), len(cases)),
            cases=tuple(cases.values()),
            id=self._id,
            notes=notes,
            model=self._plan.model if self.ours else None,
        )

    def _give_up_after_a_restart(self, *, moved: bool) -> None:
        if moved:
            self._outage_at = None
        if self.api.unanswered > self._unanswered:
            self._unanswered, self._outage_at = self.api.unanswered, now()
        if self._outage_at is not None and now() - self._outage_at > STALL_SECONDS:
            cause = f"The server stopped answering for a while, and no case has ended since. {_RESTART}"
            raise GateError(Reason.RUN_LOST, cause=cause)

    def _finding(self, experiment: Experiment, foreign: bool) -> Finding | None:
        done, errors = len(self._results.cases), self._results.errors
        if experiment.status == "failed":
            return _failure(done, errors)
        # A result that the server failed to store is counted but not listed, and is then ungraded.
        undercounted = errors > experiment.failed_count or done - errors > experiment.succeeded_count
        other_version = self.ours and experiment.dataset_version != self._plan.dataset.version
        return unknown_status([experiment.status], ["completed"]) or contradiction(
            {
                "it is for another run or agent": foreign or experiment.id != self._id,
                "it is for another version of the dataset": other_version,
                "its counts differ from its results": undercounted,
                "a case has two results, or two scores from one scorer": self._results.has_doubles,
            }
        )


def _failure(done: int, errors: int) -> Finding:
    if not done:
        cause = "The run failed before any case ended, and Mastra gives no reason."
    elif errors == done:
        cause = "The agent threw an error in every case."
    else:
        cause = Reason.RUN_FAILED.cause
    remedy = "Look in the Mastra server's log, and check its key for the model provider. Then re-run this job."
    return finding(Reason.RUN_FAILED, cause=cause, remedy=remedy)
