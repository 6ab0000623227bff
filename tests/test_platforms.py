"""What is particular to each platform."""

import json
from dataclasses import replace

import pytest

from gate.simulator.agent import Exchange, error
from gate.simulator.server import Reply
from tests.support.world import AGENT, cases, html


class TestChatvia:
    def test_progress_comes_from_the_results_and_the_run_is_linked(self, virtual):
        world = virtual(cases("PPPP", seconds=10))
        ran = world.action()
        assert "3 of 4 cases done" in ran.log
        assert ran.outputs["run-url"] == f"{world.url}/my/agents/{AGENT}/evals/runs/{world.simulator.runs[0].id}"

    @pytest.mark.parametrize(
        "rationale",
        [
            "Agent run failed: boom",
            "Judge call failed: 503",
            "Judge returned no parseable verdict.",
            "Message limit reached for this month.",
            "Subscription inactive",
            "Agent no longer exists.",
            "No grading criteria configured.",
            "No expected substring configured.",
            "No regex pattern configured.",
            "Invalid regex pattern",
        ],
    )
    def test_an_outage_is_ungraded_only_at_the_start_of_the_rationale(self, virtual, rationale):
        suite = [Exchange("A", "fail", reason=rationale), Exchange("B", "fail", reason=f"It said {rationale}")]
        assert virtual(suite).action().counts == (0, 1, 1)

    @pytest.mark.parametrize("size", [99, 100, 130])
    def test_the_default_cap_is_pointed_out(self, virtual, size):
        assert ("EVALS_MAX_CASES" in virtual("P" * size).action().summary) == (size >= 100)

    def test_the_previous_completed_run_is_found_on_any_page_and_only_shown(self, virtual):
        world = virtual("PFP")
        world.simulator.begin(AGENT)
        world.agent.cases = cases("P", seconds=9999)
        for _ in range(30):
            world.simulator.begin(AGENT)
        world.agent.cases = [*cases("FP"), Exchange("Added")]
        ran = world.action(min_pass_rate=50)
        assert ran.code == 0
        for line in ("Now failing: `Case 1`", "Now passing: `Case 2`", "New: `Added`", "Removed: `Case 3`"):
            assert line in ran.summary

    def test_trouble_with_the_previous_run_changes_nothing(self, virtual):
        world = virtual()
        world.front.fault(world.simulator.begin(AGENT).id, error(500, ""))
        assert world.action().code == 0
        assert world.clock.elapsed < 2


class TestResponseCX:
    def test_a_long_call_has_a_heartbeat_and_no_read_timeout(self, virtual):
        world = virtual(cases("P" * 20, seconds=30), "responsecx")
        ran = world.action()
        assert (ran.code, ran.log.count("Still waiting") >= 19) == (0, True)
        assert world.front.requests[0].json == {"limit": 20}

    def test_a_partial_answer_fails_and_shows_all_that_was_given(self, real):
        case = Exchange("A", "partial", "Refunds?", "30 days", "Soon", "Too vague", omits=("the period",))
        ran = real([case], "responsecx").action()
        assert ran.counts == (0, 1, 0)
        for text in (case.id, "· partial", "Refunds?", "30 days", "Soon", "Too vague", "the period", "2.5 of 5"):
            assert text in ran.summary

    @pytest.mark.parametrize(
        ("code", "words"),
        [
            ("judge_unavailable", "the judge was unavailable"),
            ("judge_failed", "the judge's call failed"),
            ("judge_empty", "the judge's reply was empty"),
            ("judge_invalid_json", "the judge's reply was unreadable"),
            ("judge_invalid_verdict", "the judge gave no valid verdict"),
            ("agent_returned_no_reply", "the agent gave no reply"),
            ("run_failed", "the eval failed to run"),
            ("@new_reason", "the platform gave no known reason"),
        ],
    )
    def test_each_ungraded_reason_is_in_plain_words(self, virtual, code, words):
        world = virtual("?", "responsecx")
        world.simulator.outage = code
        assert f"ungraded: {words}" in world.action().summary

    def test_a_longer_suite_passes_only_with_a_limit(self, real):
        world = real("P" * 21, "responsecx")
        assert world.action().outcome == (3, "inconclusive", "suite-truncated")
        ran = world.action(limit=5)
        assert (ran.code, ran.counts) == (0, (5, 0, 0))
        assert "Only the newest 5" in ran.summary

    def test_each_status_is_one_call(self, virtual):
        suite = [
            replace(case, status=("approved", "pending", "rejected")[n % 3]) for n, case in enumerate(cases("PPF" * 15))
        ]
        world = virtual(suite, "responsecx")
        ran = world.action(eval_status="Approved\r\n pending \n\napproved\ndraft")
        assert (ran.code, ran.counts, world.starts) == (0, (30, 0, 0), 3)
        assert "No eval has the status on line 3" in ran.summary

    def test_a_failed_second_call_keeps_the_firsts_results(self, virtual):
        world = virtual("PP", "responsecx")
        world.front.fault("POST", lambda request, app: html(502) if app.runs else app(request))
        ran = world.action(eval_status="approved\npending")
        assert (ran.outcome, ran.counts) == ((3, "inconclusive", "start-unknown"), (2, 0, 0))

    @pytest.mark.parametrize(
        "change",
        [
            lambda reply: reply.update(total=102),
            lambda reply: reply.update(passed=1, failed=1),
            lambda reply: reply.update(agent_id="another"),
            lambda reply: reply.update(has_more=True),
            lambda reply: reply["runs"][0].update(verdict="partial"),
            lambda reply: reply["runs"][0].update(graded=False),
            lambda reply: reply["runs"][0].update(reason="judge_unavailable"),
            lambda reply: reply["runs"][0].update(eval_id=reply["runs"][1]["eval_id"]),
        ],
    )
    def test_a_contradiction_never_passes(self, virtual, change):
        world = virtual("PP", "responsecx")
        world.front.edit("POST", change)
        assert world.action(limit=5).outcome == (3, "inconclusive", "inconsistent-reply")

    def test_a_missing_scope_is_named(self, virtual):
        world = virtual("P", "responsecx")
        world.simulator.has_scope = False
        assert "responses:write" in world.action().summary


