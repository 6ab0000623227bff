"""What a report says of one suite as a whole: what was tested, what was not checked, what changed and what to do."""

import json
from collections.abc import Iterator, Sequence

from gate.history.model import PASS, graded
from gate.model.reason import Reason
from gate.model.run import Outcome, Run
from gate.model.text import one_line, percent, plural
from gate.report.cases import titles
from gate.report.result import SuiteResult
from gate.report.text import Quote, base_branch, base_revision, listed, names, seconds
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase
from gate.rules.usage import Measure, Usage

_STEADY_RUNS = 5
_MOST_NAMES = 10
_LONGEST_QUARANTINE_LINE = 2000


def tested(result: SuiteResult, quote: Quote) -> str | None:
    run, comparison = result.run, result.comparison
    if not run or not run.cases:
        return None
    version = f" (agent version {quote(run.version)})" if run.version else ""
    files = " and ".join(map(quote, result.subject.files))
    if files and not run.tested:
        return f"It is not proven that this commit's {files} is what ran{version}."
    if files:
        subject = f"this commit's {files}"
    elif result.capabilities.runs_checkout:
        subject = "this checkout"
    else:
        return f"Tested the agent as it is deployed{version}, not a file of this commit."
    if comparison.same_as_base:
        return f"Tested {subject}{version}, which is the same as on the base."
    if not result.ran_base:
        return f"Tested {subject}{version}."
    commit = f" {quote(comparison.base.commit[:7])}" if comparison.base and comparison.base.commit else ""
    return f"Tested {subject}{version}, with {base_revision(comparison)}{commit} to compare."


def skip(result: SuiteResult, quote: Quote) -> Iterator[str]:
    if result.skip:
        yield f"`paths`: {names(result.skip.paths, quote, 20)}"
        yield f"Changed files: {names(result.skip.changed_files, quote, 20) or 'none'}"


def warnings(result: SuiteResult, quote: Quote) -> Iterator[str]:
    """What the top of even a green report must say."""
    judgement, comparison, run = result.judgement, result.comparison, result.run
    yield from _unchecked(result)
    if comparison.borrows_history:
        yield f"The base branch has no history, so that of {base_branch(comparison, quote)} was used."
    if judgement.counts and judgement.pool and judgement.pool.runs > 1:
        first = f"{judgement.counts.passed} of {judgement.counts.total}"
        yield f"The first run passed {first}, which could be bad luck, so `min-pass-rate` judged the runs together."
    if not judgement.verdict.is_red:
        if suspects := _titles(result, *UNDER_SUSPICION, Classification.SUSPECT):
            yield f"⚠️ Still under suspicion, though not enough to block: {names(suspects, quote)}."
        if result.policy.max_regressions is not None and (once := _titles(result, Classification.NOT_RERUN)):
            yield f"Failed once and not run again, so neither blamed nor excused: {names(once, quote)}."
    if run and run.finished and run.missing:
        yield f"{plural(run.missing, 'result')} never arrived, counted as ungraded."
    yield from result.notes
    if result.slipping:
        shown = [
            f"{quote(one_line(case.name, 80))} (passed {case.before.passed} of {case.before.runs} earlier, "
            f"{case.now.passed} of {case.now.runs} lately)"
            for case in result.slipping[:_MOST_NAMES]
        ]
        yield f"📉 Slipping on this branch: {listed(shown, len(result.slipping))}."
    if toss := result.coin_toss:
        yield (
            f"The base branch itself missed `min-pass-rate` in {toss.misses} of its last {toss.runs} runs, so that "
            f"threshold is a coin toss. Set `min-pass-rate: {toss.safe_rate}%`, and let `max-regressions` guard "
            "single cases."
        )


def _unchecked(result: SuiteResult) -> Iterator[str]:
    judgement, comparison = result.judgement, result.comparison
    if not judgement.counts:
        return
    if comparison.starts_history and not judgement.compared:
        yield "Regressions were not checked: there is no history yet, and this run starts it."
    elif judgement.unchecked:
        yield "Regressions were not checked: there is no history, and no other version of the agent to run."
    compared = {usage.measure for usage in result.usage}
    for measure in Measure:
        if measure.limit(result.policy) is not None and measure not in compared and not judgement.verdict.is_red:
            yield f"`{measure.setting}` was not checked: the history has no such figures yet, and this run adds them."


def usage(result: SuiteResult) -> str | None:
    """One line on tokens and latency, if either clearly changed or seems to be over its limit."""
    shown = [each for each in result.usage if each.is_clear or _seems_over(each, result)]
    if not shown:
        return None
    icon = "📈" if any(each.ratio > 1 for each in shown) else "📉"
    return f"{icon} Compared with the base, the typical case {' and '.join(_change(each, result) for each in shown)}."


def _seems_over(usage: Usage, result: SuiteResult) -> bool:
    limit = usage.measure.limit(result.policy)
    return limit is not None and usage.seems_over(limit)


def _change(usage: Usage, result: SuiteResult) -> str:
    size, grew = f"{abs(usage.ratio - 1):.0%}", usage.ratio > 1
    if usage.measure is Measure.TOKENS:
        change = f"uses {size} {'more' if grew else 'fewer'} tokens"
        medians = f"median {usage.after:,.0f}, was {usage.before:,.0f}"
    else:
        change = f"takes {size} {'more' if grew else 'less'} time"
        medians = f"median {seconds(usage.after / 1000)}, was {seconds(usage.before / 1000)}"
    limit = usage.measure.limit(result.policy)
    if limit is not None and usage.seems_over(limit) and not usage.is_over(limit):
        medians += f"; over the limit of {percent(limit)}, but within noise of it"
    return f"{change} ({medians})"


