"""The step's outputs."""

from gate.report.result import Result
from gate.report.text import figures

DESCRIPTIONS = {
    "verdict": "`pass`, `fail`, `inconclusive`, or `skipped` where `paths` started no run.",
    "reason": "A stable code for the verdict's cause, such as `below-threshold` or `timeout`.",
    "pass-rate": "Percent of cases that passed, rounded down to one decimal.",
    "passed": "Cases that passed.",
    "failed": "Cases that failed.",
    "ungraded": "Cases that the platform could not grade, or whose result never arrived.",
    "total": "The sum of `passed`, `failed` and `ungraded`. Quarantined cases are in none of them.",
    "regressions": "Cases that broke, or may have. Empty where there was nothing to compare with.",
    "run-id": "The platform's id of the run. Empty on ResponseCX and with several suites.",
    "run-url": "The run's page on Chatvia or Vapi. Empty with several suites.",
    "agent-version": "The version or branch that was really tested, where the platform has them.",
    "tested": "The SHA-256 of the bytes of `agent-file` and then `instructions-file`, if it is proven that they ran. "
    "Empty otherwise, and where suites differ in it.",
    "history-artifact": "The name to upload `history-file` under.",
}


def render(result: Result) -> dict[str, str]:
    run = result.suites[0].run if len(result.suites) == 1 else None
    values = {
        "verdict": result.verdict,
        "reason": result.reason.code,
        **{name.replace("_", "-"): figure for name, figure in figures(result.counts).items()},
        "regressions": result.regressions,
        "run-id": run and run.id,
        "run-url": run and run.url,
        "agent-version": result.agent_version,
        "tested": result.tested,
        "history-artifact": result.history_artifact,
    }
    return {name: "" if value is None else str(value) for name, value in values.items()}
