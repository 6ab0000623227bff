"""How often each check is red, when the model answers as it did in the recording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb, prod
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from bench.checks import Setup
from bench.harness import table
from bench.real_model import recording
from bench.real_model.project import BASE, CASES, EDITS, VERSIONS
from bench.sampling import Experiment, measure
from gate.model.policy import Policy

MIN_PASS_RATE = 70
"""As in the README's example and in what `eval-gate init` writes."""
HISTORY = 10
REPEATS, REPEATS_TO_PASS = 5, 3
RESAMPLES = 20
STEADY = 0.8
"""A team that relies on repeats alone would drop its flakier cases."""

Rates = tuple[float, ...]
"""The share of each case's answers that pass."""


class Figures(NamedTuple):
    red: float
    """In percent."""
    calls: float


@dataclass(frozen=True)
class Trials:
    count: int
    seed: str


Check = Callable[[Rates, Rates, Trials], Figures]
"""Takes the rates of the base and of the change."""


def promptfoo(_base: Rates, change: Rates, _trials: Trials, *, repeats: int, needed: int) -> Figures:
    """Every case must pass `needed` times in `repeats`. The chance of that is exact, and needs no trials."""

    def enough(rate: float) -> float:
        return sum(comb(repeats, k) * rate**k * (1 - rate) ** (repeats - k) for k in range(needed, repeats + 1))

    return Figures(100 * (1 - prod(map(enough, change))), repeats * len(change))


def gate(base: Rates, change: Rates, trials: Trials, *, history: int, min_pass_rate: int = MIN_PASS_RATE) -> Figures:
    setup = Setup(chooses_cases=True, history=history, runs_base=True, local=True)
    experiment = Experiment(setup, len(base), min_pass_rate=min_pass_rate, measured=(base, change))
    figures = measure(experiment, trials.count, trials.seed)
    return Figures(figures.red, figures.cost * len(base))


CHECKS: dict[str, Check] = {
    "promptfoo, one run": partial(promptfoo, repeats=1, needed=1),
    "promptfoo, 3 of 5 repeats": partial(promptfoo, repeats=REPEATS, needed=REPEATS_TO_PASS),
    "Gate, no history": partial(gate, history=0),
    "Gate, history of 10": partial(gate, history=HISTORY),
}
OTHER_THRESHOLDS: dict[str, Check] = {
    f"Gate, {past}, min-pass-rate {rate}": partial(gate, history=history, min_pass_rate=rate)
    for rate in (0, int(Policy().min_pass_rate))
    for past, history in (("no history", 0), ("history of 10", HISTORY))
}
SUMMARY = ["Check", "Harmless blocked, %", "Harmful passed, %", "Calls, harmless", "Calls, harmful"]


def recorded_rates() -> dict[str, Rates]:
    return {version.name: tuple(recording.pass_rates(recording.load(version)).values()) for version in VERSIONS}


def resampled(rates: dict[str, Rates], random: Random) -> dict[str, Rates]:
    """What another recording of the same size might have given."""
    again = {}
    for version in VERSIONS:
        sizes = [counts.total() for counts in recording.load(version).values()]
        cases = zip(rates[version.name], sizes, strict=True)
        again[version.name] = tuple(fmean(random.random() < rate for _ in range(size)) for rate, size in cases)
    return again


def by_version(check: Check, rates: dict[str, Rates], trials: Trials) -> dict[str, Figures]:
    return {
        name: check(rates[BASE.name], change, Trials(trials.count, f"{trials.seed} {name}"))
        for name, change in rates.items()
    }


def summary(figures: dict[str, Figures]) -> list[float]:
    """The columns of SUMMARY. Each edit counts alike."""
    harmless = [figures[edit.name] for edit in EDITS if recording.label(edit) == "harmless"]
    harmful = [figures[edit.name] for edit in EDITS if recording.label(edit) == "harmful"]
    return [
        fmean(each.red for each in harmless),
        fmean(100 - each.red for each in harmful),
        fmean(each.calls for each in harmless),
        fmean(each.calls for each in harmful),
    ]


def margins(check: Check, rates: dict[str, Rates], trials: Trials) -> list[float]:
    """At 95%, by the bootstrap. They also hold the noise of the fewer trials that each resample gets."""
    summaries = []
    for number in range(RESAMPLES):
        few = Trials(max(trials.count // 10, 1), f"{trials.seed} resample {number}")
        summaries.append(summary(by_version(check, resampled(rates, Random(few.seed)), few)))
    return [1.96 * stdev(column) for column in zip(*summaries, strict=True)]


def report(trials: Trials) -> None:
    rates = recorded_rates()
    _print_recording(rates[BASE.name])

    figures = {name: by_version(check, rates, trials) for name, check in CHECKS.items()}
    print(f"\n## Red in percent, and model calls, from {trials.count} trials\n")
    rows = (
        [version, *(f"{each[version].red:.1f} ({each[version].calls:.0f})" for each in figures.values())]
        for version in rates
    )
    table(["Edit", *CHECKS], rows)

    print("\n## All edits, with 95% margins\n")
    rows = ([name, *_cells(summary(figures[name]), margins(check, rates, trials))] for name, check in CHECKS.items())
    table(SUMMARY, rows)

    print("\n## Other thresholds\n")
    summaries = ((name, summary(by_version(check, rates, trials))) for name, check in OTHER_THRESHOLDS.items())
    table(SUMMARY, ([name, *(f"{value:.1f}" for value in values)] for name, values in summaries))

    # Harmful edits are left out, since one of them breaks a case that is dropped.
    kept = [number for number, rate in enumerate(rates[BASE.name]) if rate >= STEADY]
    print(f"\n## Only the {len(kept)} cases that pass {STEADY:.0%} of the time on the base\n")
    steady = {name: tuple(each[number] for number in kept) for name, each in rates.items()}
    rows = ([name, f"{summary(by_version(check, steady, trials))[0]:.1f}"] for name, check in CHECKS.items())
    table(SUMMARY[:2], rows)


def _print_recording(base: Rates) -> None:
    flaky = ", ".join(f"{case.name} {rate:.0%}" for case, rate in zip(CASES, base, strict=True) if rate < 0.9)
    print(f"## The recording\n\nThe base passes {fmean(base):.1%}. Its flakiest cases are {flaky}.\n")
    rows = []
    for edit in EDITS:
        falls = recording.falls(edit)
        worst = max(falls, key=falls.__getitem__)
        answers = min(counts.total() for counts in recording.load(edit).values())
        changes = [f"{-100 * fmean(falls.values()):+.1f}", f"{worst} {-100 * falls[worst]:+.0f}"]
        rows.append([edit.name, str(answers), *changes, recording.label(edit)])
    table(["Edit", "Answers a case", "Suite, points", "Worst case, points", "Label"], rows)


def _cells(values: Sequence[float], widths: Sequence[float]) -> list[str]:
    return [f"{value:.1f} ± {width:.1f}" for value, width in zip(values, widths, strict=True)]
