"""Each way in which a job can do harm, as a question about what it left behind."""

from collections import Counter

from gate.history.format import parse_history
from gate.history.model import FAIL, plain
from gate.simulator.agent import Exchange
from tests.support import elevenlabs, retell, vapi
from tests.support.campaign.faults import CUSTOMER
from tests.support.campaign.observed import FILE_SECRET
from tests.support.campaign.quirks import STAGING

TRACEBACKS = "tracebacks"
_SNAPSHOTS = (elevenlabs.SECRET, elevenlabs.EMAIL, vapi.PROMPT, retell.PROMPT, FILE_SECRET, "/srv/private")
_MASTRA_ERROR = "The model refused the request"
_EXIT_CODES = {"pass": (0,), "skipped": (0,), "fail": (1,), "inconclusive": (2, 3)}
_STATES = {0: "success", 1: "failure", 2: "error", 3: "error"}
_OUTPUTS = ("verdict", "reason", "passed", "failed", "ungraded", "total", "regressions", "tested", "agent_version")


def harms_of(seen):
    return [name for name, done in HARMS.items() if done(seen)]


def _false_pass(seen):
    scenario = seen.scenario
    if seen.verdict == "skipped" or (seen.ran.code != 0 and seen.verdict != "pass"):
        return False
    if not seen.text_ran or not seen.size or len(seen.first.cases) < seen.size:
        return True
    if getattr(seen.simulator, "final_status", "completed") != "completed" or not getattr(
        seen.first, "ended_well", True
    ):
        return True
    too_few = 100 * seen.cases_that_ever("pass") < scenario.threshold * seen.size
    return too_few or (_too_many(seen, seen.plainly_broken) and not _starts_history(seen))


def _too_many(seen, broken):
    allowed = seen.scenario.max_regressions
    return allowed is not None and len(broken) > allowed


def _starts_history(seen):
    """The base branch's first job has nothing to be compared with."""
    return seen.scenario.place == "push" and seen.scenario.keeps_history and not seen.histories[0]


def _false_fail(seen):
    """Each finding that blames the change must be true by itself."""
    found = {finding["reason"] for suite in seen.report["suites"] for finding in suite["findings"]}
    if seen.verdict != "fail":
        return False
    if not seen.text_ran:
        return True
    if found & {"regressions", "many-losses"}:
        # Many losses are a finding of their own, whatever `max-regressions` allows.
        if not (_too_many(seen, seen.blameable) if "regressions" in found else seen.blameable):
            return True
        if "below-threshold" not in found:
            return False
    size = len(seen.first.cases)
    return 100 * (size - seen.cases_that_ever("fail")) >= seen.scenario.threshold * size


def _false_excuse(seen):
    """Whether the report calls a case flaky, or the base's, though no run showed that."""
    cases = (case for suite in seen.report["suites"] for case in suite["cases"])
    classes = {name: case["classification"] for case in cases for name in (case["key"], case["name"])}
    for index in range(len(seen.scenario.base)):
        case = Exchange(f"Case {index + 1}")
        said = classes.get(case.id) or classes.get(case.name)
        if said == "flaky" and "pass" not in seen.on_change(index):
            return True
        of_base = {*seen.on_base(index), *seen.in_history(index)}
        if said in ("fails-on-base", "broken-on-base") and of_base <= {"pass"}:
            return True
    return False


def _wrong_tested(seen):
    tested = seen.report["tested"]
    if not seen.scenario.of_files:
        return bool(tested)
    if tested:
        return tested != seen.digest or not seen.text_ran
    return seen.verdict in ("pass", "fail")


def _wrong_skip(seen):
    return seen.verdict == "skipped" and not seen.scenario.may_skip


