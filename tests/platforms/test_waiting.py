"""Starts, polls, deadlines and signals."""

import itertools
import random
import signal
import socket
import statistics
import threading
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from gate.simulator.agent import error
from gate.simulator.server import Reply
from tests.support.world import AGENT, after_acting, cases, drop, html

POLL, START = r"GET .*/runs/.", "POST"


def too_many(retry_after):
    return Reply(429, {"message": "Too Many Attempts."}, {"Retry-After": retry_after})


def truncated(request, app):
    return Reply(200, headers={"Content-Length": "900"}, chunks=[b'{"data": '])


@pytest.mark.parametrize(
    "fault",
    [error(500, "Server Error"), html(502), html(200), html(403), drop, truncated, too_many("x"), Reply(302, {})],
    ids=range(8),
)
def test_polls_survive_long_trouble(virtual, fault):
    world = virtual(cases("PPP", seconds=5))
    world.front.fault(POLL, fault, times=40)
    assert (world.action().code, world.starts) == (0, 1)


@pytest.mark.parametrize("fault", [error(503, ""), html(200), drop, error(404, "")], ids=range(4))
def test_a_real_process_survives_a_bad_poll(real, fault):
    world = real()
    world.front.fault(POLL, fault, times=1)
    assert (world.action().code, world.starts) == (0, 1)


@pytest.mark.parametrize(("times", "reason"), [(5, "threshold-met"), (-1, "run-lost")])
def test_a_404_is_survived_only_briefly(virtual, times, reason):
    world = virtual()
    world.front.fault(POLL, error(404, ""), times)
    assert world.action().outputs["reason"] == reason
    assert world.clock.elapsed < 40


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(virtual, as_date):
    world = virtual()
    world.front.fault(POLL, too_many(formatdate(time.time() + 45, usegmt=True) if as_date else "42"), times=1)
    assert world.action().code == 0
    assert 41.9 < world.front.times[-1] - world.front.times[-2] < 46


def test_a_wait_beyond_the_deadline_ends_the_step_at_once(virtual):
    world = virtual()
    world.front.fault(POLL, too_many("3600"))
    ran = world.action()
    assert ran.outcome == (3, "inconclusive", "rate-limited")
    assert world.clock.elapsed < 5 and f"run-id: {world.simulator.runs[0].id}" in ran.summary


@pytest.mark.parametrize(("platform", "pattern"), [("chatvia", POLL), ("chatvia", "."), ("responsecx", START)])
def test_the_deadline_holds_against_a_drip(virtual, platform, pattern):
    world = virtual("P", platform)

    def drip():
        while True:
            yield b" "
            world.sleep(2)

    world.front.fault(pattern, lambda request, app: Reply(200, chunks=drip()))
    assert world.action(timeout="50s").outcome == (3, "inconclusive", "timeout")
    assert world.clock.elapsed < 51


def test_a_start_is_repeated_after_a_429(virtual):
    world = virtual()
    world.front.fault(START, too_many("20"), times=3)
    assert (world.action().code, world.starts) == (0, 1)


def test_a_refused_connection_is_retried_and_then_given_up(virtual):
    world = virtual("P", "responsecx")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = world.action(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert ran.outcome == (3, "inconclusive", "unreachable")
    assert 10 < world.clock.elapsed < 20


@pytest.mark.parametrize("answer", [error(500, "Server Error"), html(504), html(200), drop, "hang"], ids=range(5))
def test_chatvias_one_new_run_is_adopted(virtual, answer):
    world = virtual()
    world.simulator.begin(AGENT)
    world.front.fault(START, after_acting((lambda *_: world.sleep(999)) if answer == "hang" else answer))
    ran = world.action()
    assert (ran.code, world.front.count(START), ran.outputs["run-id"]) == (0, 1, world.simulator.runs[1].id)
    assert "adopted" in ran.summary


@pytest.mark.parametrize("new_runs", [0, 2])
def test_no_run_is_adopted_unless_there_is_exactly_one(virtual, new_runs):
    world = virtual()
    world.simulator.begin(AGENT)

    def fault(request, app):
        for _ in range(new_runs):
            app.begin(AGENT)
        return html(502)

    world.front.fault(START, fault)
    assert (world.action().outcome, world.front.count(START)) == ((3, "inconclusive", "start-unknown"), 1)


def test_a_run_that_began_while_we_were_rate_limited_is_not_adopted(virtual):
    world = virtual()
    world.front.fault(START, after_acting(too_many("30")), times=1)
    world.front.fault(START, html(502))
    assert world.action().outputs["reason"] == "start-unknown"


def test_a_timeout_gives_the_progress_and_a_free_way_to_resume(virtual):
    world = virtual(cases("P" * 20, seconds=10))
    ran = world.action(timeout="125s", min_pass_rate=50)
    assert ran.outcome == (3, "inconclusive", "timeout")
    assert "12 of 20 cases were done" in ran.summary and f"`run-id: {ran.outputs['run-id']}`" in ran.summary
    assert (world.action(run_id=ran.outputs["run-id"].upper()).code, world.starts) == (0, 1)


def test_a_timeout_does_not_lift_a_certain_failure(virtual):
    assert virtual(cases("FFF" + "P" * 17, seconds=10)).action(timeout=60, fail_on="fail").code == 1


def test_a_run_that_ends_just_before_the_deadline_is_judged(virtual):
    world = virtual("PPPP")
    world.agent.queue_seconds = 58.8
    assert world.action(timeout=60).code == 0


def test_an_unknown_run_id_is_a_wrong_setting(virtual):
    assert virtual().action(run_id="nonsense").outcome == (2, "inconclusive", "run-not-found")


def test_fail_fast_stops_once_the_failure_is_certain(virtual):
    world = virtual(cases("FFF" + "P" * 17, seconds=10))
    ran = world.action(fail_fast="true")
    assert (ran.outcome, ran.counts) == ((1, "fail", "below-threshold"), (0, 3, 17))
    assert world.clock.elapsed < 35 and "The run goes on" in ran.summary


def test_fail_fast_waits_while_a_pass_is_possible(virtual):
    world = virtual(cases("FFF" + "P" * 17, seconds=10))
    assert world.action(fail_fast="true", quarantine="Case 1", min_pass_rate=89).code == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("platform", "moment"), [("chatvia", POLL), ("responsecx", START), ("vapi", "/item")])
