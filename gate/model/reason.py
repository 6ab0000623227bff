"""The verdicts, their reasons with cause and remedy, and the error that carries a reason to the report."""

from dataclasses import dataclass
from enum import Enum, StrEnum


class Verdict(StrEnum):
    SKIPPED = "skipped"
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"

    @property
    def is_red(self) -> bool:
        return self in (Verdict.INCONCLUSIVE, Verdict.FAIL)


# Exit codes.
PASSED, FAILED, MISCONFIGURED, UNDECIDED = 0, 1, 2, 3


class Reason(Enum):
    """A member's name is its public code: BELOW_THRESHOLD is `below-threshold`."""

    THRESHOLD_MET = (PASSED, "passed", "The pass rate meets `min-pass-rate`, and no other rule objects.", "Nothing.")
    PATHS_UNCHANGED = (
        PASSED,
        "skipped",
        "The change touches no file in `paths`, so no run was started.",
        "Nothing.",
    )
    CRITICAL_FAILED = (
        FAILED,
        "a critical case failed",
        "A case named in `critical` failed.",
        "Fix the agent, or correct the case if it expects the wrong answer.",
    )
    REGRESSIONS = (
        FAILED,
        "regressions",
        "More cases broke than `max-regressions` allows.",
        "Fix the broken cases. If the new answers are intended, update the cases or `quarantine` them.",
    )
    MANY_LOSSES = (
        FAILED,
        "many cases got worse",
        "Many cases pass less often than on the base, by more than chance explains.",
        "Look for what the failing cases share, such as an instruction or the model, and undo or refine that.",
    )
    BELOW_THRESHOLD = (
        FAILED,
        "below the threshold",
        "Too few cases passed.",
        "Fix the agent's answers to the failing cases, or correct the cases, then re-run this job.",
    )
    TOKEN_INCREASE = (
        FAILED,
        "tokens grew too much",
        "The typical case uses more tokens than on the base, by more than `max-token-increase`.",
        "Shorten the prompt, the context or the answers. If the growth is intended, raise `max-token-increase`.",
    )
    LATENCY_INCREASE = (
        FAILED,
        "latency grew too much",
        "The typical case takes longer than on the base, by more than `max-latency-increase`.",
        "Look for a slower model or more tool calls. If the growth is intended, raise `max-latency-increase`.",
    )
    USAGE_UNKNOWN = (
        UNDECIDED,
        "tokens or latency could not be compared",
        "A limit on tokens or latency is set, but too few cases have that figure on both sides.",
        "Run the base branch's job to record the figures, or remove the limit if the platform gives none.",
    )
    BASE_UNTRUSTED = (
        UNDECIDED,
        "the base is no comparison",
        "The base's run may not be of what the base branch really runs, so its failures excuse nothing.",
        "Set `setup-command`, so that the base gets its own dependencies and build.",
    )
    COMMAND_FAILED = (
        UNDECIDED,
        "the command failed",
        "The command ended before its results were complete.",
        "Run the command yourself, and correct what stops it.",
    )
    BAD_RESULTS = (
        UNDECIDED,
        "unreadable results",
        "The command's results are missing, too large or not in the documented form.",
        "Correct the command, so that it writes one result for each case.",
    )
    UNGRADED = (
        UNDECIDED,
        "ungraded cases would decide it",
        "Some cases got no grade, and they would decide the verdict.",
        "Clear what stopped the grading (judge, model provider or quota), then re-run this job.",
    )
    EMPTY_SUITE = (
        UNDECIDED,
        "no cases to judge",
        "The run has no cases, or all of them are quarantined.",
        "Add or activate cases for this agent, and check any setting that leaves cases out.",
    )
    SUITE_TRUNCATED = (
        UNDECIDED,
        "only part of the suite ran",
        "The suite may have more cases than the platform runs at once.",
        "Split the suite, or set `limit` to gate on a part of it on purpose.",
    )
    RUN_FAILED = (
        UNDECIDED,
        "the run broke off",
        "The platform marked the run as failed, so some cases may not have run.",
        "Re-run this job. If it happens again, check the platform's workers and any case that is very slow.",
    )
    RUN_CANCELLED = (UNDECIDED, "the run was cancelled", "The run was cancelled on the platform.", "Re-run this job.")
    RUN_LOST = (
        UNDECIDED,
        "the run disappeared",
        "The platform no longer knows the run. It may have been deleted.",
        "Re-run this job.",
    )
    UNKNOWN_STATUS = (
        UNDECIDED,
        "unknown status",
        "The platform reported a status that this version of the gate does not know.",
        "Look at the run on the platform, and update the gate.",
    )
    INCONSISTENT_REPLY = (
        UNDECIDED,
        "the results contradict each other",
        "The platform's reply contradicts itself.",
        "Re-run this job. If it happens again, report it to the platform's vendor.",
    )
    BAD_REPLY = (
        UNDECIDED,
        "unreadable reply",
        "The platform's reply does not have the documented form.",
        "Check that `base-url` points at the platform's API, and update the gate.",
    )
    REPLY_TOO_LARGE = (
        UNDECIDED,
        "reply too large",
        "A reply is larger than the limit of 128 MiB.",
        "Split the suite between agents, or shorten the answers.",
    )
    TIMEOUT = (
        UNDECIDED,
        "timed out",
        "The step reached `timeout` before the run ended.",
        "Raise `timeout`, or check that the run is making progress.",
    )
    INTERRUPTED = (
        UNDECIDED,
        "interrupted",
        "The step was cancelled or stopped by a signal.",
        "Re-run this job. If `timeout-minutes` stopped it, set that above `timeout`.",
    )
    START_UNKNOWN = (
        UNDECIDED,
        "the start was not confirmed",
        "The request to start got no clear answer. A run may have started and be billed, so it was not repeated.",
        "Look for the run on the platform. Judge it with `run-id` where the platform allows, or re-run this job.",
    )
    UNREACHABLE = (
        UNDECIDED,
        "the platform is unreachable",
        "The platform gave no usable answer after several tries.",
        "Check `base-url`, the platform's status and the runner's network or proxy, then re-run this job.",
    )
    RATE_LIMITED = (
        UNDECIDED,
        "rate limited",
        "The platform asks for a longer wait than `timeout` leaves.",
        "Raise `timeout`, or run fewer jobs at once with this key.",
    )
    QUOTA = (
        UNDECIDED,
        "quota used up",
        "The account has reached its usage or billing limit. No run was started.",
        "Raise the limit or add credit on the platform, then re-run this job.",
    )
    NO_SECRETS = (
        UNDECIDED,
        "no key on this pull request",
        "GitHub gives no Actions secrets to pull requests from forks or Dependabot, so nothing was tested.",
        "For a fork, a maintainer can review the change and push it to a branch of this repository. "
        "For Dependabot, add the key as a Dependabot secret of the same name.",
    )
    CRITICAL_UNMATCHED = (
        UNDECIDED,
        "a critical case was not found",
        "An entry of `critical` matches no case of the run.",
        "If the case was renamed, deactivated or removed, update `critical`.",
    )
    CRITICAL_UNGRADED = (
        UNDECIDED,
        "a critical case has no grade",
        "A critical case was not graded, or may be among the results that never arrived.",
        "Re-run this job once those cases can be graded.",
    )
    REGRESSIONS_UNKNOWN = (
        UNDECIDED,
        "regressions could not be ruled out",
        "Cases that may have broken have no grade, or could not be run again.",
        "Re-run this job once every case can be graded, with a `timeout` that leaves time for confirming runs.",
    )
    NO_BASELINE = (
        UNDECIDED,
        "nothing to compare with",
        "Some cases did not pass, and there is no history to show whether they passed before.",
        "Let this workflow run on the base branch with `history-branch` or an uploaded `history-file`, then re-run "
        "this job. If this change adds the workflow, merge it before you require the check.",
    )
    TOO_LITTLE_EVIDENCE = (
        UNDECIDED,
        "a case may have broken",
        "A failing case may have broken, but there are too few runs to tell that from chance.",
        "Fix the case if it is broken. To be sure, raise `confirm-runs`, or `baseline-runs` for a longer history.",
    )
    BASE_UNSETTLED = (
        UNDECIDED,
        "the base branch may be broken",
        "A case fails here, but also failed in the base branch's latest run, where that was not confirmed.",
        "Re-run the base branch's job with `max-regressions` set, then re-run this job.",
    )
    BASE_UNAVAILABLE = (
        UNDECIDED,
        "the base's file could not be read",
        "The base commit's file could not be fetched, and there is no history. No run was started.",
        "Grant `contents: read`, or name a copy of the base's file in `base-file`.",
    )
    SUITE_TOO_SMALL = (
        UNDECIDED,
        "too few cases",
        "The suite has fewer cases than `min-cases`.",
        "Restore or activate the missing cases. If the cut is planned, lower `min-cases`.",
    )
    SUITE_SHRANK = (
        UNDECIDED,
        "the suite shrank",
        "The run lacks half or more of the cases that the base branch ran.",
        "Restore the cases. If the cut is planned, set `min-cases` to the suite's new size.",
    )
    HISTORY_UNAVAILABLE = (
        UNDECIDED,
        "the history could not be read",
        "The history is corrupt or could not be fetched, and `max-regressions` depends on it.",
        "Grant `contents: read` for a branch, or `actions: read` for an artifact. Delete a corrupt history to start "
        "anew.",
    )
    INSTRUCTIONS_DIFFER = (
        UNDECIDED,
        "the agent has other instructions",
        "The agent's live instructions differ from `instructions-file`.",
        "Deploy the file to the agent before this step, and give jobs that share the agent one `concurrency` group.",
    )
    CHANGE_UNPROVEN = (
        UNDECIDED,
        "no proof that this change ran",
        "The platform's reply does not show that the run used this commit's file.",
        "Re-run this job, without `run-id`.",
    )
    INTERNAL_ERROR = (
        UNDECIDED,
        "internal error",
        "The gate met a fault of its own.",
        "Re-run with debug logging (`RUNNER_DEBUG=1`) and report the log to the gate's maintainers.",
    )
    BAD_SETTINGS = (
        MISCONFIGURED,
        "wrong settings",
        "The settings have mistakes. No run was started.",
        "Correct each mistake that is listed.",
    )
    KEY_REFUSED = (
        MISCONFIGURED,
        "the key was refused",
        "The platform does not accept the key (HTTP 401).",
        "Create a new API key on the platform and update the secret. Check that it belongs to this `base-url`.",
    )
    PERMISSION_MISSING = (
        MISCONFIGURED,
        "the key lacks a permission",
        "The key is valid but may not do this (HTTP 403).",
        "Give the key permission to read and to run this agent's tests.",
    )
    AGENT_FORBIDDEN = (
        MISCONFIGURED,
        "no access to the agent",
        "The key's user has no access to this agent (HTTP 403).",
        "Ask the workspace's owner to share the agent with that user, or use the owner's key.",
    )
    LICENSE_MISSING = (
        MISCONFIGURED,
        "the server has no licence",
        "This Chatvia install has no licence key, which its API needs (HTTP 403).",
        "Ask the server's administrator to add the licence key.",
    )
    AGENT_NOT_FOUND = (
        MISCONFIGURED,
        "unknown agent",
        "The platform has no such agent for this key.",
        "Check `agent-id` and `base-url`, and that the key belongs to the agent's workspace.",
    )
    RUN_NOT_FOUND = (
        MISCONFIGURED,
        "unknown run",
        "`run-id` names no run of this agent, version and suite.",
        "Copy `run-id` from the earlier job's report, or remove it to start a new run.",
    )
    VERSION_NOT_FOUND = (
        MISCONFIGURED,
        "unknown agent version",
        "The agent has no branch or version that matches `agent-version`.",
        "Create the branch or version before this step, or correct `agent-version`.",
    )
    SUITE_NOT_FOUND = (
        MISCONFIGURED,
        "unknown suite",
        "The platform has no such suite for this key.",
        "Check `suite-id`, and that the key belongs to the suite's organisation.",
    )
    SCORER_NOT_FOUND = (
        MISCONFIGURED,
        "unknown scorer",
        "The server has no scorer of a name in `pass-when`.",
        "Correct the name, or register the scorer on the server.",
    )
    STAGING_REFUSED = (
        MISCONFIGURED,
        "not a staging agent",
        "The agent in `staging-agent-id` is not marked as one that may be overwritten. Nothing was written.",
        'Make an agent for testing alone, put the word "staging" in its name, and give its id.',
    )
    AGENT_UNTESTABLE = (
        MISCONFIGURED,
        "the agent cannot be tested",
        "The platform cannot run tests on this agent.",
        "Gate an agent that the platform's own tests support.",
    )
    REQUEST_REFUSED = (
        MISCONFIGURED,
        "the request was refused",
        "The platform refused the request as invalid.",
        "Check the settings against the platform's message.",
    )
    WRONG_ADDRESS = (
        MISCONFIGURED,
        "something else answered",
        "A redirect, a web page or an untrusted certificate came back in place of the platform's API.",
        "Set `base-url` to the API's final address, and let the runner through any proxy, firewall or login page.",
    )

    def __init__(self, exit_code: int, title: str, cause: str, remedy: str) -> None:
        self.exit_code, self.title, self.cause, self.remedy = exit_code, title, cause, remedy

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def verdict(self) -> Verdict:
        if self is Reason.PATHS_UNCHANGED:
            return Verdict.SKIPPED
        return {PASSED: Verdict.PASS, FAILED: Verdict.FAIL}.get(self.exit_code, Verdict.INCONCLUSIVE)