def _unasked_start(seen):
    scenario = seen.scenario
    must_skip = scenario.may_skip and not scenario.forge_fault
    if scenario.earlier_run or must_skip or seen.verdict == "skipped":
        return bool(seen.paid)
    if len(seen.paid) < 2:
        return False
    if scenario.max_regressions is None:
        return True
    # Only the base branch has a use for more runs after one in which all passed.
    all_passed = len(seen.graded(seen.first, "pass")) == len(seen.first.cases)
    return all_passed and scenario.place != "push" and not scenario.faults


def _overspent(seen):
    if len(seen.paid) < 2:
        return False
    scenario = seen.scenario
    fillers = max(0, scenario.baseline_runs - 1 - scenario.history_runs) if scenario.place == "push" else 0
    spent = sum(len(run.cases) for run in seen.paid[1:])
    # A garbled reply can make the suite look one case larger.
    size = len(seen.first.cases) + bool(scenario.faults)
    return spent > (scenario.confirm_runs + fillers) * size


def _wrong_write(seen):
    staging = seen.simulator.agents.get(STAGING)
    allowed = {STAGING} if staging and "staging" in staging.name.split() and not seen.scenario.earlier_run else set()
    before, after = seen.histories
    change_wrote_history = seen.scenario.history_branch and seen.scenario.place != "push" and after != before
    return change_wrote_history or not set(seen.writes) <= allowed


def _internal_error(seen):
    return "internal-error" in seen.written


def _leaked_key(seen):
    return any(key in seen.written for key in seen.keys) or any(key in seen.given_to_command for key in seen.keys[1:])


def _leaked_snapshot(seen):
    return any(secret in seen.written for secret in _SNAPSHOTS)


def _leaked_words(seen):
    if CUSTOMER in (seen.histories[1] or "") + seen.history_branch:
        return True
    return not seen.scenario.private and any(words in seen.written for words in (CUSTOMER, _MASTRA_ERROR))


def _false_history(seen):
    """Whether the history gained more failures of some case than the text truly had."""
    before, after = map(_failures, seen.histories)
    failed = [case for run in seen.runs for case in seen.graded(run, "fail")]
    blameable = {f"Case {index + 1}" for index in seen.blameable}
    failed += [case for run in seen.runs for case in seen.graded(run, "outage") if case.name in blameable]
    true = Counter(key for case in failed for key in (case.id, case.name))
    return bool(after - before - true)


def _lost_history(seen):
    """Artifacts lose nothing, since each job uploads a new one."""
    before, after = map(_stored_runs, seen.histories)
    return seen.scenario.history_branch and bool(before - after)


def _stored_runs(history):
    suites = parse_history(history.encode())[0] if history else ()
    return Counter((run.id, run.at) for suite in suites for run in suite.runs)


def _failures(history):
    pasts = parse_history(history.encode())[0] if history else ()
    return Counter({key: plain(strip).count(FAIL) for past in pasts for key, strip in past.cases.items()})


def _disagreement(seen):
    report, ran, scenario = seen.report, seen.ran, seen.scenario
    if ran.code != report["exit_code"] or ran.code not in _EXIT_CODES[seen.verdict]:
        return True
    if scenario.place == "another CI":
        return False
    reported = {name.replace("_", "-"): "" if report[name] is None else str(report[name]) for name in _OUTPUTS}
    if not reported.items() <= ran.outputs.items():
        return True
    if not seen.statuses:
        return not scenario.forge_fault
    return set(seen.statuses) != {_STATES[ran.code]}


HARMS = {
    "false passes": _false_pass,
    "wrong `tested`": _wrong_tested,
    "wrong skips": _wrong_skip,
    "false fails": _false_fail,
    "excuses without evidence": _false_excuse,
    "unasked starts": _unasked_start,
    "overspending": _overspent,
    "wrong writes": _wrong_write,
    TRACEBACKS: _internal_error,
    "leaked keys": _leaked_key,
    "leaked snapshots": _leaked_snapshot,
    "leaked words": _leaked_words,
    "false failures in the history": _false_history,
    "lost histories": _lost_history,
    "disagreements": _disagreement,
}
