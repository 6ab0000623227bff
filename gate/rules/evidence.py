"""All that is known of one suite."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gate.history.baseline import Baseline
from gate.history.model import SuiteHistory, keys_of
from gate.model.reason import Finding
from gate.model.run import Case, Run, RunRequest
from gate.model.target import Capabilities, CiContext, Revision


@dataclass(frozen=True)
class Comparison:
    """What a suite's run is compared with: the history, the base, both or neither."""

    ci: CiContext = field(default_factory=CiContext)
    history: SuiteHistory | None = None
    """None if no history was read."""
    baseline: Baseline | None = None
    history_branch: str | None = None
    """The branch whose history it is. None for a file."""
    history_error: Finding | None = None
    records: bool = False
    """Whether this check adds to the history. One that could not be read is never written over."""
    base: Revision | None = None
    """None if the base cannot be run."""
    same_as_base: bool = False
    """Whether the base's revision is this commit's too."""
    notes: tuple[str, ...] = ()

    @property
    def runs_base(self) -> bool:
        return self.base is not None and not self.same_as_base

    @property
    def base_is_live(self) -> bool:
        return self.base is not None and not self.base

    @property
    def borrows_history(self) -> bool:
        """Whether the history is the default branch's, since the base branch has none."""
        return self.history_branch not in (None, self.ci.base_branch)

    @property
    def starts_history(self) -> bool:
        return self.records and not self.baseline

    @property
    def history_runs(self) -> int:
        return self.baseline.runs(partial=True) if self.baseline else 0


@dataclass(frozen=True)
class Rerun:
    """A run after the first. It bears on regressions only."""

    request: RunRequest
    run: Run
    note: str | None = None
    """What became of it, if it was not awaited to its end."""


@dataclass(frozen=True)
class Evidence:
    first: Run | None = None
    comparison: Comparison = field(default_factory=Comparison)
    capabilities: Capabilities = field(default_factory=Capabilities)
    may_start: bool = True
    """False with `run-id`."""
    of_files: bool = False
    """Whether this commit's files are to be tested, and not the agent as it is deployed."""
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
        chosen = self.capabilities.chooses_cases and request.keys
        return (len(request.keys) if chosen else self.size) * request.repeats

    def results(self, rerun: Rerun) -> dict[str, list[Case]]:
        """An extra run's cases under the first run's keys. A run with a finding is trusted with none."""
        run = rerun.run
        found: dict[str, list[Case]] = defaultdict(list)
        if run.finding or not self.first:
            return found
        if self.capabilities.chooses_cases:
            for case in run.cases:
                found[case.history_key].append(case)
            return found
        # Cases that share a name cannot be told apart until all of them are in.
        awaited = Counter(case.key for case in self.first.cases) - Counter(case.key for case in run.cases)
        for key, case in zip(keys_of(run.cases), run.cases, strict=True):
            if run.finished or case.key not in awaited:
                found[key].append(case)
        return found
