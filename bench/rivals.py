"""Models of the other rules that the gate's is set beside."""

from bench.checks import Agent, Decision, PullRequest, Setup
from gate.history.model import FAIL, PASS
from gate.model.reason import Verdict

STEADY_RUNS = 10
NIGHTS, RUNS_A_NIGHT = 6, 3
REPEATS = 5


def steady_in_ten(setup: Setup, pull: PullRequest) -> Decision:
    """This gate at 909ee69: a case that passed its last ten runs blocks if it fails every confirming run too."""
    suspects = [number for number in _failures(pull) if FAIL not in pull.history[number][-STEADY_RUNS:]]
    paid, rounds = pull.size, 1
    while suspects and rounds <= setup.confirm_runs:
        paid += len(suspects) if setup.chooses_cases else pull.size
        rounds += 1
        suspects = [number for number in suspects if not pull.change(number)]
    return _decision(bool(suspects), paid / pull.size, rounds)


def gemini_cli(setup: Setup, pull: PullRequest) -> Decision:
    """A trusted case that fails is repeated until it has two passes or three failures, and then tried on the base."""
    blocked, paid, longest = False, pull.size, 0
    for number in _failures(pull):
        if not _trusted(pull.history[number]):
            continue
        fails, runs = _fails_three_times(pull.change, number, failed=1)
        if fails:
            fails_on_base, base_runs = _fails_three_times(pull.base, number, failed=0)
            blocked = blocked or not fails_on_base
            runs += base_runs
        paid += runs
        longest = max(longest, runs)
    return _decision(blocked, paid / pull.size, 1 + longest)


def five_a_side(setup: Setup, pull: PullRequest) -> Decision:
    """Blocks on a case with four passes fewer than the base, which is Fisher's exact test at 5%, one-sided."""
    return _decision(_largest_drop(pull) >= REPEATS - 1, 2 * REPEATS, 1)


def five_a_side_strictly(setup: Setup, pull: PullRequest) -> Decision:
    """Blocks only on a case that always passes on the base and never on the change."""
    return _decision(_largest_drop(pull) == REPEATS, 2 * REPEATS, 1)


def _failures(pull: PullRequest) -> list[int]:
    return [number for number in range(pull.size) if not pull.change(number)]


def _trusted(marks: str) -> bool:
    nights = [marks[start : start + RUNS_A_NIGHT] for start in range(0, NIGHTS * RUNS_A_NIGHT, RUNS_A_NIGHT)]
    return all(night.count(PASS) > 0.6 * RUNS_A_NIGHT for night in nights) and marks.count(PASS) > 0.8 * len(marks)


def _fails_three_times(agent: Agent, number: int, failed: int) -> tuple[bool, int]:
    """Whether three failures come before two passes, and the runs that it took to find out."""
    passed = runs = 0
    while passed < 2 and failed < 3:
        runs += 1
        if agent(number):
            passed += 1
        else:
            failed += 1
    return failed == 3, runs


def _largest_drop(pull: PullRequest) -> int:
    return max(sum(pull.base(number) - pull.change(number) for _ in range(REPEATS)) for number in range(pull.size))


def _decision(blocked: bool, cost: float, rounds: int) -> Decision:
    return Decision(Verdict.FAIL if blocked else Verdict.PASS, cost, rounds)
