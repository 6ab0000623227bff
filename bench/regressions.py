"""A seeded simulation of the regression rule beside two simple policies: `make simulate`.

The gate's own `judge` makes each decision, and its own `Past` keeps the history.
"""

import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

from bench.harness import table
from gate.model.case import Case, Outcome
from gate.model.policy import Policy
from gate.model.run import Run
from gate.model.verdict import Verdict
from gate.rules.evidence import Evidence
from gate.rules.history import Past
from gate.rules.judge import judge
from gate.rules.next_runs import next_runs

TRIALS = 10_000
RULE = Policy(min_pass_rate=Decimal(0), max_regressions=0)
THRESHOLD = Policy(min_pass_rate=Decimal(90))
STEADY, BROKEN, ALWAYS_FAILING = 0.995, 0.05, 2


@dataclass(frozen=True)
class Model:
    size: int
    flaky: float
    history: int = 10
    broken: int = 2


TARGETS = [Model(size, flaky) for size in (50, 100) for flaky in (0.1, 0.2)]
WEAK_SPOTS = [Model(100, 0.1, history=1), Model(100, 0.1, history=3), Model(20, 0.1, broken=1)]


def simulate(model, trials=TRIALS):
    """Shares of harmless changes blocked and of breaks missed under each policy, and the rule's runs per check."""
    generator, tally = random.Random(str(model)), Counter()
    outcomes = [
        [Case(str(n), str(n), outcome) for outcome in (Outcome.FAILED, Outcome.PASSED)] for n in range(model.size)
    ]

    def run(chances):
        cases = tuple(pair[generator.random() < chance] for pair, chance in zip(outcomes, chances, strict=True))
        return Run(model.size, cases, finished=True)

    for _ in range(trials):
        unsteady = [generator.uniform(0.4, 0.9) for _ in range(round(model.size * model.flaky))] + [0] * ALWAYS_FAILING
        harmless = [STEADY] * (model.size - len(unsteady)) + unsteady
        past = Past()
        for _ in range(model.history):
            past = past.after(latest := run(harmless))
        for change, chances in (("harmless", harmless), ("break", [BROKEN] * model.broken + harmless[model.broken :])):
            first, extras = run(chances), []
            while True:
                evidence = Evidence(first, tuple(extras), past)
                judgement = judge(evidence, RULE)
                if not next_runs(evidence, judgement, RULE):
                    break
                extras.append(run(chances))
            newly_failing = (
                (before.outcome, now.outcome) == (Outcome.PASSED, Outcome.FAILED)
                for before, now in zip(latest.cases, first.cases, strict=True)
            )
            blocked = {
                "rule": judgement.verdict is not Verdict.PASS,
                "threshold": judge(Evidence(first), THRESHOLD).verdict is not Verdict.PASS,
                "any": any(newly_failing),
            }
            tally.update({(policy, change): block == (change == "harmless") for policy, block in blocked.items()})
            tally["runs", change] += 1 + len(extras)
    return {key: count / trials for key, count in tally.items()}


def meets_target(found):
    return found["rule", "harmless"] <= 0.02 and found["rule", "break"] <= 0.05 and found["runs", "harmless"] <= 1.5


def main():
    models = TARGETS + WEAK_SPOTS
    with ProcessPoolExecutor() as pool:
        results = dict(zip(models, pool.map(simulate, models), strict=True))
    rows = (
        [
            *(str(model.size), f"{model.flaky:.0%}", str(model.history), str(model.broken)),
            *(f"{found[each, 'harmless']:.1%} / {found[each, 'break']:.1%}" for each in ("threshold", "any", "rule")),
            f"{found['runs', 'harmless']:.2f}",
        ]
        for model, found in results.items()
    )
    table(["Cases", "Flaky", "History", "Broken", "90% threshold", "Any new failure", "This gate", "Runs"], rows)
    return not all(meets_target(results[model]) for model in TARGETS)


if __name__ == "__main__":
    raise SystemExit(main())
