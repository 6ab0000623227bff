"""The faults and odd shapes that each platform has of its own. Each function returns the inputs that they call for."""

from gate.platforms import LOCAL
from tests.support import elevenlabs, vapi
from tests.support.campaign.faults import CUSTOMER
from tests.support.campaign.scenario import OTHER
from tests.support.world import AGENT

STAGING = "b7e1d40c9a2f35"
_CHATVIA_OUTAGES = ("Judge call failed:", "Agent run failed:", "No expected tool configured", "Message limit reached")


def add(world, scenario, generator):
    return _PLATFORMS[scenario.platform](world.simulator, scenario, generator) or {}


def _some(simulator, generator, chance, **quirks):
    for name, value in quirks.items():
        if generator.random() < chance:
            assert hasattr(simulator, name), name
            setattr(simulator, name, value)


def _rival(simulator, scenario, generator):
    """Without a file, whatever is deployed is what was asked for."""
    if scenario.of_files and generator.random() < 0.25:
        simulator.rival, simulator.rival_restores = OTHER, generator.random() < 0.5


def _publisher(simulator, generator):
    _some(simulator, generator, 0.25, publishes_after=len(simulator.runs) + generator.choice([0, 1, 1, 2]))


def _chatvia(simulator, scenario, generator):
    simulator.outage = f"{generator.choice(_CHATVIA_OUTAGES)} {CUSTOMER}"
    _rival(simulator, scenario, generator)
    _some(simulator, generator, 0.3, auto_run=True)
    _some(
        simulator,
        generator,
        0.08,
        ignores_writes=True,
        final_status=generator.choice(["failed", "odd"]),
        permissions=simulator.permissions - {generator.choice(["view", "manage", "setup"])},
    )
    if generator.random() < 0.2:
        simulator.library["prompt_1"] = text = simulator.agents[AGENT].instructions
        simulator.edit(AGENT, text, "prompt_1")
    if STAGING in simulator.agents and generator.random() < 0.08:
        simulator.agents[STAGING].name = "Homestaging advice"
    if scenario.earlier_run or generator.random() < 0.8:
        return {}
    simulator.cap = generator.choice([3, 10])
    return {"server_cap": simulator.cap, "limit": generator.choice([None, simulator.cap])}


def _responsecx(simulator, scenario, generator):
    simulator.outage = generator.choice(["judge_unavailable", "run_failed", "agent_returned_no_reply"])
    simulator.error_text = f"Could not grade: {CUSTOMER}"
    _some(simulator, generator, 0.15, has_expected=False)


def _elevenlabs(simulator, scenario, generator):
    simulator.outage = generator.choice(list(elevenlabs.OUTAGES))
    _publisher(simulator, generator)
    _some(simulator, generator, 0.08, refusal=generator.choice(elevenlabs.REFUSALS))
    _some(simulator, generator, 0.12, ignores_override=True)
    # A run's reply says only that something unsaved ran. It would say the same of a draft that displaced the override.
    if not simulator.ignores_override:
        _some(simulator, generator, 0.15, draft=OTHER)
    names = [case.name for case in simulator.agents[AGENT].cases]
    folders = {"tfld_outer": [*names[1::3], "tfld_inner"], "tfld_inner": names[2::3]}
    _some(simulator, generator, 0.4, folders=folders, page_size=2)


def _vapi(simulator, scenario, generator):
    simulator.outage = generator.choice(vapi.OUTAGES)
    _publisher(simulator, generator)
    _some(simulator, generator, 0.12, ignores_inline=True)
    _some(simulator, generator, 0.3, page_size=7, overlap=True, bare_pages=True, trailing_seconds=20)
    settings = [
        {"isServerUrlSecretSet": True, "modelDeprecations": []},
        {"credentials": [{"provider": "openai"}]},
        {"server": {"url": 7, "headers": {"X-Key": vapi.PROMPT}}},
    ]
    _some(simulator, generator, 0.2, settings=generator.choice(settings))


def _retell(simulator, scenario, generator):
    _rival(simulator, scenario, generator)
    _some(simulator, generator, 0.4, camel_case=True, page_size=4)
    _some(simulator, generator, 0.1, has_metrics=False)
    if scenario.earlier_run or scenario.history_runs or generator.random() < 0.6:
        return {}
    simulator.tags, simulator.prompts = {"prod": 1, "next": 3}, {1: OTHER}
    return {"agent_version": generator.choice(["prod", "next", "latest", "latest_published"])}


def _mastra(simulator, scenario, generator):
    """Its outages, an agent or a scorer that throws, need no setting."""
    _some(simulator, generator, 0.5, mocked=not scenario.history_runs and not scenario.earlier_run)


def _local(simulator, scenario, generator):
    simulator.outage = generator.choice(["error", "judge error"])
    _some(simulator, generator, 0.3, ignores_choice=not simulator.lists_cases)
    _some(simulator, generator, 0.3, fails_alone=f"Case {generator.choice([0, *scenario.bad_minute]) + 1}")


_PLATFORMS = {
    **dict.fromkeys(LOCAL, _local),
    "chatvia": _chatvia,
    "responsecx": _responsecx,
    "elevenlabs": _elevenlabs,
    "vapi": _vapi,
    "retell": _retell,
    "mastra": _mastra,
}
