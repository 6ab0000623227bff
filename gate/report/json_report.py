"""The JSON report. Users store it: within a version, fields may be added but never changed or removed."""

import json
from collections.abc import Iterator

from gate.history.model import outcomes_in, plain
from gate.model.reason import Finding
from gate.model.run import Details, Run
from gate.model.text import one_line
from gate.report.cases import base_answer
from gate.report.result import Result, SuiteResult
from gate.report.suite import warnings
from gate.report.text import figures
from gate.rules.classify import UNDER_SUSPICION, Classification, JudgedCase
from gate.rules.difference import SuiteChanges
from gate.rules.usage import Usage

FORMAT, VERSION = "agent-eval-gate/report", 1
_CHANGES: dict[Classification | None, str] = {
    **dict.fromkeys((Classification.REGRESSED, *UNDER_SUSPICION), "regressed"),
    **dict.fromkeys((Classification.BROKEN_ON_BASE, Classification.FAILS_ON_BASE), "still failing"),
    **dict.fromkeys((Classification.FLAKY, Classification.SUSPECT), "flaky"),
    **dict.fromkeys((Classification.FIXED, Classification.PASSES_NOW), "fixed"),
    Classification.NEW: "new",
}
"""`change` keeps to its five words. `classification` is finer."""


def render(result: Result) -> Iterator[str]:
    report = {
        "format": FORMAT,
        "version": VERSION,
        "name": result.title,
        "verdict": result.verdict,
        "reason": result.reason.code,
        "exit_code": result.exit_code,
        **figures(result.counts),
        "regressions": result.regressions,
        "commit": result.commit,
        "tested": result.tested,
        "agent_version": result.agent_version,
        "details": "none" if result.details_hidden else "full",
        "suites": [_suite(suite) for suite in result.suites],
    }
    yield from json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(report)
    yield "\n"


def _suite(result: SuiteResult) -> dict[str, object]:
    judgement, run, comparison = result.judgement, result.run, result.comparison
    pool = judgement.pool
    return {
        "name": result.name,
        "platform": result.subject.platform,
        "agent_id": result.subject.agent_id,
        "verdict": judgement.verdict,
        "reason": judgement.reason.code,
        "min_pass_rate": float(result.policy.min_pass_rate) if result.subject.platform else None,
        **figures(judgement.counts),
        "regressions": judgement.regressions,
        "findings": [
            {"reason": found.reason.code, "cause": found.cause, "remedy": found.remedy, "quotes": _quotes(found)}
            for found in judgement.findings
        ],
        "notes": list(warnings(result, one_line)),
        "tested": run.tested if run else None,
        "agent_version": run.version if run else None,
        "files": result.subject.files,
        "baseline": {
            "runs": comparison.history_runs,
            "branch": comparison.history_branch,
            "ran_base": comparison.runs_base,
        },
        "extra_cases": result.rerun_cases,
        "run": _run(run) if run else None,
        "confirming_runs": result.reruns,
        "removed": judgement.removed,
        "tokens": result.tokens,
        "usage": {usage.measure: _usage(usage) for usage in result.usage},
        "changes": _suite_changes(result.changes),
        "pooled": {"runs": pool.runs, **figures(pool.counts)} if pool and pool.runs > 1 else None,
        "slipping": [case.name for case in result.slipping],
        "cases": [_case(judged) for judged in judgement.cases],
    }


def _usage(usage: Usage) -> dict[str, object]:
    return {
        "cases": usage.cases,
        "ratio": usage.ratio,
        "low": usage.low if usage.is_bounded else None,
        "high": usage.high if usage.is_bounded else None,
        "before": usage.before,
        "after": usage.after,
    }


def _suite_changes(changes: SuiteChanges) -> dict[str, object]:
    return {
        "added": changes.added,
        "removed": changes.removed,
        "renamed": changes.renamed,
        "edited": changes.edited,
        "quarantined": changes.quarantined,
        "model": changes.model,
        "settings": changes.settings,
        "min_pass_rate": [float(rate) for rate in changes.min_pass_rate] if changes.min_pass_rate else None,
    }


def _case(judged: JudgedCase) -> dict[str, object]:
    case = judged.case
    return {
        "key": case.key,
        "name": case.name,
        "outcome": case.outcome,
        "remark": case.remark,
        "scorer": case.scorer,
        "score": case.score,
        "top_score": case.top_score,
        "latency_ms": case.latency_ms,
        "tokens": case.tokens,
        "details": _details(case.details) if case.details else None,
        "critical": judged.critical,
        "quarantined": judged.quarantined,
        "change": _CHANGES.get(judged.classification),
        "history": plain(judged.record.outcomes) if judged.record else "",
        "confirmations": outcomes_in(judged.repeats),
        "classification": judged.classification,
        "base": outcomes_in(judged.on_base),
        "base_answer": base_answer(judged),
    }


def _run(run: Run) -> dict[str, object]:
    return {
        "id": run.id,
        "url": run.url,
        "finished": run.finished,
        "missing": run.missing,
        "model": run.model,
        "tokens": run.tokens,
        "seconds": run.seconds,
    }


def _details(details: Details) -> dict[str, object]:
    return {
        "question": details.question,
        "expected": details.expected,
        "answer": details.answer,
        "answer_truncated": details.answer_truncated,
        "reason": details.reason,
        "differences": details.differences,
        "omissions": details.omissions,
        "sources": details.sources,
        "tools": details.tools,
    }


def _quotes(found: Finding) -> list[str]:
    return [*found.quotes, found.said] if found.said else list(found.quotes)
