"""How a run differs from the agent's previous one."""

from dataclasses import dataclass

from gate.history.model import ABSENT, FAIL, PASS, UNGRADED, name_in, outcomes_of
from gate.model.run import Run


@dataclass(frozen=True)
class Difference:
    """How a run differs from the agent's previous one. Shown only: that run may be anyone's."""

    url: str | None
    passed: int
    total: int
    now_failing: tuple[str, ...]
    now_passing: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def difference(previous: Run, run: Run) -> Difference:
    old, new = outcomes_of(previous), outcomes_of(run)

    def moved(before: str, after: str) -> tuple[str, ...]:
        keys = (key for key in sorted({*old, *new}) if old.get(key, ABSENT) in before and new.get(key, ABSENT) in after)
        return tuple(map(name_in, keys))

    present = PASS + FAIL + UNGRADED
    return Difference(
        previous.url,
        passed=[*old.values()].count(PASS),
        total=previous.total,
        now_failing=moved(PASS, FAIL),
        now_passing=moved(FAIL, PASS),
        added=() if previous.missing else moved(ABSENT, present),
        removed=() if run.missing else moved(present, ABSENT),
    )
