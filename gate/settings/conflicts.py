"""Settings that are each valid, but cannot be honoured together."""

from collections.abc import Collection, Iterator, Sequence
from itertools import permutations

from gate.rules.names import casefolded
from gate.settings.step import Step
from gate.settings.suite import Suite


def conflicts(suite: Suite, step: Step, *, in_actions: bool) -> Iterator[tuple[str, str]]:
    """Each setting at fault, with what is wrong."""
    policy = suite.policy
    if set(policy.critical) & set(policy.quarantine):
        yield "quarantine", "an entry is also in critical. Keep it in one of them."
    if policy.max_regressions is not None and not (in_actions or step.history_file or suite.base_file):
        also = ", or base-file" if suite.may_run_base else ""
        yield "max-regressions", f"it needs something to compare with. Set history-file{also}."
    if policy.baseline_runs > 1 and not step.history_file:
        yield "baseline-runs", "the runs would be kept nowhere. Set history-file."
    if policy.baseline_runs > 1 and suite.run_id:
        yield "baseline-runs", "run-id starts no run. Remove one of the two."
    if suite.base_file and not suite.may_run_base:
        needs = "max-regressions, no run-id, and a file that the gate can send to this platform"
        yield "base-file", f"it would not be run: that needs {needs}. Remove it."


def conflicts_between(suites: Sequence[Suite], inputs: Collection[str]) -> Iterator[tuple[str, str]]:
    suites = [suite for suite in suites if suite.agent_id]
    if len({suite.platform for suite in suites}) > 1:
        for name, variable in (("api-key", "CHATVIA_API_KEY"), ("base-url", "CHATVIA_BASE_URL")):
            if name in inputs:
                yield name, f"it cannot serve several platforms. Set {variable} and the like instead."
    yield from _overwritten(suites)
    titles: dict[str, str] = {}
    for suite in suites:
        if twin := titles.get(suite.subject.digest):
            yield "suites", f"{twin!r} is listed twice and would be paid for twice. Keep one."
        elif casefolded(suite.title) in map(casefolded, titles.values()):
            yield "suites", f"two are named {suite.title!r}. Give each its own name."
        titles[suite.subject.digest] = suite.title


def _overwritten(suites: Sequence[Suite]) -> Iterator[tuple[str, str]]:
    """Suites run side by side, so an agent that one overwrites must be of no use to another."""
    for suite, other in permutations(suites, 2):
        overwritten = (suite.target.options.overwrites or "").lower()
        if overwritten in (other.agent_id.lower(), (other.target.options.overwrites or "-").lower()):
            yield (
                "suites",
                f"the agent {overwritten!r} is overwritten by one suite and used by another. Give each its own.",
            )