class TestElevenLabs:
    @pytest.mark.parametrize("version", ["pr-7", "PR-7", "agtbrch_pr7"])
    def test_a_branch_is_found_by_name_or_id_on_any_page(self, virtual, version):
        world = virtual("P", "elevenlabs")
        world.simulator.branches = {f"b{number}": f"old-{number}" for number in range(230)} | world.simulator.branches
        assert (world.action(agent_version=version).code, world.simulator.runs[0].branch_id) == (0, "agtbrch_pr7")

    @pytest.mark.parametrize("version", ["pr-8", "twin"])
    def test_an_unknown_or_ambiguous_branch_runs_nothing(self, virtual, version):
        world = virtual("P", "elevenlabs")
        world.simulator.branches |= {"b1": "twin", "b2": "twin"}
        assert (world.action(agent_version=version).outcome, world.starts) == (
            (2, "inconclusive", "version-not-found"),
            0,
        )

    def test_a_run_on_another_branch_never_passes(self, virtual):
        world = virtual("P", "elevenlabs")
        world.front.edit("GET .*invocations", lambda reply: reply.update(branch_id="agtbrch_main"))
        assert world.action(agent_version="pr-7").outputs["reason"] == "inconsistent-reply"

    def test_an_empty_or_short_list_is_not_done(self, virtual):
        world = virtual("PFF", "elevenlabs")
        world.simulator.listing_seconds = 200
        assert world.action().counts == (1, 2, 0)

    def test_a_test_is_told_apart_by_its_workflow_node(self, virtual):
        world = virtual("PP", "elevenlabs")
        world.simulator.nodes = {"Case 1": "node_a"}
        assert world.action(json_report="r.json").counts == (2, 0, 0)
        assert json.loads(world.read("r.json"))["suites"][0]["cases"][0]["key"].endswith("@node_a")

    def test_a_cancelled_test_rules_out_a_pass(self, virtual):
        assert virtual("P" * 19 + "-", "elevenlabs").action().outputs["reason"] == "run-cancelled"


@pytest.mark.parametrize("platform", ["elevenlabs", "retell", "vapi"])
def test_a_run_of_part_of_the_suite_does_not_pass_for_the_whole(virtual, platform):
    world = virtual("P", platform)
    run_id = world.action().outputs["run-id"]
    world.agent.cases = cases("PPPP")
    ran = world.action(run_id=run_id)
    assert (ran.code, ran.counts) == (3, (1, 0, 3))


