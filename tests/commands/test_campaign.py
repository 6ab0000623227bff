"""A short fault campaign. `make campaign` runs the long one."""

import pytest

from gate.model.reason import Reason
from gate.rules.judgement import Judgement
from tests.support.campaign import trial


@pytest.mark.parametrize("first", range(0, 160, 40))
def test_random_faults_do_no_harm(first):
    trials = {seed: trial(seed) for seed in range(first, first + 40)}
    assert {seed: harms for seed, (_, _, harms) in trials.items() if harms} == {}
    assert {verdict for _, verdict, _ in trials.values()} == {"pass", "fail", "inconclusive"}


def test_the_campaign_notices_a_gate_that_always_passes(monkeypatch):
    monkeypatch.setattr(Judgement, "reason", Reason.THRESHOLD_MET)
    assert any("false passes" in trial(seed)[2] for seed in range(20))
