"""Plays the first SEEDS seeds, and prints what they covered and the seeds that did harm."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support.campaign import start_worker, trial
from tests.support.campaign.harms import HARMS


def _tally(title, values):
    print(f"{title}:", ", ".join(f"{value} {count}" for value, count in Counter(values).most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int)
    parser.add_argument("--results", type=Path, help="write one line a seed to this file, to compare two commits")
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    with ProcessPoolExecutor(cores, initializer=start_worker) as pool:
        trials = list(pool.map(trial, range(arguments.seeds), chunksize=20))
    if arguments.results:
        arguments.results.write_text("".join(f"{each}\n" for each in trials))
    _tally(f"{len(trials)} trials", (each.scenario.platform for each in trials))
    _tally("deliveries", (each.scenario.delivery for each in trials))
    _tally("places", (each.scenario.place for each in trials))
    _tally("verdicts", (each.verdict for each in trials))
    _tally("reasons", (each.reason for each in trials))
    print("with further runs:", sum(len(each.paid) > 1 for each in trials))
    for harm in HARMS:
        seeds = [each.scenario.seed for each in trials if harm in each.harms]
        print(f"{harm}: {len(seeds)}", *(["seeds:", *seeds[:20]] if seeds else []))
    return any(each.harms for each in trials)


if __name__ == "__main__":
    sys.exit(main())
