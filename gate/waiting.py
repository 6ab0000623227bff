"""Polls a run until it ends, and keeps what is known of it when the wait is cut short."""

from collections.abc import Callable
from dataclasses import replace

from gate.deadline import CUT_SHORT, now
from gate.pacing import BLIND_GAP, LONGEST_GAP, SHORTEST_GAP, Pacer
from gate.platforms.protocol import Platform
from gate.reasons import Finding, Problem, Reason, finding
from gate.run import Run

MISSING_SECONDS = 30
"""How long a run that we know exists may answer 404, as a lagging replica would."""
SETTLING_SECONDS = 120
"""How long results may trail a run's end. Vapi's own client allows the same."""
_SURVIVABLE = (Reason.UNREACHABLE, Reason.WRONG_ADDRESS)


async def wait(
    platform: Platform,
    run: Run,
    *,
    ours: bool,
    on_progress: Callable[[Run], None],
    doomed: Callable[[Run], bool] | None = None,
) -> Run:
    """Return the finished run, or its last known state. The wait ends early once `doomed` says so."""
    if run.finished or not run.id:
        return run
    poller = _Poller(platform, run.id, known=ours)
    pacer, began, gap = Pacer(), now(), SHORTEST_GAP if ours else 0
    settled_by, answered_at = float("inf"), float("-inf")
    try:
        while True:
            await poller.pause(gap)
            asked_at, requests = now(), platform.api.requests
            run = _merge(run, await poller.poll())
            on_progress(run)
            if run.settling:
                settled_by = min(settled_by, now() + SETTLING_SECONDS)
            if run.finished or now() >= settled_by:
                return replace(run, finished=True)
            if doomed and doomed(run):
                return run
            gap = min(pacer.gap(now() - began, len(run.cases), run.total), BLIND_GAP if doomed else LONGEST_GAP)
            # Counted from the request, not the reply; a poll of several pages waits for each.
            floor = SHORTEST_GAP * min(platform.api.requests - requests, 8)
            gap = max(gap, floor) - (now() - asked_at)
            # A poll may arrive late, but not after its reply: so the server never sees three in a second.
            gap, answered_at = max(gap, answered_at + 1 - now()), now()
    except Problem as problem:
        return replace(run, problem=poller.explain(problem.finding, run))


def _merge(before: Run, after: Run) -> Run:
    # Some facts come only with the start. A total that shrinks must not make lost cases vanish.
    return replace(
        after,
        total=max(before.total, after.total),
        url=after.url or before.url,
        notes=tuple(dict.fromkeys(before.notes + after.notes)),
    )


class _Poller:
    def __init__(self, platform: Platform, run_id: str, *, known: bool) -> None:
        self._platform, self._run_id, self._known = platform, run_id, known
        self._deadline = platform.api.deadline
        self._trouble: tuple[str, ...] = ()

    async def pause(self, seconds: float) -> None:
        # One last look just before the deadline, lest a finished run be called a timeout.
        last_look = self._deadline.remaining - 1
        await self._deadline.sleep(min(seconds, last_look) if last_look >= SHORTEST_GAP else seconds)

    async def poll(self) -> Run:
        lost_at = float("inf")
        while True:
            try:
                run = await self._platform.poll(self._run_id)
            except Problem as problem:
                if problem.reason is Reason.RUN_NOT_FOUND and self._known:
                    lost_at = min(lost_at, now() + MISSING_SECONDS)
                    if now() >= lost_at:
                        raise Problem(Reason.RUN_LOST) from None
                elif problem.reason not in _SURVIVABLE:
                    raise
                self._trouble = problem.finding.quotes
                await self.pause(1 if problem.reason is Reason.RUN_NOT_FOUND else BLIND_GAP)
            else:
                self._known, self._trouble = True, ()
                return run

    def explain(self, found: Finding, run: Run) -> Finding:
        if found.reason not in CUT_SHORT:
            return found
        cause = f"{found.cause} {len(run.cases)} of {run.total} cases were done."
        return finding(found.reason, *(found.quotes or self._trouble), cause=cause)
