"""One suite's check, from its first request to its result."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby

from gate.commands.comparison import find_comparison
from gate.commands.context import Context
from gate.commands.errors import collecting
from gate.history.model import SuiteHistory
from gate.model.reason import Finding, Verdict
from gate.model.run import Run, RunRequest
from gate.model.target import Capabilities, Revision
from gate.model.text import plural
from gate.platforms.interface import Handle, Platform
from gate.report.result import SuiteResult, with_evidence
from gate.rules.difference import Difference, difference, following_renames
from gate.rules.evidence import Comparison, Evidence, Rerun
from gate.rules.judge import Judgement, judge
from gate.rules.recording import check_time, recorded
from gate.rules.reruns import decided, next_reruns, runs_to_fill
from gate.runtime.deadline import Deadline, background, now
from gate.settings.declarations import Suite

_TIME_MARGIN = 1.2
"""A round may take this many times as long as the first run suggests."""
_PREVIOUS_RUN_SECONDS = 1
"""The longest wait for the agent's previous run, which is only shown."""


async def check_suite(
    suite: Suite,
    platform: Platform,
    context: Context,
    find: Callable[[Suite, Context, Capabilities], Awaitable[Comparison]] = find_comparison,
) -> tuple[SuiteResult, SuiteHistory | None]:
    """The suite's result, and the runs that it adds to the history."""
    began = datetime.now(UTC)
    comparison, first = Comparison(context.forge.ci), _FirstRun()
    findings: list[Finding] = []
    with collecting(findings, context.log):
        finding_comparison = background(find(suite, context, platform.capabilities))
        await platform.prepare()
        comparison = await finding_comparison
        if suite.sends_revision:
            base = comparison.base if platform.capabilities.runs_checkout else comparison.base_files
            comparison = replace(comparison, notes=(*comparison.notes, *await platform.check_base(base)))
        first = await _run_first(suite, platform, comparison, context)

    if first.run:
        comparison = following_renames(comparison, first.run, suite.subject.scope)
    evidence = Evidence(
        first.run,
        comparison,
        platform.capabilities,
        may_start=not suite.run_id,
        of_files=bool(suite.files),
        findings=(*findings, *first.findings),
    )
    judgement = judge(evidence, suite.policy)
    while requests := next_reruns(evidence, judgement, suite.policy, first.room(context.deadline)):
        evidence = evidence.after(await _run_round(requests, evidence, suite, platform, context))
        judgement = judge(evidence, suite.policy)
    if next_reruns(evidence, judgement, suite.policy):
        evidence = replace(evidence, out_of_time=True)
        judgement = judge(evidence, suite.policy)

    new_runs = _new_runs(suite, evidence, judgement, began)
    return with_evidence(await _result(suite, first, evidence, judgement), evidence, new_runs), new_runs


@dataclass(frozen=True)
class _FirstRun:
    run: Run | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float = 0
    seconds_to_a_result: float = 0
    previous: asyncio.Future[Run | None] | None = None
    """The agent's run before this one, if it was asked for."""

    def room(self, deadline: Deadline) -> int:
        """How many runs of a single case fit before the deadline, at this run's pace."""
        left = deadline.remaining / _TIME_MARGIN
        if not self.run or left <= self.seconds_to_a_result:
            return 0
        return int(self.run.total * left / max(self.seconds, 0.001))


async def _run_first(suite: Suite, platform: Platform, comparison: Comparison, context: Context) -> _FirstRun:
    log, began = context.log, now()
    seconds_to_a_result = 0.0
    is_local = platform.capabilities.runs_checkout

    def show_progress(run: Run) -> None:
        nonlocal seconds_to_a_result
        log.progress(suite.title, len(run.cases), run.total)
        if run.cases and not seconds_to_a_result:
            seconds_to_a_result = now() - began

    def is_sure_to_fail(run: Run) -> bool:
        return judge(Evidence(run), replace(suite.policy, max_regressions=None)).verdict is Verdict.FAIL

    if suite.run_id:
        handle = platform.attach(suite.run_id)
    else:
        log.line(f"{suite.title}: starting a run{'' if is_local else f' on {platform.title}'}")
        handle = await platform.start(RunRequest(), suite.target.revision)

    previous = None
    findings: list[Finding] = []
    fail_fast = suite.fail_fast and not comparison.records
    with collecting(findings, log):
        async with handle:
            if handle.run.id:
                log.line(f"{suite.title}: waiting for run {handle.run.id}")
                if comparison.history is None and comparison.base is None:
                    previous = background(_previous_run(handle.run.id, platform, context))
            show_progress(handle.run)
            await handle.wait(show_progress, is_sure_to_fail if fail_fast else None)

    run, notes = _as_shown(handle.run, context), []
    if suite.fail_fast and comparison.records:
        notes.append("`fail-fast` does not apply on the base branch, whose history needs whole runs.")
    if handle.unfinished and not run.finding and not findings:
        notes.append(f"`fail-fast` stopped the wait after {len(run.cases)} of {run.total} cases.")
    goes_on = f"The run goes on. To judge it at no new cost, set `run-id: {run.id}`."
    if not is_local and (note := _note_if_unfinished(handle, goes_on)):
        notes.append(note)
    return _FirstRun(run, tuple(findings), tuple(notes), now() - began, seconds_to_a_result, previous)


