"""A short run of the regression simulation. `make simulate` runs the long one."""

from bench.regressions import Model, meets_target, simulate


def test_the_rule_beats_both_simple_policies():
    found = simulate(Model(size=50, flaky=0.1), trials=1000)
    assert meets_target(found)
    assert found["threshold", "break"] > 0.3 and found["any", "harmless"] > 0.6
