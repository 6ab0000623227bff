"""Faults on the way between the gate and a server."""

import json
import math
import random
import re
from collections import Counter, defaultdict

from gate.simulator.agent import error
from gate.simulator.server import Reply
from tests.support.world import Front, after_acting, drop, html

CUSTOMER = "cardends4242"
"""Is in every question, answer, reason and error that a platform sends."""
START = r"POST .*(runs?|run-tests|batch-test|experiments)$"
_READ_OF_A_RUN = r"GET .*[0-9a-f]{8}-"
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_WRONG_VALUES = (None, "odd", -1, [], {"a": 1}, 1e99)
_UNCHECKABLE = re.compile(
    r"""
    \.judge_rationale$                       # Chatvia: the only sign of an outage
    | \.rationale$                           # ElevenLabs: likewise
    | \.evaluations\.\d+\.error$ | \.failureReason$  # Vapi: likewise
    | \.scores\.\d+\.score$                  # Mastra: any number is a score
    | \.attached_tests\.\d+$ | /agent-testing\.tests\.\d+$ | -definitions\.items\.\d+$  # Lists with no count
    | /files\.\d+(\.filename)?$              # GitHub: what a pull request changed
    | \.artifacts\.\d+\.(name|expired|workflow_run)$  # GitHub: whether a history is the base branch's own
    | /actions/runs/\d+\.(event|head_branch|head_repository|repository)$
    """,
    re.VERBOSE,
)
"""Fields whose garbled values are still legal, and that nothing else in a reply could contradict."""


def add_platform_faults(world, generator, count):
    """Concurrent requests are served in a fixed order, or a race would decide which of them meets a fault."""
    faults = Front(world.simulator, world.now)

    def in_turn(request, app):
        with world.clock.turn(_request_name(world, request, request.body)):
            return faults(request)

    world.front.fault(".", in_turn)
    for _ in range(count):
        where = generator.choice([START, START, "GET", _READ_OF_A_RUN, _READ_OF_A_RUN, "PATCH|POST", "."])
        answer = generator.choice(_platform_faults(world, generator))
        faults.fault(where, _after(generator.choice([0, 0, 1, 3]), answer, generator.choice([1, 1, 2, 5, 10**6])))


def add_forge_fault(world, generator):
    refusal = error(403, world.github.token)
    faults = [html(502), html(200), drop, after_acting(html(502)), refusal, _garble(world, generator)]
    where = generator.choice([".", "POST", "GET", "/contents/", "/files", "/artifacts", "/git/"])
    answer, lasting = generator.choice(faults), generator.choice([False, True])
    # The forge is asked from several threads, so a brief fault meets the first try of every request.
    by_request = defaultdict(lambda: _after(0, answer, math.inf if lasting else 1))
    world.github_front.fault(where, lambda request, app: by_request[_request_name(world, request)](request, app))


def _request_name(world, request, body=b""):
    """Is the same whenever the seed is played, which a run's id is not."""
    name = f"{request.method} {request.path} {sorted(request.query.items())} {body}"
    for number, run in enumerate(world.simulator.runs):
        name = name.replace(run.id, f"run {number}")
    return _RANDOM_ID.sub("", name)


def _after(spared, answer, times):
    """Lets the first requests through, so that further runs meet faults too."""
    seen = []

    def fault(request, app):
        seen.append(request)
        if not spared < len(seen) <= spared + times:
            return app(request)
        return answer if isinstance(answer, Reply) else answer(request, app)

    return fault


def _platform_faults(world, generator):
    def drip():
        for _ in range(400):
            yield b" "
            world.sleep(5)

    said = f"Rejected {world.simulator.key} for {CUSTOMER}"
    invalid = generator.choice([400, 422])
    clear = [
        *(_error(world.platform, status, said) for status in (400, 401, 403, 404, 422)),
        lambda request, app: _error(world.platform, invalid, f"Invalid: {request.body.decode()}"),
        Reply(429, {"message": said}, {"Retry-After": generator.choice(["1", "30", "9999", "soon"])}),
        Reply(302, {}, {"Location": f"/login/{world.simulator.key}"}),
    ]
    unclear = [
        _error(world.platform, 500, said),
        html(502),
        html(200),
        drop,
        lambda request, app: world.sleep(999) or html(504),
        lambda request, app: Reply(200, chunks=drip()),
        Reply(200, headers={"Content-Length": "999"}, chunks=[b'{"data"']),
    ]
    return [*clear, *unclear, *map(after_acting, unclear), *[_garble(world, generator)] * 24]


def _error(platform, status, said):
    bodies = {"elevenlabs": {"detail": {"message": said}}, "mastra": {"error": said}}
    return Reply(status, bodies.get(platform, {"message": said}))


def _garble(world, generator):
    """Removes one field of a true reply, or gives it a value of another type."""
    # Half are the same in every reply, as after a change of the API, so that a second reading does not mend them.
    lasting, seed = generator.choice([False, True]), generator.random()
    tries = Counter()

    def fault(request, app):
        name = _request_name(world, request)
        tries[name] += 1
        draws = random.Random(seed if lasting else f"{seed} {name} {tries[name]}")
        try:
            reply = app(request)
        except (KeyError, ValueError):
            # The gate has sent back a garbled id, which the stand-ins do not expect.
            return error(404, "Not Found")
        reply.data = json.loads(json.dumps(reply.data))
        fields = list(_fields(reply.data, request.path))
        if not fields:
            return reply
        holder, key = draws.choice(fields)
        if draws.random() < 0.4:
            del holder[key]
        else:
            holder[key] = draws.choice(_WRONG_VALUES)
        return reply

    return fault


def _fields(holder, path):
    for key in _keys(holder):
        if not _UNCHECKABLE.search(f"{path}.{key}"):
            yield holder, key
            yield from _fields(holder[key], f"{path}.{key}")


def _keys(value):
    if isinstance(value, dict):
        return list(value)
    return list(range(len(value))) if isinstance(value, list) else []
