"""All that is known of one suite."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gate.history.baseline import Baseline
from gate.history.model import SuiteHistory, Tally, keys_of
from gate.model.policy import Policy
from gate.model.reason import Finding
from gate.model.run import Case, Outcome, Run, RunRequest
from gate.model.target import Capabilities, CiContext, Revision

_MOST_ROUNDS = 10
"""Ends a check whose reruns keep losing their results, which could otherwise go on for hundreds of small rounds."""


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
    base_files: Revision | None = None
    """The base's files, also where they are not run. Empty if they are new, and None if they are unknown."""
    same_as_base: bool = False
    """Whether the base's revision is this commit's too."""
    base_doubt: Finding | None = None
    """Why the base's runs may share a part of the change, so that their failures excuse nothing."""
    other_changes: bool = False
    """Whether the change may reach the agent by other ways than the tested files, and so on both sides."""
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

    @property
    def exists(self) -> bool:
        return self.baseline is not None or self.runs_base

    @property
    def waived(self) -> bool:
        """Whether there is nothing to compare with, and no set-up could have given this check anything."""
        return not self.exists and (self.records or self.same_as_base)


@dataclass(frozen=True)
class Rerun:
    """A run after the first."""

    request: RunRequest
    run: Run
    note: str | None = None
    """What became of it, if it was not awaited to its end."""


@dataclass(frozen=True)
class Sample:
    """One run's results, under the keys of the history."""

    results: Mapping[str, Sequence[Case]]
    of_base: bool = False
    whole: bool = True
    """Whether it ran the suite, and not cases that were chosen for their failures."""
    finished: bool = True
    absent: frozenset[str] = frozenset()
    """The cases that were asked for, and that this side does not have."""

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        return {key: tally_in(cases) for key, cases in self.results.items()}


_OF_ONE = {Outcome.PASSED: Tally(passed=1), Outcome.FAILED: Tally(failed=1), Outcome.UNGRADED: Tally()}
"""Most cases have a single result, and a large suite is tallied in every round."""


def tally_in(cases: Sequence[Case]) -> Tally:
    if len(cases) == 1:
        return _OF_ONE[cases[0].outcome]
    outcomes = [case.outcome for case in cases]
    return Tally(outcomes.count(Outcome.PASSED), outcomes.count(Outcome.FAILED))


def mostly_graded(run: Run) -> bool:
    ungraded = run.missing + sum(case.outcome is Outcome.UNGRADED for case in run.cases)
    return 2 * ungraded < run.total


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
    out_of_time: bool = False
    """Whether `timeout` left no room for runs that were wanted. Unlikely breaks then hold no merge."""
    earlier_samples: tuple[Sample, ...] = ()
    """Kept from round to round, so that the results of a large run are grouped only once."""

    def after(self, reruns: Sequence[Rerun]) -> "Evidence":
        """With the runs of one more round."""
        confirming = not all(rerun.request.fills_history for rerun in reruns)
        samples = (*self.samples, *map(self._sample, reruns))
        return replace(
            self, reruns=(*self.reruns, *reruns), rounds=self.rounds + int(confirming), earlier_samples=samples
        )

    @property
    def size(self) -> int:
        return self.first.total if self.first else 0

    @property
    def runs(self) -> list[Run]:
        """Of both sides, in the order of `samples`."""
        return [self.first, *(rerun.run for rerun in self.reruns)] if self.first else []

    @property
    def of_commit(self) -> bool:
        """Whether anything of the commit is tested."""
        return self.of_files or self.capabilities.built_from_commit or self.capabilities.runs_checkout

    @cached_property
    def chooses_cases(self) -> bool:
        """A command may turn out to ignore which cases it is asked for."""
        return self.capabilities.chooses_cases and not any(map(_ran_other_cases, self.reruns))

    def cost(self, rerun: Rerun) -> int:
        """In runs of a single case."""
        request = rerun.request
        if not self.capabilities.chooses_cases or not request.keys:
            return self.size * request.repeats
        return max(self.size, rerun.run.total) if _ran_other_cases(rerun) else len(request.keys) * request.repeats

    def budget(self, policy: Policy) -> int:
        """How many runs of a single case `confirm-runs` can still pay for."""
        return policy.confirm_runs * self.size - self._spent if self.rounds < _MOST_ROUNDS else 0

    @cached_property
    def _spent(self) -> int:
        return sum(self.cost(rerun) for rerun in self.reruns if not rerun.request.fills_history)

    @property
    def base_doubt(self) -> Finding | None:
        doubts = (rerun.run.doubt for rerun in self.reruns if rerun.request.of_base)
        return self.comparison.base_doubt or next(filter(None, doubts), None)

    @cached_property
    def base_keys(self) -> frozenset[str] | None:
        """The base's whole suite, where the platform has listed it."""
        listed = next((run.base_cases for run in self.runs if run.base_cases is not None), None)
        return None if listed is None else frozenset(keys_of(listed))

    @cached_property
    def samples(self) -> tuple[Sample, ...]:
        """The first run's, and then one for each rerun."""
        if self.earlier_samples:
            return self.earlier_samples
        cases = self.first.cases if self.first else ()
        first = Sample({key: (case,) for key, case in zip(keys_of(cases), cases, strict=True)})
        return (first, *map(self._sample, self.reruns))

    def whole_runs(self, *, of_base: bool) -> list[Sample]:
        return [each for each in self.samples if each.whole and each.finished and each.of_base == of_base]

    @cached_property
    def cases(self) -> dict[str, Case]:
        """Each case's first result with a grade, if it has one. A result that was lost is taken from a later run."""
        cases = {key: case for key, [case] in self.samples[0].results.items()}
        if len(cases) >= self.size and all(case.outcome is not Outcome.UNGRADED for case in cases.values()):
            return cases
        for sample in self.samples[1:]:
            if sample.of_base:
                continue
            for key, results in sample.results.items():
                for case in results:
                    if key not in cases and len(cases) < self.size:
                        cases[key] = case
                    elif key in cases and cases[key].outcome is Outcome.UNGRADED:
                        cases[key] = cases[key] if case.outcome is Outcome.UNGRADED else case
        return cases

    @cached_property
    def run(self) -> Run | None:
        """The first run, with its gaps filled."""
        return replace(self.first, cases=tuple(self.cases.values())) if self.first and self.reruns else self.first

    def _sample(self, rerun: Rerun) -> Sample:
        request, run = rerun.request, rerun.run
        if run.finding or not self.first:
            return Sample({}, request.of_base, whole=False, finished=False)
        results: dict[str, list[Case]] = defaultdict(list)
        if self.capabilities.chooses_cases:
            whole = not request.keys or _ran_other_cases(rerun)
            for case in run.cases:
                results[case.history_key].append(case)
        else:
            # Some platforms run only the part of the suite that holds the requested cases.
            whole = not request.keys or run.total >= self.size
            # Cases that share a name cannot be told apart until all of them are in.
            awaited = () if run.finished else _names(self.first) - _names(run)
            for key, case in zip(keys_of(run.cases), run.cases, strict=True):
                if case.key not in awaited:
                    results[key].append(case)
        absent: set[str] = set()
        if request.of_base and run.finished and not run.missing:
            requested = set(request.keys)
            absent = {case.history_key for case in self.first.cases if whole or case.key in requested} - results.keys()
        return Sample(dict(results), request.of_base, whole, run.finished, frozenset(absent))


def _names(run: Run) -> Counter[str]:
    return Counter(case.key for case in run.cases)


def _ran_other_cases(rerun: Rerun) -> bool:
    return bool(rerun.request.keys) and rerun.run.whole
