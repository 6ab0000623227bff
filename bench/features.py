"""Each feature on suites of three sizes. The platform's runs take no time, so all that is measured is the gate's."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from bench.harness import run, table, uncapped, world_of
from bench.ways import ways
from gate.forge.github.artifacts import artifact_name
from gate.history.format import dump_history
from gate.history.model import KEPT_RUNS, StoredRun, SuiteHistory
from gate.simulator.agent import Exchange
from tests.support import github
from tests.support.world import AGENT

SIZES = (20, 1000, 10_000)
NAME, HISTORY, PROMPT = "Support", "history.json", "prompt.md"
GOOD, BAD = "Returns take 30 days.\n", "Returns take 14 days.\n"
REPORTS = {"name": NAME, "json_report": "report.json", "junit_report": "report.xml"}
REGRESSIONS = {"max_regressions": 0, "min_pass_rate": 50}
_TOPICS = ("Billing", "Shipping", "Returns", "Größen", "Accounts")
_BROKEN = 3


def suite_of(size, seed, broken=0):
    """Every tenth case is flaky and fails one time in five. The `broken` ones after the first always fail."""
    generator = random.Random(seed)

    def case(number):
        fails = 0 < number <= broken or (number % 10 == 0 and generator.random() < 0.2)
        name = f"{_TOPICS[number % len(_TOPICS)]}: question {number}"
        return Exchange(name, "fail" if fails else "pass", answer="An answer of a usual length.\n" * 20)

    return [case(number) for number in range(size)]


def history_of(size, key):
    runs = [suite_of(size, f"history {number}") for number in range(KEPT_RUNS)]
    strips = {key(each[0]): "".join(case.result[0].upper() for case in each) for each in zip(*runs, strict=True)}
    first = datetime(2026, 1, 1, tzinfo=UTC)
    entries = [StoredRun(f"run-{day}", f"{day:040x}", first + timedelta(day)) for day in range(KEPT_RUNS)]
    return dump_history((SuiteHistory(tuple(entries), strips, NAME),))


def steady(size):
    return [replace(case, result="pass") for case in suite_of(size, "steady")]


def plain(way, size):
    with world_of(suite_of(size, "plain")) as world:
        world.simulator.begin(AGENT)
        return measured(way, world, **uncapped(world))


def long_answers(way, size):
    suite = [replace(case, answer=case.answer * 14) for case in suite_of(size, "long", broken=size // 2)]
    with world_of(suite) as world:
        return measured(way, world, "below-threshold", **uncapped(world))


def history_in_file(way, size):
    with world_of(steady(size)) as world:
        world.write(HISTORY, history_of(size, attrgetter("name")))
        return measured(way, world, history_file=HISTORY, **REGRESSIONS, **uncapped(world))


def history_in_artifact(way, size):
    with world_of(steady(size)) as world:
        upload_history(world, size)
        return measured(way, world, history_file=HISTORY, **REGRESSIONS, **uncapped(world))


def recording(way, size):
    with world_of(steady(size)) as world:
        upload_history(world, size)
        world.on("push", {"before": github.OLDER}, sha=world.github.commit(branch="main"))
        result = measured(way, world, history_file=HISTORY, **REGRESSIONS, **uncapped(world))
        assert world.simulator.runs[0].id in world.read(HISTORY)
        return result


def confirming(way, size):
    with edited_prompt(size) as world:
        upload_history(world, size)
        result = measured(way, world, "regressions", history_file=HISTORY, **REGRESSIONS)
        assert world.starts > 1
        return result


def paired(way, size):
    with edited_prompt(size) as world:
        world.github.files[github.OLDER] = {PROMPT: GOOD}
        world.github.files[github.HEAD] = world.github.files[github.MERGE] = {PROMPT: BAD}
        result = measured(way, world, "regressions", instructions_file=world.write(PROMPT, BAD), **REGRESSIONS)
        assert GOOD.strip() in {each.instructions.strip() for each in world.simulator.runs}
        return result


def edited_prompt(size):
    """On ElevenLabs, which runs chosen cases and both sides at once."""
    seeds = iter(range(100))

    def behaviour(prompt):
        return suite_of(size, next(seeds), broken=0 if "30 days" in prompt else _BROKEN)

    return world_of(steady(size), "elevenlabs", behaviour=behaviour)


def upload_history(world, size):
    world.store_artifacts()
    key = attrgetter("name" if world.platform == "chatvia" else "id")
    world.github.upload(artifact_name(NAME, "main"), history_of(size, key))


def measured(way, world, *reason, **inputs):
    return run(way, world, *reason, watch_memory=True, **REPORTS, **inputs)


FEATURES = {
    "A plain run, beside the previous one": plain,
    "Answers of 8 KB, half of them failing": long_answers,
    "A history of 30 runs in a file": history_in_file,
    "A history of 30 runs in an artifact": history_in_artifact,
    "Adding a run to that history": recording,
    "Confirming rounds, with that history": confirming,
    "Paired runs, with no history": paired,
}


def rows():
    for name, feature in FEATURES.items():
        for size in SIZES:
            results = [feature(way, size) for way in ways()]
            cli = results[-1]
            times = [f"{each.seconds:.1f} s" for each in results]
            yield [name if size == SIZES[0] else "", f"{size:,}", *times, f"{cli.cpu:.2f} s", f"{cli.megabytes:.0f} MB"]


def measure():
    table(["Work", "Cases", *(way.name for way in ways()), "CLI: CPU time", "CLI: peak memory"], rows())
