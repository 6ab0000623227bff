"""The settings of the whole step."""

from dataclasses import dataclass
from pathlib import Path

from gate.model import values
from gate.model.setting import choice, setting


@dataclass(frozen=True)
class Step:
    """Settings of the whole step. A config file may have them at its top level."""

    timeout: float = setting(values.duration, "For the whole step: `90` (seconds), `90s`, `15m`, `1h30m`.", "30m")
    fail_on: str = choice(
        ("any", "fail", "never"),
        "`any`: fail and inconclusive are red. `fail`: only fail. `never`: report only.",
        "any",
    )
    comment_mode: str = choice(
        ("always", "on-failure", "never"),
        "`always`, `on-failure` (still updates an existing comment to green) or `never`.",
        "always",
    )
    details: str = choice(
        ("auto", "full", "none"),
        "Whether questions, answers, reasons and the platform's error texts are written anywhere: `full`, `none`, "
        "or `auto` (none unless the repository is known to be private, or a person is at the terminal).",
        "auto",
    )
    status_context: str | None = setting(
        values.short_text, "Also set a commit status of this name on the commit under test."
    )
    history_file: Path | None = setting(
        Path, "Where the base branch's recent results are written, and read if there are no artifacts."
    )
    json_report: Path | None = setting(Path, "Path to write the JSON report to.")
    junit_report: Path | None = setting(Path, "Path to write JUnit XML to.")
