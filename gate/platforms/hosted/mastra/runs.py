"""Mastra's two kinds of run: one that the gate drives case by case, and one that the server drives.

Only the first can choose cases, be stopped, or tell a scorer that abstained from one that threw. Only the second
applies an item's tool mocks: Mastra 1.85 drops them when it runs the item alone, and so would call the real tools.
"""

import asyncio
import json
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Run
from gate.model.target import Revision
from gate.platforms.hosted.http import Api, contradiction, seconds_between, unknown_status
from gate.platforms.hosted.mastra.dataset import PinnedDataset
from gate.platforms.hosted.mastra.grading import Rule, graded, scorers_of, tokens_of
from gate.platforms.hosted.mastra.server import (
    VERIFIED,
    Experiment,
    GrowingList,
    Page,
    RanItem,
    Result,
    Score,
    Started,
    StoredScore,
    is_same_agent,
    prompt_check,
)
from gate.platforms.hosted.polling import PollingHandle, with_progress
from gate.platforms.hosted.prompts import PromptCheck
from gate.runtime.deadline import now

_CASES_AT_ONCE = 5
"""As in a run that the server drives, so that the model meets no more load."""
_RECOVERY_GAP = 1
_PROGRESS_GAP = 2


@dataclass
class Server:
    """One server with the target and the dataset that were found on it, and what all its runs share."""

    api: Api
    target_type: str
    """`agent` or `workflow`."""
    target_id: str
    model: str | None
    dataset: PinnedDataset
    rules: Sequence[Rule]
    revision: Revision
    review: Callable[[Run], Run] = lambda run: run
    """Adds to a run what only the adapter knows."""
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_CASES_AT_ONCE))

    async def start(self, keys: Collection[str]) -> PollingHandle:
        """A run of the cases with these keys, or with none of the whole dataset."""
        body = {
            "name": "Agent Eval Gate",
            "targetType": self.target_type,
            "targetId": self.target_id,
            "version": self.dataset.version,
            # These replace the scorers of the dataset and of each item.
            "scorerIds": scorers_of(self.rules),
        }
        if self.dataset.has_mocks:
            started = await self.api.start(self.dataset.experiments, Started, body, missing=Reason.SUITE_NOT_FOUND)
            return ServerDrivenRun(self, Run(total=started.total_items, id=started.experiment_id), ours=True)
        run_id, wanted = str(uuid.uuid4()), set(keys)
        # This only opens a record, and the id makes it safe to repeat.
        body |= {"start": False, "id": run_id} | ({"name": "Agent Eval Gate, chosen cases"} if keys else {})
        await self.api.send("POST", self.dataset.experiments, Started, body, missing=Reason.SUITE_NOT_FOUND)
        item_ids = [item_id for item_id, case in self.dataset.cases.items() if not keys or case.key in wanted]
        return GateDrivenRun(self, run_id, item_ids, is_whole=not keys)

    def case(self, result: Result, scores: Collection[Score]) -> Case:
        return graded(self.dataset.case(result.item_id), self.rules, result, scores)

    def prompt_check(self, item_ids: Iterable[str]) -> PromptCheck:
        return prompt_check(self.api, self.target_id, self.revision, self.dataset.contexts(item_ids))

    async def mark_verified(self, run: Run, digest: str | None) -> None:
        """Mastra does not record a run's prompt, so this mark is all that a later `run-id` can go by."""
        if digest and run.finished:
            await self.api.try_once("PATCH", f"{self.dataset.experiments}/{run.id}", {"metadata": {VERIFIED: digest}})


# By default results come by start time, so a slow case would appear in the middle of the list.
_NEWEST_FIRST = json.dumps({"field": "createdAt", "direction": "DESC"})


class Results:
    """A run's stored results so far, joined with their scores."""

    def __init__(self, api: Api, server: Server, run_id: str) -> None:
        path = f"{server.dataset.experiments}/{run_id}/results"
        self._result_list = GrowingList(api, path, Page[Result], Reason.RUN_NOT_FOUND, orderBy=_NEWEST_FIRST)
        self._score_list = GrowingList(api, f"/scores/run/{run_id}", Page[StoredScore], Reason.RUN_NOT_FOUND)
        self._server = server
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
                self.cases[key] = self._server.case(self._results[key], self._scores[key].values())
        self._changed.clear()


