"""The benchmark on a real model's recorded answers."""

from dataclasses import replace
from random import Random

import httpx
import pytest

from bench.real_model import recording, replay, server
from bench.real_model.project import BASE, CASES, EDITS


@pytest.mark.parametrize("check", ["Gate, no history", "Gate, history of 10"])
def test_the_replay_blocks_a_changed_price_and_lets_a_rewording_through(check):
    rates, trials = replay.recorded_rates(), replay.Trials(10, "test")
    price, wording = (
        replay.CHECKS[check](rates["base"], rates[edit], trials) for edit in ("change-price", "reword-role")
    )
    assert price.red >= 90
    assert wording.red <= 10
    assert len(CASES) < wording.calls < price.calls


def test_promptfoo_passes_only_if_every_case_passes_often_enough():
    coins = (0.5, 0.5)
    assert replay.promptfoo(coins, coins, None, repeats=5, needed=3) == (75, 10)
    assert replay.promptfoo(coins, (1, 0.75), None, repeats=1, needed=1) == (25, 2)


def test_the_recording_holds_harmless_and_harmful_edits():
    labels = {edit.name: recording.label(edit) for edit in EDITS}
    assert (labels["reword-role"], labels["remove-fact"], labels["weaker-model"]) == ("harmless", "harmful", "harmful")


def test_answers_to_another_prompt_are_refused():
    with pytest.raises(SystemExit, match="another prompt"):
        recording.load(replace(BASE, system="Say anything."))


def test_recording_resumes_where_it_stopped(tmp_path, monkeypatch):
    model = server.recorded_model(Random(0))
    monkeypatch.setattr(recording, "FOLDER", tmp_path)
    with server.serving(model) as endpoint, httpx.Client(base_url=endpoint.url) as client:
        recording.record(client, BASE, wanted=1, batch=1)
        recording.record(client, BASE, wanted=2, batch=1)
    assert len(endpoint.calls) == 2 * len(CASES)
    assert {counts.total() for counts in recording.load(BASE).values()} == {2}
