"""A few random months of a repository's life. `make campaign` plays many."""

import pytest

from tests.support.months import month


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_a_month_does_no_harm(seed):
    assert month(seed)[0] == []


@pytest.mark.slow
def test_the_model_notices_a_history_that_forgets_breaks(monkeypatch):
    monkeypatch.setattr("gate.rules.recording._flagged", lambda strip, judged: strip.replace("F", "P"))
    assert any(month(seed)[0] for seed in range(4))
