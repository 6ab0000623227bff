"""A pull request outside `paths`, beside a whole run of 100 cases that takes the platform 10 s."""

import json
from statistics import median

from bench.harness import run, table, uncapped, world_of
from bench.ways import ways
from tests.support.world import cases

GLOBS = "agent/**\nprompts/*.md\n**/*.prompt\n!**/README.md"
MOST_LISTED = 3000
"""GitHub lists no more files than this, so a pull request of this size may have been cut short, and is run."""


def trial(way, files, paths):
    runs = not paths or files >= MOST_LISTED
    with world_of(cases("P" * 100, seconds=0.4), workers=4) as world:
        world.github.changed[7] = [f"web/part-{number % 40}/page-{number}.tsx" for number in range(files)]
        event = json.loads((world.folder / "event.json").read_text())
        event["pull_request"]["changed_files"] = files
        world.on("pull_request", event, ref="refs/pull/7/merge")
        seconds = run(
            way, world, "threshold-met" if runs else "paths-unchanged", paths=paths, **uncapped(world)
        ).seconds
        assert runs or not world.front.requests
        return seconds, world.starts


def row(name, files, paths, repeats):
    trials = [[trial(way, files, paths) for _ in range(repeats)] for way in ways()]
    times = [f"{median(seconds for seconds, _ in each):.2f} s" for each in trials]
    return [name, f"{files:,}", str(max(starts for each in trials for _, starts in each)), *times]


def measure():
    plan = [
        ("Without `paths`", 3, None, 1),
        *(("Outside `paths`", files, GLOBS, 3) for files in (3, 300, MOST_LISTED - 1)),
        ("Outside `paths`", MOST_LISTED, GLOBS, 1),
    ]
    table(["Pull request", "Files", "Runs", *(way.name for way in ways())], (row(*each) for each in plan))
