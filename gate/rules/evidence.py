"""All that is known of one suite."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gate.history.baseline import Baseline
from gate.history.model import keys_of
from gate.model.reason import Finding
from gate.model.run import Case, Run, RunRequest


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
class Rerun:
    """A run after the first. It bears on regressions only."""

    request: RunRequest
    run: Run


@dataclass(frozen=True)
class Evidence:
    first: Run | None = None
    baseline: Baseline | None = None
    situation: Situation = field(default_factory=Situation)
    reruns: tuple[Rerun, ...] = ()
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
        return sum(self.cost(rerun.request) for rerun in self.reruns if not rerun.request.fills_history)

    def after(self, reruns: Sequence[Rerun]) -> "Evidence":
        """With the runs of one more round."""
        confirming = not all(rerun.request.fills_history for rerun in reruns)
        return replace(self, reruns=(*self.reruns, *reruns), rounds=self.rounds + int(confirming))

    def cost(self, request: RunRequest) -> int:
        chosen = self.situation.chooses_cases and request.keys
        return (len(request.keys) if chosen else self.size) * request.repeats

    def results(self, rerun: Rerun) -> dict[str, list[Case]]:
        """An extra run's cases under the first run's keys. A run with a finding is trusted with none."""
        run = rerun.run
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
