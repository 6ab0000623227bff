"""The sentences about one suite, in our own words. Outside text goes through `quote`."""

from collections.abc import Iterator, Sequence

from gate.model.case import Outcome
from gate.model.reason import Reason
from gate.model.run import Run
from gate.model.text import plural
from gate.report.figures import seconds
from gate.report.result import SuiteResult
from gate.report.wording import Quote, names
from gate.rules.classification import UNDER_SUSPICION, Classification
from gate.rules.judgement import JudgedCase
from gate.rules.marks import PASS, graded
from gate.rules.threshold import passes_needed

_STEADY_RUNS = 5
_OF_THE_BASE = (Classification.BROKEN_ON_BASE, Classification.FAILS_ON_BASE)


def tested(result: SuiteResult, quote: Quote) -> str | None:
    run, basis = result.run, result.basis
    if not run or not run.cases:
        return None
    version = f" (agent version {quote(run.version)})" if run.version else ""
    files = " and ".join(map(quote, result.subject.files))
    if not files:
        return f"Tested the agent as it is deployed{version}, not a file of this commit."
    if not run.tested:
        return f"It is not proven that this commit's {files} is what ran{version}."
    if basis.same_as_base:
        return f"Tested this commit's {files}{version}. It is the same as on the base, so it broke nothing."
    if basis.ran_base:
        other = "the live agent" if basis.base_is_live else "the base's file"
        return f"Tested this commit's {files}{version}, with {other} to compare."
    return f"Tested this commit's {files}{version}."


def warnings(result: SuiteResult, quote: Quote) -> Iterator[str]:
    """What the top of even a green report must say."""
    judgement, basis, run = result.judgement, result.basis, result.run
    if basis.starts_history and judgement.counts:
        yield "Regressions were not checked: there is no history yet, and this run starts it."
    if basis.fell_back and basis.branch:
        yield f"The base branch has no history, so that of {quote(basis.branch)} was used."
    suspects = _named(result, *UNDER_SUSPICION, Classification.SUSPECT)
    if suspects and not judgement.verdict.is_red:
        yield f"⚠️ Still under suspicion, though not enough to block: {names(suspects, quote)}."
    if run and run.finished and run.missing:
        yield f"{plural(run.missing, 'result')} never arrived, counted as ungraded."
    yield from result.notes
    if toss := result.coin_toss:
        yield (
            f"The base branch itself missed `min-pass-rate` in {toss.misses} of its last {toss.runs} runs, so that "
            f"threshold is a coin toss. Set `min-pass-rate: {toss.safe_rate}%`, and let `max-regressions` guard "
            "single cases."
        )


def good_news(result: SuiteResult, quote: Quote) -> Iterator[str]:
    if fixed := _named(result, Classification.FIXED):
        yield f"✨ Fixed by this change: {names(fixed, quote)}."
    if passing := _named(result, Classification.PASSES_NOW):
        yield f"Failing on the base branch but passing here, in too few runs to be sure: {names(passing, quote)}."
    if steady := sorted(judged.case.name for judged in result.judgement.cases if _may_leave_quarantine(judged)):
        yield f"Passing steadily, so ready to leave `quarantine`: {names(steady, quote)}."


def _may_leave_quarantine(judged: JudgedCase) -> bool:
    steady = judged.record is not None and graded(judged.record.strip).endswith(PASS * _STEADY_RUNS)
    return judged.quarantined and judged.case.outcome is Outcome.PASSED and steady


def _named(result: SuiteResult, *classifications: Classification) -> list[str]:
    cases = result.judgement.cases
    return sorted(each.case.name for each in cases if each.classification in classifications and not each.quarantined)


def remedies(result: SuiteResult) -> list[str]:
    judgement = result.judgement
    found = [found.remedy for found in judgement.findings if judgement.verdict.is_red]
    if _inherited(result):
        return ["The base fails the same cases, so this change is not at fault. Fix them there, or `quarantine` them."]
    return list(dict.fromkeys(found))


def _inherited(result: SuiteResult) -> bool:
    """Whether the threshold or `critical` fails only through cases that the base fails too."""
    judgement, counts = result.judgement, result.judgement.counts
    reasons = {found.reason for found in judgement.findings}
    if not counts or not reasons or not reasons <= {Reason.BELOW_THRESHOLD, Reason.CRITICAL_FAILED}:
        return False
    failed = [each for each in judgement.cases if each.case.outcome is Outcome.FAILED and not each.quarantined]
    own = [each for each in failed if each.classification not in _OF_THE_BASE]
    within_threshold = counts.total - counts.ungraded - len(own) >= passes_needed(counts, result.policy)
    return within_threshold and not any(each.critical for each in own) and not result.basis.on_base


def movements(result: SuiteResult) -> list[tuple[str, Sequence[str]]]:
    """Named groups of cases that changed, against the history or else the agent's previous run."""
    groups: dict[str, Sequence[str]]
    if moved := result.difference:
        groups = {
            "Now failing": moved.now_failing,
            "Now passing": moved.now_passing,
            "New": moved.added,
            "Removed": moved.removed,
        }
    else:
        groups = {
            "New": _named(result, Classification.NEW),
            "Removed": result.judgement.removed,
        }
    return [(label, found) for label, found in groups.items() if found]


def spending(result: SuiteResult) -> str | None:
    if not result.extra_runs or not result.run:
        return None
    lengths = 1 + result.extra_cases / max(result.run.total, 1)
    return f"{plural(1 + len(result.extra_runs), 'run')}, {lengths:.2f} suite-lengths in all"


def facts(result: SuiteResult, commit: str | None) -> list[tuple[str, str]]:
    """All of it is outside text."""
    run, basis = result.run or Run(), result.basis
    latencies = sorted(case.latency_ms / 1000 for case in run.cases if case.latency_ms)
    parts = {
        "Agent": result.run and " ".join(filter(None, [result.subject.platform, result.subject.agent_id, run.version])),
        "SHA-256 of what was tested": run.tested,
        "History": basis.history_runs and plural(basis.history_runs, "run"),
        "Spent": spending(result),
        "Model": run.model,
        "Tokens": run.tokens and f"{run.tokens:,}",
        "Latency": latencies and f"median {seconds(latencies[len(latencies) // 2])}, slowest {seconds(latencies[-1])}",
        "Duration": run.seconds and seconds(run.seconds),
        "Commit": commit and commit[:7],
        "Run": run.id,
    }
    return [(label, str(text)) for label, text in parts.items() if text]
