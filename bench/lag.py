"""What the benchmarks of lag share. Lag is the time from a run's end to the gate's exit."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from bench.ways import ways

POLL_SECONDS = 5
RECIPE = "recipe"
"""Stands among the ways for the baseline: a loop that polls every 5 s, and posts no comment."""


def offset(seed, repeats):
    """What a trial adds to its run's length, so that the ends fall evenly between the recipe's polls."""
    return POLL_SECONDS * ((seed + 0.5) / repeats - 0.5)


def overlapping(trial, shapes, repeats, start_seconds):
    """For each shape and way, its trials' results. They overlap, but start one by one, so that a core stays free."""
    plan = [(shape, way, seed) for shape in shapes for seed in range(repeats) for way in (RECIPE, *ways())]
    started = {}
    with ThreadPoolExecutor(len(plan)) as pool:
        for shape, way, seed in plan:
            started.setdefault((shape, way), []).append(pool.submit(trial, shape, way, seed))
            time.sleep(0 if way == RECIPE else start_seconds)
    return {key: [each.result() for each in trials] for key, trials in started.items()}


def header():
    return ["Polling every 5 s", *(way.name for way in ways())]


def cells(results, shape):
    """Each result is a pair of the lag and the number of requests."""
    baseline, *ours = (mean(lag for lag, _ in results[shape, way]) for way in (RECIPE, *ways()))
    return [f"{baseline:.2f} s", *(f"{lag:.2f} s ({baseline / lag:.1f}x)" for lag in ours)]