def test_a_signal_ends_the_step_red_with_its_reports_written(real, number, platform, moment):
    world, reached = real(cases("PP", seconds=300), platform), threading.Event()
    world.front.fault(moment, lambda request, app: reached.set() or app(request))
    process = world.spawn(fail_on="never", status_context="evals")
    assert reached.wait(30)
    process.send_signal(number)
    ran = world.finish(process)
    assert ran.outcome == (3, "inconclusive", "interrupted")
    assert not ran.warnings
    assert "interrupted" in ran.summary and "interrupted" in world.comment
    assert [status["state"] for status in world.github.statuses] == ["error"]


def test_a_signal_during_the_search_for_an_unconfirmed_run_is_an_interruption(real):
    world, searching = real(), threading.Event()

    def start(request, app):
        world.front.fault("GET", lambda request, app: searching.set() or app(request))
        return html(502)

    world.front.fault(START, start)
    process = world.spawn(fail_on="never", status_context="evals")
    assert searching.wait(30)
    process.terminate()
    ran = world.finish(process)
    assert ran.outcome == (3, "inconclusive", "interrupted")
    assert "may have started and be billed" in ran.summary
    assert [status["state"] for status in world.github.statuses] == ["error"]


def test_progress_that_goes_backwards_is_survived(virtual):
    world, polls = virtual(cases("P" * 10, seconds=5)), itertools.count()
    world.front.edit(POLL, lambda reply: next(polls) == 4 and reply["data"].update(results=[]))
    assert world.action().code == 0


@pytest.mark.parametrize(("workers", "idle", "seconds"), [(50, 0, 30), (50, 0, 150), (50, 120, 3), (4, 60, 1)])
def test_a_run_that_ends_in_a_burst_is_seen_sooner_than_by_a_plain_loop(virtual, workers, idle, seconds):
    world = virtual(cases("P" * 100, seconds=seconds))
    world.agent.workers, world.agent.queue_seconds = workers, idle
    assert world.cli(limit=100).code == 0
    assert world.now() - world.simulator.runs[0].end < 5


def test_polls_that_are_delayed_on_the_way_do_not_arrive_in_a_bunch(virtual):
    world, arrivals = virtual(cases("P" * 20, seconds=0.1)), []
    world.agent.cases[-1] = replace(world.agent.cases[-1], seconds=8)

    def delayed(request, app):
        world.sleep(0.3 * (len(arrivals) % 3 == 0))
        arrivals.append(world.now())
        return app(request)

    world.front.fault(POLL, delayed)
    assert world.cli().code == 0
    assert len(arrivals) > 9
    assert min(third - first for first, third in zip(arrivals, arrivals[2:], strict=False)) > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 4])
def test_polling_is_sparse_yet_prompt_on_a_steady_run(virtual, workers):
    generator, lags, requests = random.Random(workers), [], []
    for _ in range(8):
        world = virtual([replace(case, seconds=3 * workers * generator.uniform(0.5, 1.5)) for case in cases("P" * 100)])
        world.agent.workers = workers
        assert world.cli(limit=100).code == 0
        lags.append(world.now() - world.simulator.runs[0].end)
        requests.append(len(world.front.requests))
        assert min(b - a for a, b in itertools.pairwise(world.front.times[1:])) > 0.499
    assert statistics.mean(lags) < 0.6 and statistics.mean(requests) <= 31


@pytest.mark.parametrize(("marks", "outcome", "state"), [("P", (0, "pass"), "success"), ("F", (1, "fail"), "failure")])
def test_a_signal_after_the_verdict_changes_nothing(real, marks, outcome, state):
    world, posting, signalled = real(marks), threading.Event(), threading.Event()
    world.github_front.fault("POST", lambda request, app: posting.set() or (signalled.wait(30) and app(request)))
    process = world.spawn(status_context="evals")
    assert posting.wait(30)
    process.terminate()
    signalled.set()
    assert world.finish(process).outcome[:2] == outcome
    assert [status["state"] for status in world.github.statuses] == [state]
