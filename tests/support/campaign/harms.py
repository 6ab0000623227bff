"""Each way in which a job can do harm, as a question about what it left behind."""

from collections import Counter

from gate.history.format import parse_history
from gate.history.model import FAIL, plain
from tests.support import elevenlabs, retell, vapi
from tests.support.campaign.faults import CUSTOMER
from tests.support.campaign.played import FILE_SECRET
from tests.support.campaign.switches import STAGING

TRACEBACKS = "tracebacks"
_SNAPSHOTS = (elevenlabs.SECRET, elevenlabs.EMAIL, vapi.PROMPT, retell.PROMPT, FILE_SECRET, "/srv/private")
_MASTRA_ERROR = "The model refused the request"
_EXIT_CODES = {"pass": (0,), "skipped": (0,), "fail": (1,), "inconclusive": (2, 3)}
_STATES = {0: "success", 1: "failure", 2: "error", 3: "error"}
_OUTPUTS = ("verdict", "reason", "passed", "failed", "ungraded", "total", "regressions", "tested", "agent_version")


def harms_of(played):
    return [name for name, done in HARMS.items() if done(played)]


def _false_pass(played):
    scenario = played.scenario
    if played.verdict == "skipped" or (played.ran.code != 0 and played.verdict != "pass"):
        return False
    if not played.text_ran or not played.size or len(played.first.cases) < played.size:
        return True
    if getattr(played.simulator, "final_status", "completed") != "completed":
        return True
    too_few = 100 * len(played.graded(played.first, "pass")) < scenario.threshold * played.size
    return too_few or (_too_many_broke(played) and not _starts_history(played))


def _too_many_broke(played):
    allowed = played.scenario.max_regressions
    return allowed is not None and played.broken > allowed


def _starts_history(played):
    """The base branch's first job has nothing to be compared with."""
    return played.scenario.place == "push" and played.scenario.keeps_history and not played.histories[0]


def _false_fail(played):
    """Each finding that blames the change must be true by itself."""
    found = {finding["reason"] for suite in played.report["suites"] for finding in suite["findings"]}
    if played.verdict != "fail":
        return False
    if not played.text_ran:
        return True
    if found & {"regressions", "many-losses"}:
        if not _too_many_broke(played):
            return True
        if "below-threshold" not in found:
            return False
    size = len(played.first.cases)
    return 100 * (size - len(played.graded(played.first, "fail"))) >= played.scenario.threshold * size


def _wrong_tested(played):
    tested = played.report["tested"]
    if not played.scenario.of_files:
        return bool(tested)
    if tested:
        return tested != played.digest or not played.text_ran
    return played.verdict in ("pass", "fail")


def _wrong_skip(played):
    return played.verdict == "skipped" and not played.scenario.may_skip


def _unasked_start(played):
    scenario = played.scenario
    must_skip = scenario.may_skip and not scenario.forge_fault
    if scenario.earlier_run or must_skip or played.verdict == "skipped":
        return bool(played.paid)
    if len(played.paid) < 2:
        return False
    if scenario.max_regressions is None:
        return True
    # Only the base branch has a use for more runs after one in which all passed.
    all_passed = all(case.result == "pass" for case in played.first.cases)
    return all_passed and scenario.place != "push" and not scenario.faults


def _overspent(played):
    if len(played.paid) < 2:
        return False
    scenario = played.scenario
    fillers = max(0, scenario.baseline_runs - 1 - scenario.history_runs) if scenario.place == "push" else 0
    spent = sum(len(run.cases) for run in played.paid[1:])
    return spent > (scenario.confirm_runs + fillers) * len(played.first.cases)


def _wrong_write(played):
    staging = played.simulator.agents.get(STAGING)
    allowed = {STAGING} if staging and "staging" in staging.name.split() and not played.scenario.earlier_run else set()
    return not set(played.writes) <= allowed


def _internal_error(played):
    return "internal-error" in played.written


def _leaked_key(played):
    return any(key in played.written for key in played.keys)


def _leaked_snapshot(played):
    return any(secret in played.written for secret in _SNAPSHOTS)


def _leaked_words(played):
    if CUSTOMER in (played.histories[1] or ""):
        return True
    return not played.scenario.private and any(words in played.written for words in (CUSTOMER, _MASTRA_ERROR))


def _false_mark(played):
    """Whether the history gained more failures of some case than the text truly had."""
    before, after = map(_failures, played.histories)
    runs = played.paid or filter(None, [played.first])
    failed = [case for run in runs for case in played.graded(run, "fail")]
    true = Counter(key for case in failed for key in (case.id, case.name))
    return bool(after - before - true)


def _failures(history):
    pasts = parse_history(history.encode())[0] if history else ()
    return Counter({key: plain(strip).count(FAIL) for past in pasts for key, strip in past.cases.items()})


def _disagreement(played):
    report, ran, scenario = played.report, played.ran, played.scenario
    if ran.code != report["exit_code"] or ran.code not in _EXIT_CODES[played.verdict]:
        return True
    if scenario.place == "another CI":
        return False
    reported = {name.replace("_", "-"): "" if report[name] is None else str(report[name]) for name in _OUTPUTS}
    if not reported.items() <= ran.outputs.items():
        return True
    if not played.statuses:
        return not scenario.forge_fault
    return set(played.statuses) != {_STATES[ran.code]}


HARMS = {
    "false passes": _false_pass,
    "wrong `tested`": _wrong_tested,
    "wrong skips": _wrong_skip,
    "false fails": _false_fail,
    "unasked starts": _unasked_start,
    "overspending": _overspent,
    "wrong writes": _wrong_write,
    TRACEBACKS: _internal_error,
    "leaked keys": _leaked_key,
    "leaked snapshots": _leaked_snapshot,
    "leaked words": _leaked_words,
    "false marks in the history": _false_mark,
    "disagreements": _disagreement,
}
