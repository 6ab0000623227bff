"""How far the change trails the base over many cases, with no assumption about how flaky they are."""

from collections.abc import Sequence
from math import sqrt

from gate.rules.tally import Tally

# Fewer cases than this are not "many".
FEWEST_CASES = 3


def gap(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """The Mantel-Haenszel statistic: the change's excess of failures, in standard deviations."""
    excess = variance = 0.0
    worse = 0
    for base, change in pairs:
        both = base.plus(change)
        expected = both.failed * change.runs / both.runs
        excess += change.failed - expected
        variance += base.runs * change.runs * both.passed * both.failed / (both.runs**2 * (both.runs - 1))
        if change.failed > expected:
            worse += 1
    if worse < FEWEST_CASES:
        return 0.0
    return excess / sqrt(variance)
