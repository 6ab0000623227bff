"""All that is known of one suite."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gate.model.case import Case
from gate.model.finding import Finding
from gate.model.order import Order
from gate.model.run import Run
from gate.rules.baseline import Baseline
from gate.rules.marks import keys_of


@dataclass(frozen=True)
class Situation:
    """What the platform can do, and whose commit is tested."""

    chooses_cases: bool = False
    most_repeats: int = 1
    may_start: bool = True
    of_files: bool = False
    """This commit's files are to be tested, and not the agent as it is deployed."""
    runs_base: bool = False
    same_as_base: bool = False
    """The base's revision is this commit's too, so the commit cannot have broken anything."""
    on_base: bool = False
    records: bool = False
    """This check adds to the history."""
    commit: str | None = None
    job: int | None = None
    borrows_history: bool = False
    """The history is the default branch's, since the base branch has none."""


@dataclass(frozen=True)
class ExtraRun:
    """A run after the first. It bears on regressions only."""

    order: Order
    run: Run


@dataclass(frozen=True)
class Evidence:
    first: Run | None = None
    baseline: Baseline | None = None
    situation: Situation = field(default_factory=Situation)
    extra_runs: tuple[ExtraRun, ...] = ()
    rounds: int = 0
    """How many times the gate has waited for confirming runs."""
    findings: tuple[Finding, ...] = ()
    """What went wrong before the first run, or around it."""

    @property
    def size(self) -> int:
        return self.first.total if self.first else 0

    @property
    def spent(self) -> int:
        """The runs of single cases that were paid from `confirm-runs`."""
        return sum(self.cost(extra.order) for extra in self.extra_runs if not extra.order.fills_history)

    def after(self, extras: Sequence[ExtraRun]) -> "Evidence":
        """With the runs of one more round."""
        confirming = not all(extra.order.fills_history for extra in extras)
        return replace(self, extra_runs=(*self.extra_runs, *extras), rounds=self.rounds + int(confirming))

    def cost(self, order: Order) -> int:
        chosen = self.situation.chooses_cases and order.keys
        return (len(order.keys) if chosen else self.size) * order.repeats

    def results(self, extra: ExtraRun) -> dict[str, list[Case]]:
        """An extra run's cases under the first run's keys. A run with a finding is trusted with none."""
        run = extra.run
        found: dict[str, list[Case]] = defaultdict(list)
        if run.finding or not self.first:
            return found
        if self.situation.chooses_cases:
            for case in run.cases:
                found[case.history_key].append(case)
            return found
        # Cases that share a name cannot be told apart until all of them are in.
        awaited = Counter(case.key for case in self.first.cases) - Counter(case.key for case in run.cases)
        for key, case in zip(keys_of(run.cases), run.cases, strict=True):
            if run.finished or case.key not in awaited:
                found[key].append(case)
        return found
