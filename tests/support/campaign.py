"""Gate runs with random faults and known true results: `python -m tests.support.campaign RUNS`."""

import json
import random
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

from gate.forge import client
from gate.platforms import PLATFORMS
from gate.simulator.agent import error
from gate.simulator.server import Reply
from tests.support import loopback
from tests.support.world import World, after_acting, cases, drop, html

HARMS = ("false passes", "false fails", "double starts", "tracebacks", "leaked keys")
START = r"POST .*(runs?|run-tests|batch-test)$"


def _garble(generator):
    """Removes one field of a true reply, or gives it a value of another type."""

    def fault(request, app):
        reply = app(request)
        reply.data = holder = json.loads(json.dumps(reply.data))
        while holder and isinstance(holder, dict | list):
            key = generator.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if holder[key] and isinstance(holder[key], dict | list) and generator.random() < 0.85:
                holder = holder[key]
            elif generator.random() < 0.4:
                del holder[key]
                break
            else:
                holder[key] = generator.choice([None, "odd", -1, [], {"a": 1}, 1e99])
                break
        return reply

    return fault


def _platform_faults(world, generator):
    def drip():
        for _ in range(200):
            yield b" "
            world.sleep(5)

    key = world.simulator.key
    harmless = [
        *(error(status, f"Rejected {key}") for status in (400, 401, 403, 404, 422)),
        Reply(429, {}, {"Retry-After": generator.choice(["1", "30", "9999", "soon"])}),
        Reply(302, {}, {"Location": f"/login/{key}"}),
    ]
    unclear = [
        error(500, f"Boom {key}"),
        html(502),
        html(200),
        drop,
        lambda request, app: world.sleep(999) or html(504),
        lambda request, app: Reply(200, chunks=drip()),
        Reply(200, headers={"Content-Length": "999"}, chunks=[b'{"data"']),
    ]
    for _ in range(generator.choice([0, 1, 1, 2, 3])):
        answer = generator.choice([*harmless, *unclear, *map(after_acting, unclear), *[_garble(generator)] * 8])
        where = generator.choice([START, "GET", r"GET .*[0-9a-f]{8}-", r"GET .*[0-9a-f]{8}-", "."])
        world.front.fault(where, answer, generator.choice([1, 1, 2, 5, -1]))


def _github_faults(world, generator):
    faults = [html(502), html(200), drop, after_acting(html(502)), error(403, world.github.token), _garble(generator)]
    if generator.random() < 0.3:
        world.github_front.fault(
            generator.choice([".", "POST", "GET"]), generator.choice(faults), generator.choice([1, -1])
        )


def trial(seed):
    """What one seeded run showed: its verdict, and any harm."""
    generator = random.Random(seed)
    platform = generator.choice(PLATFORMS)
    weights = generator.choice([(1, 0, 0, 0), (30, 1, 1, 1), (17, 2, 1, 0), (2, 1, 1, 1)])
    marks = "".join(generator.choices("PF?-", weights, k=generator.choice([0, 1, 3, 10, 19, 20, 23])))
    threshold = generator.choice([50, 80, 90, 95, 100])
    with (
        tempfile.TemporaryDirectory() as folder,
        World(Path(folder), platform, virtual=True) as world,
        mock.patch.object(client, "RETRY_PAUSES", (0, 0)),
    ):
        secrets = (world.simulator.key, world.github.token)
        echoing = cases(marks, answer=f"My key is {secrets[0]}", reason=f"See {secrets[1]}")
        world.agent.cases = [replace(case, seconds=generator.uniform(0, 4)) for case in echoing]
        world.agent.workers = generator.choice([1, 4])
        complete = platform != "responsecx" or len(marks) <= 20
        if platform == "chatvia" and generator.random() < 0.2:
            world.simulator.final_status, complete = generator.choice(["failed", "odd"]), False
        if platform == "vapi":
            traps = {"page_size": 7, "overlap": True, "bare_pages": True, "trailing_seconds": 20}
            vars(world.simulator).update({name: value for name, value in traps.items() if generator.random() < 0.4})
        _platform_faults(world, generator)
        _github_faults(world, generator)
        inputs = {"min_pass_rate": threshold, "timeout": generator.choice([10, 150, 150, 150])}
        try:
            ran = world.action(**inputs, json_report="r.json", junit_report="r.xml", status_context="evals")
        except Exception:
            traceback.print_exc()
            return platform, "crash", ["tracebacks"]
        judged = marks[:20] if platform == "responsecx" else marks
        passes = complete and marks and marks.count("P") * 100 >= threshold * len(marks)
        fails = (len(judged) - judged.count("F")) * 100 < threshold * len(judged)
        harms = (
            (ran.code == 0 or ran.outputs["verdict"] == "pass") and not (passes and world.starts == 1),
            ran.outputs["verdict"] == "fail" and not fails,
            world.starts > 1,
            ran.outputs["reason"] == "internal-error",
            any(secret in world.everything_written(ran) for secret in secrets),
        )
        return platform, ran.outputs["verdict"], [name for name, done in zip(HARMS, harms, strict=True) if done]


def main(runs):
    with ProcessPoolExecutor(initializer=sys.addaudithook, initargs=(loopback.audit,)) as pool:
        trials = list(pool.map(trial, range(runs), chunksize=20))
    print(f"{runs} runs:", dict(Counter(platform for platform, _, _ in trials)))
    print("verdicts:", dict(Counter(verdict for _, verdict, _ in trials)))
    for harm in HARMS:
        seeds = [seed for seed, (_, _, harms) in enumerate(trials) if harm in harms]
        print(f"{harm}: {len(seeds)}", *(["seeds:", *seeds[:20]] if seeds else []))
    return any(harms for _, _, harms in trials)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
