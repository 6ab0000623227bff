"""The results of a run so far, joined with their scores."""

import json
from collections import defaultdict

from gate.model.reason import Reason
from gate.model.run import Case
from gate.platforms.api import Api
from gate.platforms.mastra.listing import Listing
from gate.platforms.mastra.plan import Plan
from gate.platforms.mastra.replies import Page, Result, StoredScore

# By default results come by start time, so a slow case would appear in the middle of the list.
_NEWEST_FIRST = json.dumps({"field": "createdAt", "direction": "DESC"})


class Results:
    def __init__(self, api: Api, plan: Plan, run_id: str) -> None:
        path = f"{plan.dataset.experiments}/{run_id}/results"
        self._result_list = Listing(api, path, Page[Result], Reason.RUN_NOT_FOUND, orderBy=_NEWEST_FIRST)
        self._score_list = Listing(api, f"/scores/run/{run_id}", Page[StoredScore], Reason.RUN_NOT_FOUND)
        self._grader = plan.grader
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