STALL_SECONDS = 180
"""How long after an outage a run may go without a result before it is taken to have died in a restart."""
_RESTART = "A run does not survive a restart of the Mastra server, though it stays marked as running."


class ServerDrivenRun(PollingHandle):
    """It cannot be cancelled: DELETE only loses the record."""

    metered = False

    def __init__(self, server: Server, run: Run, *, ours: bool) -> None:
        super().__init__(server.api, run, ours=ours)
        self._id, self._server = str(run.id), server
        self._path = f"{server.dataset.experiments}/{run.id}"
        self._results = Results(self.api, server, self._id)
        self._known_target = server.target_id
        self._verified: str | None = None
        self._outage_at: float | None = None
        self._unanswered = self.api.unanswered

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        found = (await super().wait(on_progress, decided)).finding
        # A quick restart can fall between two polls.
        if found and found.reason is Reason.TIMEOUT:
            remedy = f"{found.remedy} {_RESTART} After one, re-run this job without `run-id`."
            self.run = replace(self.run, finding=replace(found, remedy=remedy))
        self.run = self._server.review(self.run)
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
            self._results = Results(self.api, self._server, self._id)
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
        digest = await self._server.prompt_check(self._server.dataset.items).after_run()
        await self._server.mark_verified(self.run, digest)
        return digest

    def _verified_earlier(self) -> str | None:
        digest = self._server.revision.digest
        if digest and self._verified != digest:
            cause = "Mastra does not record a run's prompt, and no earlier check saw this run to its end on this file."
            raise GateError(Reason.CHANGE_UNPROVEN, cause=cause)
        return digest

    async def _is_of_our_agent(self, experiment: Experiment) -> bool:
        target = experiment.target_id
        if experiment.target_type != self._server.target_type or target is None:
            return False
        if not self.ours and await is_same_agent(self.api, self._known_target, target):
            self._known_target = target
        return target == self._known_target

    def _progress(self, experiment: Experiment) -> Run:
        """The experiment's own counts lag, and `succeededCount` counts the cases that did not throw."""
        dataset, cases = self._server.dataset, self._results.cases
        # An older run may lack cases that the dataset has now, and hold some that it has no longer.
        total = experiment.total_items
        notes: tuple[str, ...] = ()
        if experiment.dataset_version != dataset.version:
            total = max(total, len(dataset.cases.keys() | cases.keys()))
            notes = ("The dataset has been edited since this run started.",)
        return Run(
            total=max(total, len(dataset.cases), len(cases)),
            cases=tuple(cases.values()),
            id=self._id,
            notes=notes,
            model=self._server.model if self.ours else None,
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
        # Mastra also calls a run failed if every case ended in an error, which a wrong tool call is.
        if experiment.status == "failed" and not errors == done == experiment.total_items:
            return _failure(done)
        # A result that the server failed to store is counted but not listed, and is then ungraded.
        undercounted = errors > experiment.failed_count or done - errors > experiment.succeeded_count
        other_version = self.ours and experiment.dataset_version != self._server.dataset.version
        return (
            _every_case_threw(self._results.cases.values())
            or unknown_status([experiment.status], ["completed", "failed"])
            or contradiction(
                {
                    "it is for another run or agent": foreign or experiment.id != self._id,
                    "it is for another version of the dataset": other_version,
                    "its counts differ from its results": undercounted,
                    "a case has two results, or two scores from one scorer": self._results.has_doubles,
                }
            )
        )


_SEE_THE_LOG = "Look in the Mastra server's log, and check its key for the model provider. Then re-run this job."


def _failure(done: int) -> Finding:
    cause = Reason.RUN_FAILED.cause if done else "The run failed before any case ended, and Mastra gives no reason."
    return finding(Reason.RUN_FAILED, cause=cause, remedy=_SEE_THE_LOG)


def _every_case_threw(cases: Collection[Case]) -> Finding | None:
    if not cases or not all(case.agent_error for case in cases):
        return None
    return finding(Reason.RUN_FAILED, cause="The agent threw an error in every case.", remedy=_SEE_THE_LOG)


class GateDrivenRun(PollingHandle):
    """The gate asks for each case and waits for its reply, only during `wait`, so none is paid for after it."""

    def __init__(self, server: Server, run_id: str, item_ids: Sequence[str], *, is_whole: bool) -> None:
        super().__init__(server.api, Run(total=len(item_ids), id=run_id, model=server.model))
        self._server, self._item_ids, self._is_whole = server, item_ids, is_whole
        self._path = f"{server.dataset.experiments}/{run_id}"
        self._unsent = deque(item_ids)
        self._stored = Results(self.api, server, run_id)
        self._reading_stored = asyncio.Lock()
        self._next_progress = 0.0

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        began = now()
        try:
            await self._run_cases(on_progress, decided)
            self.run = replace(self.run, tested=await self.verify())
        except GateError as error:
            self.run = replace(self.run, finding=with_progress(error.finding, self.run))
        self.run = self._server.review(replace(self.run, tokens=tokens_of(self.run.cases), seconds=now() - began))
        return self.run

    async def verify(self) -> str | None:
        digest = await self._server.prompt_check(self._item_ids).after_run()
        await self._server.mark_verified(self.run, digest)
        return digest

    async def cancel(self) -> bool:
        self._unsent.clear()
        return await self._finalize()

    async def _run_cases(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None) -> None:
        workers = [asyncio.create_task(self._work(on_progress, decided)) for _ in range(_CASES_AT_ONCE)]
        try:
            for worker in asyncio.as_completed(workers):
                if await worker:
                    return
        finally:
            for each in workers:
                each.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        found = _every_case_threw(self.run.cases) if self._is_whole else None
        self.run = replace(self.run, finished=not self.run.missing, finding=found)
        await self._finalize()

    async def _work(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None) -> bool:
        """Runs cases until none is left, or the run is decided. Returns whether it was."""
        try:
            while True:
                async with self._server.slots:
                    if not self._unsent:
                        return False
                    case = await self._ask(self._unsent.popleft())
                self.run = replace(self.run, cases=(*self.run.cases, case))
                # A line of the log for each case would bury the rest, but a decision needs every result.
                if decided or not self.run.missing or now() >= self._next_progress:
                    self._next_progress = now() + _PROGRESS_GAP
                    on_progress(self.run)
                if decided and self.run.missing and decided(self.run):
                    return True
        finally:
            # At once, since another worker would pay for the next case.
            self._unsent.clear()

    async def _ask(self, item_id: str) -> Case:
        try:
            ran = await self.api.start(
                f"{self._path}/items/{item_id}/run", RanItem, {}, seconds=None, missing=Reason.RUN_LOST
            )
        except GateError as error:
            if error.reason is not Reason.START_UNKNOWN:
                raise
            return await self._recover(item_id)
        if ran.result.item_id != item_id:
            raise GateError(Reason.INCONSISTENT_REPLY, cause="Mastra answered with the result of another case.")
        return self._server.case(ran.result, ran.scores)

    async def _recover(self, item_id: str) -> Case:
        """A gateway may give up on a slow case while the server goes on, and stores its result."""
        give_up_at = now() + STALL_SECONDS
        while now() < give_up_at:
            async with self._reading_stored:
                await self._stored.catch_up(ended=False)
            if item_id in self._stored.cases:
                return self._stored.cases[item_id]
            await self.api.deadline.sleep(_RECOVERY_GAP)
        return replace(self._server.dataset.case(item_id), remark="its request got no answer, and was not repeated")

    async def _finalize(self) -> bool:
        """Closes the record, which would otherwise stay `running`. The results do not depend on it."""
        return await self.api.try_once("POST", f"{self._path}/finalize")
