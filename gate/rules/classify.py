"""Sets each case beside its history and its results on the base, classifies it, and says which runs it still needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from gate.history.baseline import PASSES_TO_RECOVER, CaseHistory, is_steady
from gate.history.model import Tally
from gate.model.policy import Policy
from gate.model.reason import Finding, Reason, finding
from gate.model.run import Case, Outcome
from gate.rules.case_test import BLOCKING_ODDS, EXCUSING_LEAD, MOST_RESULTS, UNSETTLED_ODDS, CaseTest, Results, State
from gate.rules.evidence import Comparison, Evidence, Sample, mostly_graded, tally_in
from gate.rules.matching import matcher

TRIES_FOR_A_GRADE = 3
"""How often a case is run for a grade, where an error could not be blamed on the change anyway."""
_FEWEST_CONTROLS, _WORKING_SHARE = 3, 1 / 3
"""The base works if it passes this share of what the change passes: in a whole run, or in at least so many cases."""


class Classification(StrEnum):
    """From worst to best. The values are public, in the JSON report."""

    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """It may have broken, and the runs that would tell were not made."""
    UNPROVEN = "unproven"
    """It looks broken, but the budget ended before that was sure."""
    DOUBTED = "doubted"
    """It fails, and the base's own failures neither excuse it nor leave the change to blame."""
    NO_BASELINE = "no-baseline"
    SUSPECT = "suspect"
    """It failed every run, but its record on the base is too weak to call that a break."""
    NOT_RERUN = "not-rerun"
    """It failed once, and was not run again."""
    NEW = "new"
    BROKEN_ON_BASE = "broken-on-base"
    FAILS_ON_BASE = "fails-on-base"
    """It fails with the base's revision too."""
    FLAKY = "flaky"
    """It both failed and passed on the change."""
    PASSES_NOW = "passes-now"
    """It fails on the base branch and passed here, in too few runs to call it fixed."""
    FIXED = "fixed"


UNDER_SUSPICION = (Classification.UNCONFIRMED, Classification.UNPROVEN, Classification.DOUBTED)
"""Any of these could be a regression, so they count against `max-regressions` as unknown."""
OF_THE_BASE = (Classification.BROKEN_ON_BASE, Classification.FAILS_ON_BASE)


@dataclass(frozen=True, slots=True)
class Need:
    """The further results that a question needs, of each side."""

    change: int = 0
    base: int = 0
    whole: bool = False
    """Whether they must come from runs of the whole suite."""
    odds: float = 0
    """The likeliest break is served first."""


@dataclass(frozen=True, slots=True)
class JudgedCase:
    case: Case
    """Its first result with a grade, or else its first result."""
    critical: bool = False
    quarantined: bool = False
    key: str = ""
    """Its key in the history."""
    record: CaseHistory | None = None
    repeats: tuple[Case, ...] = ()
    """Its other results on the change."""
    on_base: tuple[Case, ...] = ()
    """Its results with the base's revision."""
    classification: Classification | None = None
    added: bool = False
    """Whether the change adds it to the suite."""
    need: Need | None = None
    doubt: Finding | None = None
    """Why it is `doubted`."""

    @property
    def tally(self) -> Tally:
        return tally_in((self.case, *self.repeats))

    @property
    def base_tally(self) -> Tally:
        return tally_in(self.on_base)

    @property
    def regressed(self) -> bool:
        return self.classification is Classification.REGRESSED and not self.quarantined


def judged_cases(evidence: Evidence, policy: Policy) -> tuple[JudgedCase, ...]:
    critical_names, quarantine = matcher(policy.critical), matcher(policy.quarantine)
    classifier = _Classifier(evidence, policy)
    classifies = evidence.comparison.exists or policy.max_regressions is not None
    cases = []
    for key, case in evidence.cases.items():
        critical = critical_names.matches(case)
        judged = classifier.gathered(key, case, critical, quarantined=not critical and quarantine.matches(case))
        cases.append(classifier.classified(judged) if classifies else judged)
    if sum(each.regressed for each in cases) > (policy.max_regressions or 0):
        return tuple(map(_without_proof_of_the_base, cases))
    return tuple(cases)


def _without_proof_of_the_base(judged: JudgedCase) -> JudgedCase:
    """A check that has failed buys no proof that the base works, so a case that only awaits that is called as seen."""
    base = judged.base_tally
    if judged.need and not judged.need.change and not base.passed and base.failed >= EXCUSING_LEAD:
        return replace(judged, classification=Classification.FAILS_ON_BASE, need=None)
    return judged


