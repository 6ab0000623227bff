"""Where customers' words and a platform's own sentences may be shown."""

import pytest

from gate.platforms import HOSTED
from gate.simulator.agent import error
from tests.support.world import cases, pull_request

WORDS = "my card ends 4242"


@pytest.mark.parametrize(
    ("env", "terminal", "shown"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"CI": "true", "CIRCLECI": "true"}, True, False),
        ({"TF_BUILD": "True"}, True, False),
        ({"CI": "true", "CI_PROJECT_VISIBILITY": "public"}, False, False),
        ({"CI": "true", "CI_PROJECT_VISIBILITY": "internal"}, False, False),
        ({"CI": "true", "CI_PROJECT_VISIBILITY": "private"}, False, True),
    ],
    ids=str,
)
def test_answers_are_shown_only_in_a_private_place_or_a_persons_terminal(virtual, env, terminal, shown):
    world = virtual(cases("F", answer=WORDS))
    assert (WORDS in world.cli(env=env, terminal=terminal).log) == shown
    assert WORDS in world.cli(env=env, terminal=terminal, details="full").log


@pytest.mark.parametrize("terminal", [True, False])
def test_a_real_process_knows_whether_it_has_a_terminal(real, terminal):
    assert (WORDS in real(cases("F", answer=WORDS)).cli(terminal=terminal).log) == terminal


@pytest.mark.slow
@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 422, 500])
@pytest.mark.parametrize("where", ["POST", "."])
@pytest.mark.parametrize("platform", HOSTED)
def test_a_platforms_error_text_stays_out_of_a_public_repository(virtual, platform, where, status):
    world = virtual("P", platform)
    world.on("pull_request", pull_request(), private=False)
    world.front.fault(where, error(status, f"could not grade: {WORDS}"))
    ran = world.action(json_report="r.json", junit_report="r.xml", status_context="evals")
    assert ran.code != 0 and "What to do" in world.comment
    assert WORDS not in world.everything_written(ran)


def test_a_private_repository_gets_the_platforms_error_text_and_others_learn_how_to(virtual):
    world = virtual()
    world.front.fault("POST", error(400, WORDS))
    assert WORDS in world.action().summary
    assert "`details: full`" in world.action(details="none").log


def test_check_hides_it_too(virtual):
    world = virtual()
    world.front.fault(".", error(400, WORDS))
    assert [WORDS in world.cli("check", terminal=terminal).log for terminal in (True, False)] == [True, False]


def test_a_status_that_is_a_sentence_is_the_platforms_text(virtual):
    world = virtual()
    world.simulator.final_status = WORDS
    ran = world.action(details="none")
    assert ran.outputs["reason"] == "unknown-status" and WORDS not in world.everything_written(ran)


def test_a_bugs_message_is_governed_too(virtual, monkeypatch):
    monkeypatch.setattr("gate.platforms.hosted.chatvia.runs._case", lambda result: int(result.actual_output))
    world = virtual(cases("P", answer=WORDS))
    world.env["RUNNER_DEBUG"] = ""
    ran = world.action(details="none")
    assert ran.outputs["reason"] == "internal-error" and WORDS not in world.everything_written(ran)
