"""A suite that shrinks is not a better suite."""

from collections.abc import Iterator, Sequence

from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.run import Run
from gate.model.text import plural
from gate.rules.baseline import Baseline
from gate.rules.evidence import Evidence
from gate.rules.judgement import JudgedCase


def removed_keys(run: Run, cases: Sequence[JudgedCase], baseline: Baseline | None) -> list[str]:
    if not baseline or run.missing or run.partial:
        return []
    return sorted(baseline.expected - {judged.key for judged in cases})


def size_rule(run: Run, removed: int, evidence: Evidence, policy: Policy) -> Iterator[Finding]:
    if policy.min_cases and 0 < run.total < policy.min_cases:
        cause = f"The run has {plural(run.total, 'case')}, and `min-cases` is {policy.min_cases}."
        yield finding(Reason.SUITE_TOO_SMALL, cause=cause)
    if policy.max_regressions is None or evidence.situation.on_base or not evidence.baseline:
        return
    expected = len(evidence.baseline.expected)
    if removed and 2 * removed >= expected:
        yield finding(Reason.SUITE_SHRANK, cause=f"The run lacks {removed} of the base branch's {expected} cases.")