ALWAYS_RED = (Reason.INTERRUPTED, Reason.INTERNAL_ERROR)
"""No setting lets these through."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that stands in the way of a pass.

    `cause` and `remedy` are rendered as Markdown, so they hold only our own words, numbers and validated ids.
    Names and values from outside go in `quotes`. A platform's own sentences go in `said`: they can quote a customer,
    so `details` governs them, and the cause and the remedy must be enough without them.
    """

    reason: Reason
    cause: str
    remedy: str
    quotes: tuple[str, ...] = ()
    said: str = ""


def finding(reason: Reason, *quotes: str, cause: str = "", remedy: str = "", said: str = "") -> Finding:
    return Finding(reason, cause or reason.cause, remedy or reason.remedy, tuple(filter(None, quotes)), said)


class GateError(Exception):
    """An expected way for a step to go wrong. It ends as a finding in the report, never as a traceback."""

    def __init__(self, reason: Reason, *quotes: str, cause: str = "", remedy: str = "", said: str = "") -> None:
        super().__init__(reason.code)
        self.reason = reason
        self.finding = finding(reason, *quotes, cause=cause, remedy=remedy, said=said)

    @classmethod
    def of(cls, found: Finding) -> "GateError":
        return cls(found.reason, *found.quotes, cause=found.cause, remedy=found.remedy, said=found.said)
