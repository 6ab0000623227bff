"""A run of chosen cases. The server cannot drive one, so the gate asks for each case and waits for its reply."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.model.reason import GateError, Reason
from gate.model.run import Case, Run
from gate.model.target import Revision
from gate.platforms.api import Api
from gate.platforms.handle import Handle
from gate.platforms.mastra import agent
from gate.platforms.mastra.grading import tokens_of
from gate.platforms.mastra.plan import Plan
from gate.platforms.mastra.replies import RanItem


class ChosenRun(Handle):
    """Cases are sent only during `wait`, so none is paid for once the wait is over."""

    def __init__(
        self, api: Api, run_id: str, keys: Sequence[str], plan: Plan, revision: Revision, slots: asyncio.Semaphore
    ) -> None:
        super().__init__(api, Run(total=len(keys), id=run_id, model=plan.model))
        self._plan, self._revision, self._slots = plan, revision, slots
        self._path = f"{plan.dataset.experiments}/{run_id}"
        self._unsent = [key for key in keys if key in plan.dataset.names]
        self._stopped = False

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        try:
            await self._run_cases(on_progress, decided)
            self.run = replace(self.run, tested=await self.verify(), tokens=tokens_of(self.run.cases))
        except GateError as error:
            self.run = replace(self.run, finding=error.finding)
        return self.run

    async def verify(self) -> str | None:
        return await agent.verify(self.api, self._plan.agent_id, self._revision)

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
        path, grader = f"{self._path}/items/{key}/run", self._plan.grader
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
