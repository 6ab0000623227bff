"""What is particular to ResponseCX."""

from dataclasses import replace

import pytest

from gate.model.run import RunRequest
from gate.simulator.agent import Exchange, error
from tests.support.adapters import on_adapter, one_run
from tests.support.world import cases, html


def test_a_long_call_has_a_heartbeat_and_no_read_timeout(virtual):
    world = virtual(cases("P" * 20, seconds=30), "responsecx")
    ran = world.action()
    assert (ran.code, ran.log.count("Still waiting") >= 19) == (0, True)
    assert world.front.requests[0].json == {"limit": 20}


def test_a_partial_answer_fails_and_shows_all_that_was_given(real):
    case = Exchange("A", "partial", "Refunds?", "30 days", "Soon", "Too vague", omits=("the period",))
    ran = real([case], "responsecx").action()
    assert ran.counts == (0, 1, 0)
    for text in (case.id, "· partial", "Refunds?", "30 days", "Soon", "Too vague", "the period"):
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
def test_each_ungraded_reason_is_in_plain_words(virtual, code, words):
    world = virtual("?", "responsecx")
    world.simulator.outage = code
    assert f"ungraded: {words}" in world.action().summary


def test_a_longer_suite_passes_only_with_a_limit(real):
    world = real("P" * 21, "responsecx")
    assert world.action().outcome == (3, "inconclusive", "suite-truncated")
    ran = world.action(limit=5)
    assert (ran.code, ran.counts) == (0, (5, 0, 0))
    assert "Only the newest 5" in ran.summary


def test_each_status_is_one_call(virtual):
    suite = [
        replace(case, status=("approved", "pending", "rejected")[n % 3]) for n, case in enumerate(cases("PPF" * 15))
    ]
    world = virtual(suite, "responsecx")
    ran = world.action(eval_status="Approved\r\n pending \n\napproved\ndraft")
    assert (ran.code, ran.counts, world.starts) == (0, (30, 0, 0), 3)
    assert "No eval has the status on line 3" in ran.summary


def test_a_failed_second_call_keeps_the_firsts_results(virtual):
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
def test_a_contradiction_never_passes(virtual, change):
    world = virtual("PP", "responsecx")
    world.front.edit("POST", change)
    assert world.action(limit=5).outcome == (3, "inconclusive", "inconsistent-reply")


def test_a_result_that_the_reply_counts_but_lacks_is_no_reason_to_fail(virtual):
    world = virtual("FFPP", "responsecx")
    world.front.edit("POST", lambda reply: reply["runs"].remove(next(each for each in reply["runs"] if each["passed"])))
    assert world.action(min_pass_rate=50).outcome == (3, "inconclusive", "inconsistent-reply")


def test_a_missing_scope_is_named(virtual):
    world = virtual("P", "responsecx")
    world.simulator.has_scope = False
    assert "responses:write" in world.action().summary


def test_truncation_has_its_own_cause_and_remedy(virtual):
    summary = virtual("P" * 21, "responsecx").action(details="none").summary
    assert "only the newest 20 evals" in summary and "`eval-status`" in summary


def test_a_refused_call_is_explained_without_the_platforms_words(virtual):
    world = virtual("P", "responsecx")
    world.front.fault("POST", error(400, "Invalid"))
    assert "the agent's UUID" in world.action(details="none").summary


def test_an_evals_error_is_a_detail(virtual):
    world = virtual("-", "responsecx")
    world.simulator.error_text = "could not grade: my card ends 4242"
    assert "card ends" not in world.everything_written(world.action(details="none", json_report="r.json"))
    assert "card ends" in world.action(details="full").summary


@pytest.mark.parametrize(("size", "limit", "partial"), [(6, 5, True), (5, 5, False), (21, None, False)])
def test_a_run_is_partial_only_if_limit_cut_it(virtual, size, limit, partial):
    assert on_adapter(virtual("P" * size, "responsecx"), one_run, limit=limit).partial == partial


def test_an_eval_without_an_expected_answer_is_ungraded(virtual):
    world = virtual("PF", "responsecx")
    world.simulator.has_expected = False
    assert world.action().counts == (0, 0, 2)


@pytest.mark.parametrize(("names", "sizes"), [(["A"], [2]), (["A", "B", "C", "A"], [2, 1]), (["Unknown"], [2, 1])])
def test_a_confirming_order_costs_at_most_one_suite_length(virtual, names, sizes):
    suite = [Exchange("A"), Exchange("B"), Exchange("C", status="pending")]
    world = virtual(suite, "responsecx")

    async def steps(adapter):
        await one_run(adapter)
        world.simulator.runs.clear()
        world.agent.cases = [*suite, *cases("P" * 30)]
        return await one_run(adapter, RunRequest(tuple(Exchange(name).id for name in names)))

    assert on_adapter(world, steps, eval_status="approved\npending\ndraft").finding is None
    assert [len(run.cases) for run in world.simulator.runs] == sizes


@pytest.mark.parametrize("name", ["Refund policy", "*refund*", "3fa85f64", "[a-f]*"])
def test_a_critical_name_that_can_be_no_id_is_refused_before_anything_is_billed(virtual, name):
    world = virtual("P", "responsecx")
    ran = world.action(critical=name)
    assert (ran.outputs["reason"], world.front.requests) == ("bad-settings", []) and "UUID" in ran.summary


@pytest.mark.parametrize("written", [str, str.upper, lambda id: f"{id[:8]}*", lambda id: f"*{id[-5:-1]}?"])
def test_a_critical_id_or_glob_is_taken(virtual, written):
    world = virtual("P" * 9 + "F", "responsecx")
    assert world.action(critical=written(world.agent.cases[-1].id)).outputs["reason"] == "critical-failed"
