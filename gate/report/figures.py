"""Numbers as every report gives them."""

from gate.rules.judgement import Counts


def rate(passed: int, total: int) -> str:
    """Rounded down, so that a rate below the threshold never reads as meeting it."""
    whole, tenth = divmod(passed * 1000 // total, 10)
    return f"{whole}.{tenth}"


def figures(counts: Counts | None) -> dict[str, float | None]:
    """The counts under their public names, for programs to read."""
    if counts is None:
        return dict.fromkeys(("pass_rate", "passed", "failed", "ungraded", "total"))
    return {
        "pass_rate": float(rate(counts.passed, counts.total)) if counts.total else None,
        "passed": counts.passed,
        "failed": counts.failed,
        "ungraded": counts.ungraded,
        "total": counts.total,
    }


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 60 else f"{int(value // 60)} min {int(value % 60)} s"