class TestRetell:
    @pytest.mark.parametrize("state", [{"route": "get-chat-agent"}, {"engine_type": "conversation-flow"}])
    def test_each_kind_of_agent_is_tested_on_the_version_asked_for(self, virtual, state):
        world = virtual("P" * 19 + "F", "retell")
        vars(world.simulator).update(state)
        assert world.action(agent_version="2").counts == (19, 1, 0)
        assert world.simulator.runs[0].engine["version"] == 2

    @pytest.mark.parametrize(("version", "reason"), [("9", "version-not-found"), ("latest", "bad-settings")])
    def test_an_unknown_version_runs_nothing(self, virtual, version, reason):
        world = virtual("P", "retell")
        assert (world.action(agent_version=version).outcome, world.starts) == ((2, "inconclusive", reason), 0)

    def test_a_server_that_ignores_the_version_runs_nothing(self, virtual):
        world = virtual("P", "retell")
        world.front.edit("get-agent", lambda reply: reply.update(version=3))
        assert (world.action(agent_version="0").outputs["reason"], world.starts) == ("version-not-found", 0)

    def test_a_custom_llm_cannot_be_tested(self, virtual):
        world = virtual("P", "retell")
        world.simulator.engine_type = "custom-llm"
        assert world.action().outcome == (2, "inconclusive", "agent-untestable")

    def test_a_list_that_never_ends_runs_nothing(self, virtual):
        world = virtual("P", "retell")
        world.front.edit("definitions", lambda reply: reply.update(has_more=True))
        assert (world.action().outputs["reason"], world.starts) == ("bad-reply", 0)

    @pytest.mark.parametrize(
        ("change", "reason"),
        [({"status": "completed"}, "unknown-status"), ({"pass_count": 1, "fail_count": 1}, "inconsistent-reply")],
    )
    def test_an_odd_batch_never_passes(self, virtual, change, reason):
        world = virtual("PP", "retell")
        world.front.edit("get-batch", lambda reply: reply.update(change))
        assert world.action().outputs["reason"] == reason


class TestVapi:
    @pytest.mark.parametrize(
        "state",
        [
            {"bare_pages": True, "page_size": 4},
            {"page_size": 4, "overlap": True},
            {"bare_pages": True, "page_size": 4, "overlap": True},
            {"trailing_seconds": 90},
            {"target_type": "squad"},
        ],
    )
    def test_every_item_is_counted_once(self, virtual, state):
        world = virtual("PPPPFPPPPP", "vapi")
        vars(world.simulator).update(state)
        ran = world.action()
        assert (ran.code, ran.counts) == (0, (9, 1, 0))
        assert ran.outputs["run-url"].startswith("https://dashboard.vapi.example/")

    def test_results_that_never_come_are_ungraded(self, virtual):
        world = virtual("PF", "vapi")
        world.simulator.trailing_seconds = 9999
        assert world.action().counts == (0, 0, 2)
        assert 120 <= world.clock.elapsed < 130

    def test_an_item_whose_required_checks_were_all_skipped_is_ungraded(self, virtual):
        ran = virtual("P-", "vapi").action()
        assert ran.counts == (1, 0, 1) and "all its required checks were skipped" in ran.summary

    def test_latency_alone_can_fail_an_item(self, virtual):
        slow = {"metric": "turn", "thresholdMs": 800, "actualMs": 1200, "passed": False, "required": True}

        def change(reply):
            reply["results"][0]["results"].update(latencyEvaluations=[slow])
            reply["results"][0]["results"]["evaluations"][0].update(passed=True)

        world = virtual("F", "vapi")
        world.front.edit("/item", change)
        assert "turn: 1200 ms, with a limit of 800 ms" in world.action().summary

    def test_no_credit_is_a_quota(self, virtual):
        world = virtual("P", "vapi")
        world.simulator.credit = False
        ran = world.action()
        assert ran.outputs["reason"] == "quota" and "insufficient_credits" in ran.summary

    @pytest.mark.parametrize(("suite_id", "reason"), [(None, "bad-settings"), ("other", "suite-not-found")])
    def test_the_suite_must_exist(self, virtual, suite_id, reason):
        assert virtual("P", "vapi").action(suite_id=suite_id).outcome == (2, "inconclusive", reason)

    def test_a_refused_cancel_is_reported(self, virtual):
        world = virtual(cases("P", seconds=99), "vapi")
        world.front.fault("PATCH", Reply(409, {}))
        assert "did not confirm the request to cancel" in world.action(timeout=9).summary
