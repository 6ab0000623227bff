"""Mastra's two kinds of run: the whole dataset, which the server drives, and chosen cases, which the gate drives."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Run
from gate.model.target import Revision
from gate.platforms.hosted.http import Api, contradiction, seconds_between, unknown_status
from gate.platforms.hosted.mastra.grading import Grader, tokens_of
from gate.platforms.hosted.mastra.server import (
    VERIFIED,
    Experiment,
    GrowingList,
    Page,
    PinnedDataset,
    RanItem,
    Result,
    StoredScore,
    is_same_agent,
    prompt_check,
)
from gate.platforms.hosted.polling import PollingHandle
from gate.runtime.deadline import now


@dataclass(frozen=True)
class RunSetup:
    agent_id: str
    model: str | None
    dataset: PinnedDataset
    grader: Grader


# By default results come by start time, so a slow case would appear in the middle of the list.
_NEWEST_FIRST = json.dumps({"field": "createdAt", "direction": "DESC"})


class Results:
    def __init__(self, api: Api, setup: RunSetup, run_id: str) -> None:
        path = f"{setup.dataset.experiments}/{run_id}/results"
        self._result_list = GrowingList(api, path, Page[Result], Reason.RUN_NOT_FOUND, orderBy=_NEWEST_FIRST)
        self._score_list = GrowingList(api, f"/scores/run/{run_id}", Page[StoredScore], Reason.RUN_NOT_FOUND)
        self._grader = setup.grader
        self._results: dict[str, Result] = {}
        self._scores: defaultdict[str, dict[str, StoredScore]] = defaultdict(dict)
        self._changed: list[str] = []
        """The items with a result or a score that their case does not show yet."""
        self.cases: dict[str, Case] = {}
        self.has_doubles = False

    @property
    def errors(self) -> int:
        return sum(result.error is not None for result in self._results.values())

    async def catch_up(self, *, ended: bool) -> None:
        """An item's scores are stored before its result, so they are read after it."""
        for result in await self._result_list.read_new():
            self.has_doubles |= result.item_id in self._results
            self._results[result.item_id] = result
            self._changed.append(result.item_id)
        if not self._changed and not ended:
            return
        for score in await self._score_list.read_new():
            self.has_doubles |= score.scorer_id in self._scores[score.entity_id]
            self._scores[score.entity_id][score.scorer_id] = score
            self._changed.append(score.entity_id)
        for key in dict.fromkeys(self._changed):
            if key in self._results:
                self.cases[key] = self._grader.case(self._results[key], self._scores[key].values())
        self._changed.clear()


STALL_SECONDS = 180
"""How long after an outage a run may go without a result before it is taken to have died in a restart."""
_RESTART = "A run does not survive a restart of the Mastra server, though it stays marked as running."


class WholeRun(PollingHandle):
    """It cannot be cancelled: DELETE only loses the record."""

    metered = False

    def __init__(self, api: Api, run: Run, setup: RunSetup, revision: Revision, *, ours: bool) -> None:
        super().__init__(api, run, ours=ours)
        self._id, self._setup, self._revision = str(run.id), setup, revision
        self._path = f"{setup.dataset.experiments}/{run.id}"
        self._results = Results(self.api, setup, self._id)
        self._known_target = setup.agent_id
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
        self._refuse_other_agent(foreign)
        self._verified = experiment.verified
        ended = experiment.status not in ("pending", "running")
        if ended and not self.ours:
            # Whoever drives a run case by case can overwrite a result that was read earlier.
            self._results = Results(self.api, self._setup, self._id)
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
        digest = await prompt_check(self.api, self._setup.agent_id, self._revision).after_run()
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
        if not self.ours and await is_same_agent(self.api, self._known_target, target):
            self._known_target = target
        return target == self._known_target

    def _progress(self, experiment: Experiment) -> Run:
        """The experiment's own counts lag, and `succeededCount` counts the cases that did not throw."""
        dataset, cases = self._setup.dataset, self._results.cases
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
            model=self._setup.model if self.ours else None,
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
        other_version = self.ours and experiment.dataset_version != self._setup.dataset.version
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


class ChosenRun(PollingHandle):
    """The gate asks for each case and waits for its reply, only during `wait`, so none is paid for after it."""

    def __init__(
        self, api: Api, run_id: str, keys: Sequence[str], setup: RunSetup, revision: Revision, slots: asyncio.Semaphore
    ) -> None:
        super().__init__(api, Run(total=len(keys), id=run_id, model=setup.model))
        self._setup, self._revision, self._slots = setup, revision, slots
        self._path = f"{setup.dataset.experiments}/{run_id}"
        self._unsent = [key for key in keys if key in setup.dataset.names]
        self._stopped = False

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        try:
            await self._run_cases(on_progress, decided)
            self.run = replace(self.run, tested=await self.verify(), tokens=tokens_of(self.run.cases))
        except GateError as error:
            self.run = replace(self.run, finding=error.finding)
        return self.run

    async def verify(self) -> str | None:
        return await prompt_check(self.api, self._setup.agent_id, self._revision).after_run()

    async def cancel(self) -> bool:
        self._stopped = True
        return await self._finalize()

    async def _run_cases(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None) -> None:
        tasks = [asyncio.create_task(self._run_case(key, on_progress, decided)) for key in self._unsent]
        self._unsent = []
        try:
            for task in asyncio.as_completed(tasks):
                if await task:
                    return
        finally:
            for each in tasks:
                each.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self.run = replace(self.run, finished=not self._stopped)
        await self._finalize()

    async def _run_case(
        self, key: str, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None
    ) -> bool:
        """Whether it decided the run. A stop is noted before the slot goes to the next case, which costs money."""
        async with self._slots:
            if self._stopped:
                return False
            try:
                case = await self._ask(key)
                self.run = replace(self.run, cases=(*self.run.cases, case))
                on_progress(self.run)
                decisive = bool(decided and self.run.missing and decided(self.run))
            except BaseException:
                self._stopped = True
                raise
            self._stopped |= decisive
            return decisive

    async def _ask(self, key: str) -> Case:
        path, grader = f"{self._path}/items/{key}/run", self._setup.grader
        try:
            ran = await self.api.start(path, RanItem, {}, seconds=None, missing=Reason.RUN_LOST)
        except GateError as error:
            if error.reason is Reason.START_UNKNOWN:
                return grader.unanswered(key)
            raise
        if ran.result.item_id != key:
            raise GateError(Reason.INCONSISTENT_REPLY, cause="Mastra answered with the result of another case.")
        return grader.case(ran.result, ran.scores)

    async def _finalize(self) -> bool:
        """Closes the record, which would otherwise stay `running`. The results do not depend on it."""
        return await self.api.try_once("POST", f"{self._path}/finalize")