async def _run_round(
    requests: Sequence[RunRequest], evidence: Evidence, suite: Suite, platform: Platform, context: Context
) -> list[Rerun]:
    """Where the two sides take turns, the base's is not paid for if the change's has decided the verdict.

    Nor is it if the change's ran more cases than were asked for, since the round was not priced for that.
    """
    turns = [requests]
    if platform.capabilities.takes_turns:
        turns = [list(side) for _, side in groupby(requests, lambda request: request.of_base)]
    done: list[Rerun] = []

    def is_decided(pending: Sequence[Rerun]) -> bool:
        return decided(evidence, suite.policy, [*done, *pending])

    for turn in turns:
        if done and (any(rerun.run.finding or rerun.run.whole for rerun in done) or is_decided([])):
            break
        context.log.line(f"{suite.title}: {_purpose(turn)}")
        revisions = [_revision_for(request, suite, evidence.comparison) for request in turn]
        done += await _run_side_by_side(turn, revisions, is_decided, platform, context)
    return done


async def _run_side_by_side(
    requests: Sequence[RunRequest],
    revisions: Sequence[Revision],
    is_decided: Callable[[Sequence[Rerun]], bool],
    platform: Platform,
    context: Context,
) -> list[Rerun]:
    """One Rerun for each request. What goes wrong with a run becomes its finding."""
    reruns = [Rerun(request, Run()) for request in requests]
    waiting: list[Handle] = []
    last_judged: list[Rerun] = []
    was_decided = False

    def may_stop() -> bool:
        nonlocal last_judged, was_decided
        # Judging a large suite takes time, and most polls bring nothing new.
        if reruns != last_judged:
            last_judged, was_decided = list(reruns), is_decided(reruns)
        return was_decided

    def wake_the_others() -> None:
        # A run is always awaited until its first result, so one without any is left to its polls.
        with_results = [handle for handle in waiting if handle.run.cases]
        if with_results and may_stop():
            for handle in with_results:
                handle.wake()

    async def follow(index: int) -> None:
        def update(run: Run) -> None:
            reruns[index] = Rerun(requests[index], run)

        findings: list[Finding] = []
        with collecting(findings, context.log):
            async with await platform.start(requests[index], revisions[index]) as handle:
                waiting.append(handle)
                update(_as_shown(await handle.wait(update, lambda _: may_stop()), context))
                waiting.remove(handle)
                wake_the_others()
            goes_on = f"The further run `{handle.run.id}` was not awaited to its end, and goes on."
            reruns[index] = replace(reruns[index], note=_note_if_unfinished(handle, goes_on))
        if findings:
            update(replace(reruns[index].run, cases=(), finding=findings[0]))

    await asyncio.gather(*(follow(index) for index in range(len(requests))))
    return reruns


def _revision_for(request: RunRequest, suite: Suite, comparison: Comparison) -> Revision:
    if request.of_base and comparison.base is not None:
        return comparison.base
    return suite.target.revision


def _purpose(requests: Sequence[RunRequest]) -> str:
    runs = plural(len(requests), "more run")
    if requests[0].fills_history:
        return f"starting {runs} for `baseline-runs`"
    keys = {key for request in requests for key in request.keys}
    sides = " and ".join(dict.fromkeys("the base" if request.of_base else "this commit" for request in requests))
    return f"starting {runs} of {sides}, to settle {plural(len(keys), 'case') if keys else 'the suite'}"


def _as_shown(run: Run, context: Context) -> Run:
    return run if context.show_details else run.without_details()


def _note_if_unfinished(handle: Handle, goes_on: str) -> str | None:
    if not handle.unfinished:
        return None
    if handle.cancelled:
        return "The gate cancelled the run, so it cannot be resumed."
    if handle.cancelled is None:
        return goes_on
    return f"The platform did not confirm the request to cancel. {goes_on}"


async def _previous_run(run_id: str, platform: Platform, context: Context) -> Run | None:
    # It is only shown, so no trouble with it may touch the verdict.
    with collecting([], context.log):
        previous = await platform.previous(run_id)
        return previous.without_details() if previous else None
    return None


async def _difference(first: _FirstRun) -> Difference | None:
    run = first.run
    if not first.previous or not run:
        return None
    with suppress(TimeoutError):
        previous = await asyncio.wait_for(first.previous, _PREVIOUS_RUN_SECONDS if run.finished else 0)
        if previous and previous.finished and not previous.finding and run.cases:
            return difference(previous, run)
    return None


async def _result(suite: Suite, first: _FirstRun, evidence: Evidence, judgement: Judgement) -> SuiteResult:
    run, comparison = evidence.run, evidence.comparison
    notes = [*(run.notes if run else ()), *comparison.notes, *first.notes]
    notes += [rerun.note for rerun in evidence.reruns if rerun.note]
    if missing := runs_to_fill(evidence, suite.policy):
        notes.append(f"The history is still {plural(missing, 'run')} short of `baseline-runs`.")
    elif evidence.out_of_time:
        notes.append("`timeout` left no time for further runs that would have made the verdict surer.")
    return SuiteResult(
        suite.title,
        suite.subject,
        suite.policy,
        judgement,
        notes=tuple(dict.fromkeys(notes)),
        difference=await _difference(first),
    )


def _new_runs(suite: Suite, evidence: Evidence, judgement: Judgement, began: datetime) -> SuiteHistory | None:
    comparison = evidence.comparison
    if comparison.history is None or not comparison.records:
        return None
    at = check_time(comparison.history, comparison, began, tests_commit=evidence.of_commit)
    return recorded(evidence, judgement, suite.policy, at, suite.subject.scope)
