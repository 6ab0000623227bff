"""Finding the gate's steps in a workflow that is not running."""

import pytest

from gate.settings.workflows import steps_in
from tests.support.world import ROOT


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*.yml")) + sorted(ROOT.glob("examples/gitlab/*")), ids=lambda path: path.name
)
def test_every_example_has_a_step(path):
    steps = steps_in(path.read_bytes())
    assert steps and all(step.keys() & {"platform", "config"} for step in steps)


def test_each_leg_of_a_matrix_has_its_own_values():
    workflow = b"""
env: {FOLDER: prompts}
jobs:
  evals:
    strategy:
      matrix:
        agent: [a, b]
        include: [{agent: b, rate: 80}, {agent: c, rate: 70}]
    steps:
      - run: >
          eval-gate run --instructions-file ${{ env.FOLDER }}/${{ matrix.agent }}.md --fail-fast
          --min-pass-rate=${{ matrix.rate }} --critical "Refund window" --critical Hours
"""
    steps = steps_in(workflow)
    assert [(step["instructions-file"], step["min-pass-rate"]) for step in steps] == [
        ("prompts/a.md", "${{matrix.rate}}"),
        ("prompts/b.md", "80"),
        ("prompts/c.md", "70"),
    ]
    assert (steps[0]["fail-fast"], steps[0]["critical"]) == ("true", "Refund window\nHours")


@pytest.mark.parametrize(
    "content",
    [b"", b"- a", b"jobs: [", b"\xff\0", b"jobs: {a: {steps: [1, {with: []}]}}", b"? [a]\n: b", b"[" * 9999],
    ids=range(7),
)
def test_a_file_that_is_no_workflow_has_no_steps(content):
    assert steps_in(content) == []


@pytest.mark.parametrize("escape", [rb"\U00110000", rb"\UFFFFFFFF"])
def test_an_escape_that_is_no_character_leaves_no_steps(escape):
    assert steps_in(b'name: "%s"' % escape) == []


def repeating_an_expression(times):
    step = f"{{with: {{min-pass-rate: '{'${{ env.A }}' * times}'}}}}"
    return f"env: {{A: {'x' * 10_000}}}\njobs: {{a: {{steps: [{step}]}}}}"


def repeating_an_alias(times):
    return f"step: &s {{run: eval-gate run --name {'x' * 10_000}}}\njobs: {{a: {{steps: [{'*s,' * times}]}}}}"


def repeating_a_leg(times):
    matrix = f"{{a: [{'1,' * times}]}}"
    return f"jobs: {{a: {{strategy: {{matrix: {matrix}}}, steps: [{{with: {{min-pass-rate: {'x' * 40_000}}}}}]}}}}"


@pytest.mark.parametrize("workflow", [repeating_an_expression, repeating_an_alias, repeating_a_leg])
def test_a_small_file_that_expands_too_far_has_no_steps(workflow):
    assert steps_in(workflow(2).encode())
    assert steps_in(workflow(1000).encode()) == []