def usable_history(record: CaseHistory | None, comparison: Comparison) -> Tally:
    """A case's record, unless it is broken or fresh runs of the base replace it."""
    if record is None or record.broken or (not is_steady(record.tally) and _base_knows_better(record, comparison)):
        return Tally()
    return record.tally


def _base_knows_better(record: CaseHistory, comparison: Comparison) -> bool:
    """Failures that may be an outage's, or another branch's, excuse nothing where the base can be run."""
    return comparison.runs_base and (record.provisional or comparison.borrows_history)


class _Side:
    """The results of the change, or those of the base, by case."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self.results: dict[str, list[Case]] = {}
        for sample in samples:
            for key, results in sample.results.items():
                self.results.setdefault(key, []).extend(results)

    def of(self, key: str, *, in_suite: bool = False) -> Sequence[Case]:
        if in_suite:
            return [case for sample in self._samples if sample.whole for case in sample.results.get(key, ())]
        return self.results.get(key, ())

    def passed_alone(self, key: str) -> bool:
        return tally_in(self.of(key)).passed > tally_in(self.of(key, in_suite=True)).passed

    def passes_only_in_suite(self, key: str) -> bool:
        in_suite = self.of(key, in_suite=True)
        return len(self.of(key)) > len(in_suite) and tally_in(in_suite).passed > 0 and not self.passed_alone(key)


class _Classifier:
    def __init__(self, evidence: Evidence, policy: Policy) -> None:
        self._evidence, self._policy, self._comparison = evidence, policy, evidence.comparison
        self._change = _Side([sample for sample in evidence.samples if not sample.of_base])
        self._base = _Side([sample for sample in evidence.samples if sample.of_base])
        self._absent_on_base = {key for sample in evidence.samples for key in sample.absent}
        if evidence.base_keys is not None:
            self._absent_on_base |= evidence.cases.keys() - evidence.base_keys
        self._in_repository = evidence.capabilities.cases_in_repository
        self._may_differ_alone = evidence.capabilities.cases_share_state and evidence.chooses_cases
        affordable = policy.confirm_runs * (evidence.size if evidence.chooses_cases else 1)
        self._test = CaseTest(max(evidence.size, 1), evidence.chooses_cases, self._comparison.runs_base, affordable)

    def gathered(self, key: str, case: Case, critical: bool, *, quarantined: bool) -> JudgedCase:
        baseline = self._comparison.baseline
        record = baseline.records.get(key) if baseline else None
        repeats, on_base = list(self._change.of(key)), tuple(self._base.of(key))
        repeats.remove(case)
        if self._in_repository and (on_base or key in self._absent_on_base):
            added = not on_base
        else:
            added = not record and self._history_knows_the_suite
        return JudgedCase(case, critical, quarantined, key, record, tuple(repeats), on_base, added=added)

    def classified(self, judged: JudgedCase) -> JudgedCase:
        record, tally, comparison = judged.record, judged.tally, self._comparison
        if tally.passed and not tally.failed:
            return self._passing(judged)
        if record and record.broken:
            if self._broke_it(record) and tally.failed >= tally.passed:
                return _as(judged, Classification.REGRESSED)
            if judged.quarantined or not _base_knows_better(record, comparison):
                return _as(judged, Classification.BROKEN_ON_BASE)
        if judged.quarantined:
            return _as(judged, Classification.NEW) if judged.added else judged
        if judged.added and (not comparison.runs_base or (self._in_repository and judged.key in self._absent_on_base)):
            return self._added(judged)
        if not comparison.runs_base and not record:
            return _as(judged, Classification.NO_BASELINE)
        return self._tested(judged)

    @cached_property
    def _history_knows_the_suite(self) -> bool:
        """Whether a case that the history lacks is new, and was not merely left out of its runs."""
        baseline, first = self._comparison.baseline, self._evidence.first
        return bool(baseline and first and baseline.runs(partial=first.partial))

    def _broke_it(self, record: CaseHistory) -> bool:
        """Running a job again must not excuse what that very commit broke. A terminal has no commits at all."""
        return self._comparison.ci.on_base and record.confirmed and record.since == self._comparison.ci.commit

    def _passing(self, judged: JudgedCase) -> JudgedCase:
        record = judged.record
        if not record or not (record.broken or (record.tally.failed and not record.tally.passed)):
            return _as(judged, Classification.NEW) if judged.added else judged
        lacking = PASSES_TO_RECOVER - judged.tally.passed
        if lacking <= 0:
            return _as(judged, Classification.FIXED)
        # The base branch buys the passes that end a break, so that the case is guarded again at once.
        lacking -= record.latest_passes
        recovers = record.broken and self._comparison.records and lacking > 0 and not judged.quarantined
        return replace(judged, classification=Classification.PASSES_NOW, need=Need(lacking) if recovers else None)

    def _added(self, judged: JudgedCase) -> JudgedCase:
        """Where the change brings its own cases, one that never passes is its fault."""
        if not self._in_repository or judged.tally.passed:
            return _as(judged, Classification.NEW)
        results = self._change.of(judged.key)
        failures = Tally(failed=sum(case.outcome is Outcome.FAILED or case.agent_error for case in results))
        if self._test.failed_enough(failures):
            return self._regressed(judged)
        need = Need(self._test.more_of_the_change(len(results)), odds=UNSETTLED_ODDS)
        return self._open(judged, need if failures.failed or len(results) < TRIES_FOR_A_GRADE else None)

    def _tested(self, judged: JudgedCase) -> JudgedCase:
        key, test = judged.key, self._test
        change, base = self._change.of(key), self._base.of(key)
        in_suite = self._may_differ_alone and self._passes_only_in_suite(key)
        if in_suite:
            test = replace(test, chooses_cases=False)
            if self._base.passed_alone(key) and len(change) < MOST_RESULTS:
                # It can pass alone, so it may only be flaky. One lone pass would show that for less than whole runs.
                return self._open(judged, Need(min(len(change) + 1, MOST_RESULTS - len(change))))
            change = self._change.of(key, in_suite=True)
            base = base if self._base.passed_alone(key) else self._base.of(key, in_suite=True)
        results = Results(usable_history(judged.record, self._comparison), tally_in(base), tally_in(change))
        if not results.change.passed and 2 * results.change.runs < len(change):
            # It mostly ends in an error, so the same test asks how often it gets a grade at all.
            history = judged.record.grades if judged.record else Tally()
            results = Results(history, _grades(base), _grades(change))
            if not self._comparison.runs_base:
                if judged.record and judged.record.keeps_erring:
                    return _as(judged, Classification.BROKEN_ON_BASE)
                if not self._is_the_agents_error(change):
                    return self._open(judged, Need(1) if len(change) < TRIES_FOR_A_GRADE else None)
        elif len(base) >= TRIES_FOR_A_GRADE and not results.base.runs and not results.change.passed:
            # More runs of a base that never gets a grade would tell nothing.
            if not all(case.agent_error for case in base):
                doubt = self._evidence.base_doubt
                return _doubted(judged, doubt) if doubt else _as(judged, Classification.UNCONFIRMED)
            results = results._replace(base=Tally(failed=len(base)))
        if not self._comparison.runs_base and not results.history.runs:
            return _as(judged, Classification.NO_BASELINE)

        state = self._test.state(results)
        if state is State.CLEARED:
            return self._cleared(judged, results)
        if state is State.BROKEN:
            return self._regressed(judged)
        need = Need(*test.next_runs(results), whole=in_suite, odds=test.odds(results))
        if not need.change + need.base and self._failed_only_alone(judged):
            need = replace(need, change=1, base=0, whole=True)
        # A case that the base passes alone should pass alone here too, so one pass in the suite does not clear it.
        may_rest = state is State.POSSIBLE and not (in_suite and self._base.passed_alone(key))
        if may_rest and (self._evidence.out_of_time or not self._affords(need)):
            return self._cleared(judged, results)
        return self._open(judged, need)

    def _passes_only_in_suite(self, key: str) -> bool:
        """Such a case may need an earlier one, so its lone repeats neither blame nor excuse."""
        sides = (self._change, self._base)
        return not self._change.passed_alone(key) and any(side.passes_only_in_suite(key) for side in sides)

    def _is_the_agents_error(self, results: Sequence[Case]) -> bool:
        """Without a base that is graded meanwhile, only the platform's word and the other cases rule out an outage."""
        errors = (case for case in results if case.outcome is Outcome.UNGRADED)
        return all(case.agent_error for case in errors) and self._first_is_mostly_graded

    @cached_property
    def _first_is_mostly_graded(self) -> bool:
        return self._evidence.first is not None and mostly_graded(self._evidence.first)

    def _failed_only_alone(self, judged: JudgedCase) -> bool:
        """Whether its repeats may fail for want of the other cases, as no second run of the suite has tried it."""
        if not self._may_differ_alone or self._change.passed_alone(judged.key):
            return False
        return len(self._change.of(judged.key, in_suite=True)) < 2

    def _regressed(self, judged: JudgedCase) -> JudgedCase:
        if self._failed_only_alone(judged):
            return self._open(judged, Need(change=1, whole=True, odds=BLOCKING_ODDS))
        return self._if_base_unsettled(judged) or _as(judged, Classification.REGRESSED)

    def _open(self, judged: JudgedCase, need: Need | None) -> JudgedCase:
        """A case without any grade gets no classification, and counts as unknown."""
        if need and self._affords(need):
            return replace(judged, classification=Classification.UNCONFIRMED if judged.tally.runs else None, need=need)
        if not judged.tally.runs:
            return judged
        if judged.tally.runs <= len(judged.repeats):
            return _as(judged, Classification.UNCONFIRMED)
        return self._if_base_unsettled(judged) or _as(judged, Classification.UNPROVEN)

    def _affords(self, need: Need) -> bool:
        price = 1 if self._evidence.chooses_cases and not need.whole else self._evidence.size
        return need.change + need.base > 0 and price <= self._evidence.budget(self._policy)

    def _if_base_unsettled(self, judged: JudgedCase) -> JudgedCase | None:
        comparison = self._comparison
        if judged.record and judged.record.unsettled and not (comparison.ci.on_base or comparison.runs_base):
            return _doubted(judged, finding(Reason.BASE_UNSETTLED))
        return None

    def _cleared(self, judged: JudgedCase, results: Results) -> JudgedCase:
        """Each excuse names its evidence."""
        if results.change.passed and judged.tally.passed:
            return _as(judged, Classification.FLAKY)
        if results.history.runs and not results.history.passed:
            return _as(judged, Classification.BROKEN_ON_BASE)
        if results.base_lead >= 0:
            return _as(judged, Classification.SUSPECT if judged.repeats else Classification.NOT_RERUN)
        if judged.record and judged.record.broken:
            return _as(judged, Classification.BROKEN_ON_BASE)
        if results.history.runs and self._test.state(results._replace(base=Tally())) is State.CLEARED:
            return _as(judged, Classification.FAILS_ON_BASE)
        return self._excused_by_the_base(judged, results.history)

    def _excused_by_the_base(self, judged: JudgedCase, history: Tally) -> JudgedCase:
        """A base that is itself broken, or that runs a part of the change, would excuse every break."""
        if doubt := self._evidence.base_doubt:
            return _doubted(judged, doubt)
        if self._comparison.other_changes and history.runs and is_steady(history):
            return _doubted(judged, SHARED_CHANGE)
        passed, tried = self._controls
        ran_whole = bool(self._evidence.whole_runs(of_base=True))
        works = passed > 0 and passed >= _WORKING_SHARE * tried
        if not ran_whole and (self._may_differ_alone or not works or passed < _FEWEST_CONTROLS):
            return self._open(judged, Need(base=1, whole=True))
        return _as(judged, Classification.FAILS_ON_BASE) if works else _doubted(judged, _BASE_FAILS_ALL)

    @cached_property
    def _controls(self) -> tuple[int, int]:
        """Of the cases that pass on the change and were run on the base: how many passed there, and their number."""
        tried = [results for key, results in self._base.results.items() if tally_in(self._change.of(key)).passed]
        return sum(tally_in(results).passed > 0 for results in tried), len(tried)


SHARED_CHANGE = finding(
    Reason.BASE_UNTRUSTED,
    cause="What passes steadily on the base branch fails with the base's file too. Something else that this change "
    "touches may have broken it for both files.",
    remedy="Check the change's other edits. If they cannot affect the agent, leave them out of `paths`. "
    "If the base branch is broken, run its job and then re-run this one.",
)
_BASE_FAILS_ALL = finding(
    Reason.BASE_UNTRUSTED,
    cause="The base fails nearly every case, so it is no comparison for the cases that fail here.",
    remedy="Check that the base works as it is committed, and is no template or LFS pointer. "
    "Otherwise fix the failing cases, or `quarantine` them.",
)


def _as(judged: JudgedCase, classification: Classification) -> JudgedCase:
    return replace(judged, classification=classification)


def _doubted(judged: JudgedCase, doubt: Finding) -> JudgedCase:
    return replace(judged, classification=Classification.DOUBTED, doubt=doubt)


def _grades(results: Sequence[Case]) -> Tally:
    graded = tally_in(results).runs
    return Tally(graded, len(results) - graded)
