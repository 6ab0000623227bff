"""Takes a suite from the end of its first run to its result: judges, buys further runs, and records."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from gate.commands.footing import Footing
from gate.commands.further_runs import FurtherRuns
from gate.commands.suite_runs import SuiteRuns
from gate.history.model import SuiteHistory
from gate.model.reason import Finding
from gate.model.run import RunRequest
from gate.model.text import plural
from gate.report.result import Basis, SuiteResult
from gate.rules.difference import Difference, difference
from gate.rules.evidence import Evidence, Rerun, Situation
from gate.rules.judge import Judgement, judge
from gate.rules.recording import check_time, recorded
from gate.rules.reruns import decided, next_reruns, runs_to_fill
from gate.rules.threshold import coin_toss

_COMPARISON_SECONDS = 1


class Conclusion:
    def __init__(self, runs: SuiteRuns, footing: Footing) -> None:
        self._suite, self._platform, self._runs, self._footing = runs.suite, runs.platform, runs, footing
        self.past: SuiteHistory | None = None
        """The suite's past with this check in it, if that is to be kept."""

    async def reach(self, findings: Sequence[Finding], began: datetime) -> SuiteResult:
        """`findings` are what went wrong before the first run, or around it."""
        evidence = Evidence(self._runs.first, self._footing.baseline, self._situation, findings=tuple(findings))
        policy = self._suite.policy
        judgement = judge(evidence, policy)
        while orders := next_reruns(evidence, judgement, policy, self._runs.room):
            evidence = await self._round(evidence, orders)
            judgement = judge(evidence, policy)
        self._record(evidence, judgement, began)
        return await self._result(evidence, judgement)

    @property
    def _situation(self) -> Situation:
        suite, footing = self._suite, self._footing
        same = footing.base is not None and footing.base.same_as(suite.target.revision)
        return Situation(
            self._platform.capabilities.chooses_cases,
            self._platform.capabilities.most_repeats,
            may_start=not suite.run_id,
            of_files=bool(suite.files),
            runs_base=footing.base is not None and not same,
            same_as_base=same,
            on_base=footing.place.on_base,
            records=footing.records(self._runs.context.settings.step),
            commit=footing.place.commit,
            job=footing.place.job,
            borrows_history=footing.branch not in (None, footing.place.base_branch),
        )

    async def _round(self, evidence: Evidence, orders: Sequence[RunRequest]) -> Evidence:
        """Where the two sides take turns, the base's is not paid for if the change's has decided."""
        policy = self._suite.policy
        turns = [orders]
        if self._platform.capabilities.takes_turns:
            turns = [list(side) for _, side in groupby(orders, lambda order: order.of_base)]
        done: list[Rerun] = []

        def is_decided(pending: Sequence[Rerun]) -> bool:
            return decided(evidence, policy, [*done, *pending])

        for turn in turns:
            if done and (any(extra.run.finding for extra in done) or is_decided([])):
                break
            done.extend(await FurtherRuns(self._runs, turn, self._footing.base, is_decided).run())
        return evidence.after(done)

    def _record(self, evidence: Evidence, judgement: Judgement, began: datetime) -> None:
        past, suite = self._footing.past, self._suite
        if past is not None and evidence.situation.records:
            tests_commit = bool(suite.files) or self._platform.capabilities.built_from_commit
            at = check_time(past, evidence.situation, began, tests_commit=tests_commit)
            self.past = past.merge(recorded(evidence, judgement, at, suite.subject.scope))

    async def _result(self, evidence: Evidence, judgement: Judgement) -> SuiteResult:
        suite, footing, run = self._suite, self._footing, evidence.first
        notes = [*(run.notes if run else ()), *footing.notes, *self._runs.notes]
        if missing := runs_to_fill(evidence, suite.policy):
            notes.append(f"The history is still {plural(missing, 'run')} short of `baseline-runs`.")
        return SuiteResult(
            suite.title,
            suite.subject,
            suite.policy,
            replace(judgement, inquiry=None),
            run=run,
            reruns=tuple(extra.run.id for extra in evidence.reruns if extra.run.total),
            rerun_cases=sum(evidence.cost(extra.request) for extra in evidence.reruns if extra.run.total),
            notes=tuple(dict.fromkeys(notes)),
            basis=_basis(footing, evidence.situation),
            coin_toss=coin_toss(judgement.cases, footing.baseline, suite.policy) if footing.baseline else None,
            difference=await self._difference(),
        )

    async def _difference(self) -> Difference | None:
        run = self._runs.first
        if not self._runs.previous or not run:
            return None
        with suppress(TimeoutError):
            previous = await asyncio.wait_for(self._runs.previous, _COMPARISON_SECONDS if run.finished else 0)
            if previous and previous.finished and not previous.finding and run.cases:
                return difference(previous, run)
        return None


def _basis(footing: Footing, situation: Situation) -> Basis:
    runs = footing.baseline.runs(partial=True) if footing.baseline else 0
    return Basis(
        runs,
        footing.branch,
        fell_back=situation.borrows_history,
        ran_base=situation.runs_base,
        base_is_live=footing.base is not None and not footing.base,
        same_as_base=situation.same_as_base,
        on_base=situation.on_base,
        starts_history=situation.records and not footing.baseline,
    )
