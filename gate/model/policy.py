"""The settings that decide a verdict."""

from dataclasses import dataclass
from decimal import Decimal

from gate.model import values
from gate.model.setting import LIST, setting, whole


@dataclass(frozen=True)
class Policy:
    min_pass_rate: Decimal = setting(
        values.percent, "Percent of cases that must pass: `90`, `90%`, `92.5`. `0.9` is refused as ambiguous.", "90"
    )
    critical: tuple[str, ...] = setting(
        values.lines, "Case names or globs, one a line, that must pass whatever the rate.", schema=LIST
    )
    quarantine: tuple[str, ...] = setting(
        values.lines, "Case names or globs, one a line, that are shown but left out of the verdict.", schema=LIST
    )
    max_regressions: int | None = whole(
        0, 100_000, "How many confirmed regressions are tolerated. Unset, they are not confirmed or gated."
    )
    confirm_runs: int = whole(
        0,
        10,
        "The most that `max-regressions` may spend on further runs, in suite-lengths: that many whole runs, "
        "or as many single cases as they would hold.",
        "8",
    )
    baseline_runs: int = whole(1, 30, "On the base branch: run until the history holds this many runs.", "1")
    min_cases: int | None = whole(1, 1_000_000, "A suite with fewer cases than this is inconclusive.")
    max_token_increase: Decimal | None = setting(
        values.increase, "Percent by which the typical case's tokens may grow over the base, such as `20`."
    )
    max_latency_increase: Decimal | None = setting(
        values.increase, "Percent by which the typical case's latency may grow over the base, such as `50`."
    )

    @property
    def compares(self) -> bool:
        """Whether some rule needs the base or its history."""
        limits = (self.max_regressions, self.max_token_increase, self.max_latency_increase)
        return any(limit is not None for limit in limits)
