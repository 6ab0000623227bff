"""All that is known of one suite."""

from dataclasses import dataclass

from gate.model.finding import Finding
from gate.model.run import Run
from gate.rules.history import Past


@dataclass(frozen=True)
class Evidence:
    first: Run | None = None
    confirming: tuple[Run, ...] = ()
    """They bear on regressions only."""
    past: Past | None = None
    findings: tuple[Finding, ...] = ()
    """What went wrong around the runs."""
