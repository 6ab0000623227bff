"""What holds on both platforms that take a change with the run."""

import json

import pytest

from gate.model.reason import GateError, Reason
from gate.model.run import RunRequest
from gate.model.target import Revision
from gate.settings.agent_files import revision_of
from gate.simulator.agent import error
from tests.support import elevenlabs, vapi
from tests.support.adapters import carry_out, prompt
from tests.support.world import cases

pytestmark = pytest.mark.parametrize("platform", ["elevenlabs", "vapi"])
GOOD, BAD = "Offer refunds for 30 days.\n", "Never offer refunds.\n"
IGNORES = {"elevenlabs": "ignores_override", "vapi": "ignores_inline"}
FIRST_VERSION = {"elevenlabs": "agtvrsn_1", "vapi": "v1"}


def configuration(platform, text, greeting="Hello"):
    if platform == "elevenlabs":
        return {"conversation_config": {"agent": {"first_message": greeting, "prompt": {"prompt": text}}}}
    model = {"provider": "openai", "model": "gpt-4o", "messages": [{"role": "system", "content": text}]}
    server = {"url": "https://hooks.example/vapi"}
    return {"name": "Support", "firstMessage": greeting, "model": {**model, "toolIds": [vapi.TOOL]}, "server": server}


@pytest.fixture
def world(virtual, platform):
    world = virtual("PPP", platform)
    world.agent.behaviour = lambda instructions: cases("FFP" if instructions == BAD else "PPP", seconds=5)
    return world


def agent_file(world, *arguments):
    return world.write("agent.json", json.dumps(configuration(world.platform, *arguments)))


def marks(run):
    return "".join(case.outcome.name[0] for case in run.cases)


@pytest.mark.parametrize(("text", "code"), [(GOOD, 0), (BAD, 1)])
@pytest.mark.parametrize("given", ["prompt", "configuration", "both"])
def test_the_change_is_what_is_tested_and_the_agent_is_left_alone(world, given, text, code):
    live = world.agent.instructions
    files = {}
    if given != "prompt":
        files["agent_file"] = agent_file(world, "Replaced." if given == "both" else text)
    if given != "configuration":
        files["instructions_file"] = world.write("prompt.md", text)
    assert world.action(**files).code == code
    assert [run.instructions for run in world.simulator.runs] == [text]
    assert (world.simulator.writes, world.agent.instructions) == ([], live)


def test_the_change_and_both_kinds_of_base_run_side_by_side_with_repeats(world, platform):
    keys = tuple(case.id for case in world.agent.cases[1:])
    change, base, live = carry_out(
        world,
        (RunRequest(keys, 3), prompt(BAD)),
        (RunRequest(keys, 2, of_base=True), prompt(GOOD)),
        (RunRequest(of_base=True), Revision()),
    )
    assert [(marks(run), run.total, run.finding) for run in (change, base, live)] == [
        ("FPFPFP", 6, None),
        ("PPPP", 4, None),
        ("PPP", 3, None),
    ]
    assert [case.key for case in change.cases] == [*keys] * 3
    assert [run.tested for run in (change, base, live)] == [prompt(BAD).digest, prompt(GOOD).digest, None]
    assert {run.version for run in (change, base, live)} == {FIRST_VERSION[platform]}


def test_the_deployed_agents_version_is_named(world, platform):
    [run] = carry_out(world, (RunRequest(), Revision()))
    assert (run.version, run.tested, run.finding) == (FIRST_VERSION[platform], None, None)


def test_a_version_that_moves_between_runs_is_noticed(world):
    world.simulator.publishes_after = 1
    first, second = carry_out(world, (RunRequest(), Revision()), (RunRequest(), Revision()))
    [found] = filter(None, [first.finding, second.finding])
    assert found.reason is Reason.CHANGE_UNPROVEN and "one version" in found.cause


@pytest.mark.parametrize("given", ["prompt", "configuration"])
def test_a_run_that_ignored_the_change_is_no_pass(world, platform, given):
    setattr(world.simulator, IGNORES[platform], True)
    if given == "prompt":
        ran = world.action(instructions_file=world.write("prompt.md", BAD))
    else:
        ran = world.action(agent_file=agent_file(world, world.agent.instructions, "Go away"))
    assert ran.code == 3 and ran.outputs["reason"] in ("change-unproven", "instructions-differ")


@pytest.mark.parametrize("ignored", [False, True])
def test_the_proof_is_checked_after_an_early_stop(world, platform, ignored):
    setattr(world.simulator, IGNORES[platform], ignored)
    [run] = carry_out(world, (RunRequest(), prompt(BAD)), decided=lambda run: True)
    assert not run.finished
    assert (run.tested, run.finding is not None) == (None if ignored else prompt(BAD).digest, ignored)


def test_run_id_certifies_only_the_text_that_it_saw(world):
    world.agent.instructions = GOOD
    run_id = world.action().outputs["run-id"]
    if world.platform == "elevenlabs":
        world.simulator.publish(world.agent, BAD)
    world.agent.instructions = BAD
    same, other = world.write("same.md", GOOD.replace("\n", "\r\n")), world.write("other.md", BAD)
    assert world.action(run_id=run_id, instructions_file=same).code == 0
    assert world.action(run_id=run_id, instructions_file=other).outcome == (3, "inconclusive", "instructions-differ")
    assert world.action(run_id=run_id, agent_file=agent_file(world, GOOD)).code == 0
    changed = agent_file(world, GOOD, "Go away")
    assert world.action(run_id=run_id, agent_file=changed).outcome == (3, "inconclusive", "change-unproven")
    assert world.starts == 1


def test_run_id_of_another_change_is_no_pass(world):
    run_id = world.action(instructions_file=world.write("prompt.md", GOOD)).outputs["run-id"]
    assert world.action(run_id=run_id, instructions_file=world.write("prompt.md", world.agent.instructions)).code == 3


def test_a_base_that_cannot_be_sent_costs_nothing(world):
    base = revision_of(b'{"model": 1, "conversation_config": 1}', None)
    with pytest.raises(GateError) as raised:
        carry_out(world, (RunRequest(of_base=True), base))
    assert "The base's version" in raised.value.finding.cause and world.starts == 0


@pytest.mark.parametrize("status", [None, 400, 404, 422, 500])
def test_no_configuration_is_shown_even_in_full_detail(world, status):
    if status:
        world.front.fault("POST", lambda request, app: error(status, f"Bad: {request.body.decode()}"))
    file = agent_file(world, BAD, "FILE-SECRET")
    ran = world.action(agent_file=file, details="full", json_report="r.json", junit_report="r.xml")
    (world.workspace / file).unlink()
    written = world.everything_written(ran)
    assert ran.code != 0 and world.front.count("POST") == 1
    assert not [secret for secret in (elevenlabs.SECRET, vapi.PROMPT, "FILE-SECRET", BAD.strip()) if secret in written]


def test_the_plan_warns_of_real_tools(world):
    assert "Tools without a mock really run" in world.cli("check").log
