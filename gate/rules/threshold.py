"""`min-pass-rate`, in exact arithmetic."""

import math
from collections.abc import Iterator
from fractions import Fraction

from gate.model.finding import Finding, finding
from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.rules.judgement import Counts


def threshold_rule(counts: Counts, policy: Policy) -> Iterator[Finding]:
    needed = math.ceil(Fraction(policy.min_pass_rate) * counts.total / 100)
    if not counts.total:
        yield finding(Reason.EMPTY_SUITE)
    elif counts.passed + counts.ungraded < needed:
        cause = f"{needed} of {counts.total} cases must pass, and {counts.failed} failed."
        yield finding(Reason.BELOW_THRESHOLD, cause=cause)
    elif counts.passed < needed:
        cause = f"{needed} of {counts.total} cases must pass. {counts.passed} did, and {counts.ungraded} had no grade."
        yield finding(Reason.UNGRADED, cause=cause)
