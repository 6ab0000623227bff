"""The JSON report. Users store it: within a version, fields may be added but never changed or removed."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from gate.report import wording
from gate.result import Result, SuiteResult
from gate.verdict import Judged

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
        "platform": result.suite.platform,
        "agent_id": result.suite.agent_id,
        "verdict": judgement.verdict,
        "reason": judgement.reason.code,
        "min_pass_rate": float(result.suite.min_pass_rate) if result.suite.platform else None,
        **wording.figures(judgement.counts),
        "regressions": judgement.regressions,
        "findings": [
            {"reason": found.reason.code, "cause": found.cause, "remedy": found.remedy, "quotes": found.quotes}
            for found in judgement.findings
        ],
        "notes": list(wording.notes(result)),
        "run": run
        and {name: getattr(run, name) for name in ("id", "url", "finished", "missing", "model", "tokens", "seconds")},
        "confirming_runs": result.extra_runs,
        "removed": judgement.removed,
        "cases": [_case(judged) for judged in judgement.cases],
    }


def _case(judged: Judged) -> dict[str, object]:
    return {
        **asdict(judged.case),
        "critical": judged.critical,
        "quarantined": judged.quarantined,
        "change": judged.change,
        "history": judged.before,
        "confirmations": judged.extra,
    }