SUITE_CHANGED = "The suite differs from the base's"


def changes(result: SuiteResult, quote: Quote) -> Iterator[str]:
    """What could hide a break comes first."""
    found = result.changes
    if found.removed:
        yield f"Removed: {names(found.removed, quote)}"
    if found.quarantined:
        failing = {each.case.name for each in result.judgement.cases if each.case.outcome is Outcome.FAILED}
        count = sum(name in failing for name in found.quarantined)
        yield f"Newly quarantined ({count or 'none'} failed here): {names(found.quarantined, quote)}"
    if found.edited:
        yield f"Edited: {names(found.edited, quote)}"
    if found.renamed:
        shown = [" → ".join(quote(one_line(name, 80)) for name in pair) for pair in found.renamed[:_MOST_NAMES]]
        yield f"Renamed: {listed(shown, len(found.renamed))}"
    if found.added:
        yield f"Added: {names(found.added, quote)}"
    if found.min_pass_rate:
        yield f"`min-pass-rate`: {' → '.join(map(percent, found.min_pass_rate))}"
    if found.model:
        yield f"Model: {' → '.join(map(quote, found.model))}"
    shown_above = {"quarantine": found.quarantined, "min-pass-rate": found.min_pass_rate}
    if settings := [f"`{name}`" for name in found.settings if not shown_above.get(name)]:
        yield f"Changed settings: {', '.join(settings)}"


def remedies(result: SuiteResult) -> list[str]:
    judgement = result.judgement
    return list(dict.fromkeys(found.remedy for found in judgement.findings if judgement.verdict.is_red))


PASTE_QUARANTINE = "If that is intended, paste this into the settings until the cases are updated on the platform:"


def quarantine_line(result: SuiteResult) -> str | None:
    """YAML for a workflow or a config file, where a change cannot bring its own edits of the cases."""
    judgement = result.judgement
    blocked = any(found.reason is Reason.REGRESSIONS for found in judgement.findings)
    if not blocked or not judgement.of_commit or result.capabilities.cases_in_repository or result.comparison.records:
        return None
    broken = [each.case.name for each in _classified(result, Classification.REGRESSED) if not each.critical]
    # `?` matches any one character. A `*` would match other cases too, and a workflow would evaluate `${{`.
    patterns = [*result.policy.quarantine, *sorted(one_line(name).replace("*", "?") for name in broken)]
    items = json.dumps(list(dict.fromkeys(patterns)), ensure_ascii=False).replace("${{", "?{{").replace("'", "''")
    return f"quarantine: '{items}'" if broken and len(items) <= _LONGEST_QUARANTINE_LINE else None


def good_news(result: SuiteResult, quote: Quote) -> Iterator[str]:
    if fixed := _titles(result, Classification.FIXED):
        opening = "Fixed by this change" if result.judgement.of_commit else "Passing again"
        yield f"✨ {opening}: {names(fixed, quote)}."
    if passing := _titles(result, Classification.PASSES_NOW):
        yield f"Failing on the base branch but passing here, in too few runs to be sure: {names(passing, quote)}."
    if steady := titles(filter(_may_leave_quarantine, result.judgement.cases)):
        yield f"Passing steadily, so ready to leave `quarantine`: {names(steady, quote)}."


def _may_leave_quarantine(judged: JudgedCase) -> bool:
    if not judged.quarantined or judged.case.outcome is not Outcome.PASSED or judged.record is None:
        return False
    return graded(judged.record.outcomes).endswith(PASS * _STEADY_RUNS)


def _classified(result: SuiteResult, *classifications: Classification) -> list[JudgedCase]:
    return [each for each in result.judgement.cases if each.classification in classifications and not each.quarantined]


def _titles(result: SuiteResult, *classifications: Classification) -> list[str]:
    return titles(_classified(result, *classifications))


def since_previous_run(result: SuiteResult) -> dict[str, Sequence[str]]:
    if not (moved := result.difference):
        return {}
    groups = {
        "Now failing": moved.now_failing,
        "Now passing": moved.now_passing,
        "New": moved.added,
        "Removed": moved.removed,
    }
    return {label: cases for label, cases in groups.items() if cases}


def spending(result: SuiteResult) -> str | None:
    """Of all runs together, those of the base included."""
    parts = []
    if result.reruns and result.run:
        lengths = 1 + result.rerun_cases / max(result.run.total, 1)
        parts.append(f"{plural(1 + len(result.reruns), 'run')}, {lengths:.2f} suite-lengths in all")
    if result.tokens:
        parts.append(f"{result.tokens:,} tokens")
    return ", ".join(parts) or None


def facts(result: SuiteResult, commit: str | None) -> dict[str, str]:
    """All of it is outside text."""
    run, comparison = result.run or Run(), result.comparison
    latencies = sorted(case.latency_ms / 1000 for case in run.cases if case.latency_ms)
    parts = {
        "Agent": result.run and " ".join(filter(None, [result.subject.platform, result.subject.agent_id, run.version])),
        "SHA-256 of what was tested": run.tested,
        "History": comparison.history_runs and plural(comparison.history_runs, "run"),
        "Spent": spending(result),
        "Model": run.model,
        "Latency": latencies and f"median {seconds(latencies[len(latencies) // 2])}, slowest {seconds(latencies[-1])}",
        "Duration": run.seconds and seconds(run.seconds),
        "Commit": commit and commit[:7],
        "Run": run.id,
    }
    return {label: str(text) for label, text in parts.items() if text}
