"""From the process's start to its first request, and to the request that starts the run, beside an earlier commit."""

from statistics import median

from bench.harness import run, table, world_of
from bench.ways import CHECKOUT, container, has_engine, source, ways_at

BASELINE = "909ee69"
PAIRS = 21


def trial(way):
    with world_of("P", latency=0) as world:
        # A refused start ends the trial as soon as it has shown both moments.
        world.simulator.quota_left = False
        began = run(way, world, "quota").began
        methods = [request.method for request in world.front.requests]
        return world.front.times[0] - began, world.front.times[methods.index("POST")] - began


def row(old, new):
    times = {old: [], new: []}
    order = [old, new]
    for _ in range(PAIRS):
        for way in order:
            times[way].append(trial(way))
        order.reverse()
    cells = [new.name]
    for moment in (0, 1):
        before, now = ([each[moment] for each in times[way]] for way in (old, new))
        ratio = median(ours / theirs for ours, theirs in zip(now, before, strict=True))
        cells += [f"{median(before) * 1000:.0f} ms", f"{median(now) * 1000:.0f} ms", f"{ratio:.2f}"]
    return cells


def ways_of(commit):
    released = [container("released image", commit, "--build-arg=BYTECODE=1")] if has_engine() else []
    return [*released, *ways_at(commit)]


def measure():
    try:
        source(BASELINE)
    except LookupError as error:
        print(f"Skipped: {error}. Run `git fetch --unshallow`.")
        return
    header = ["Way", f"First request: {BASELINE}", "now", "Ratio", f"Run started: {BASELINE}", "now", "Ratio"]
    table(header, map(row, ways_of(BASELINE), ways_of(CHECKOUT)))
