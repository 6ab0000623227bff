"""The JSON report. Users store it: within a version, fields may be added but never changed or removed."""

import json
from collections.abc import Iterator

from gate.model.case import Details
from gate.model.finding import Finding
from gate.model.run import Run
from gate.report import wording
from gate.report.result import Result, SuiteResult
from gate.rules.judgement import JudgedCase

FORMAT, VERSION = "agent-eval-gate/report", 1


def render(result: Result) -> Iterator[str]:
    report = {
        "format": FORMAT,
        "version": VERSION,
        "name": result.title,
        "verdict": result.verdict,
        "reason": result.reason.code,
        "exit_code": result.exit_code,
        **wording.figures(result.counts),
        "regressions": result.regressions,
        "commit": result.commit,
        "details": "none" if result.details_hidden else "full",
        "suites": [_suite(suite) for suite in result.suites],
    }
    yield from json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(report)
    yield "\n"


def _suite(result: SuiteResult) -> dict[str, object]:
    judgement, run = result.judgement, result.run
    return {
        "name": result.name,
        "platform": result.subject.platform,
        "agent_id": result.subject.agent_id,
        "verdict": judgement.verdict,
        "reason": judgement.reason.code,
        "min_pass_rate": float(result.policy.min_pass_rate) if result.subject.platform else None,
        **wording.figures(judgement.counts),
        "regressions": judgement.regressions,
        "findings": [
            {"reason": found.reason.code, "cause": found.cause, "remedy": found.remedy, "quotes": _quotes(found)}
            for found in judgement.findings
        ],
        "notes": list(wording.notes(result)),
        "run": _run(run) if run else None,
        "confirming_runs": result.extra_runs,
        "removed": judgement.removed,
        "cases": [_case(judged) for judged in judgement.cases],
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
        "change": judged.change,
        "history": judged.before,
        "confirmations": judged.extra,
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
