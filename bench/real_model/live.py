"""Times the four checks: the real promptfoo and the real `eval-gate`, on a git repository of the agent."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from bench.harness import table
from bench.real_model import project, recording, replay
from bench.real_model.project import BASE, Version
from bench.real_model.server import Model, recorded_model, serving
from tests.real.runners import promptfoo_environment
from tests.support.world import ROOT

GATE = [
    *(sys.executable, "-m", "gate", "run"),
    *("--platform", "promptfoo", "--command", "promptfoo eval"),
    *("--max-regressions", "0", "--min-pass-rate", str(replay.MIN_PASS_RATE)),
]
PROMPTFOO_FOUND_FAILURES = 100


class Timed(NamedTuple):
    verdict: str
    calls: int
    seconds: float


@dataclass(frozen=True)
class Repository:
    """The base is committed on main, and an edit is made in the working tree."""

    folder: Path

    @property
    def checkout(self) -> Path:
        return self.folder / "checkout"

    @property
    def history(self) -> Path:
        return self.folder / "history.json"

    def create(self) -> None:
        shutil.copytree(project.FOLDER, self.checkout)
        author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
        for arguments in (["init", "-q", "-b", "main"], ["add", "."], [*author, "commit", "-qm", "Add the agent"]):
            self.run(["git", *arguments])

    def edit(self, version: Version) -> None:
        config = (project.FOLDER / "promptfooconfig.yaml").read_text()
        (self.checkout / "promptfooconfig.yaml").write_text(config.replace(BASE.model, version.model))
        (self.checkout / "system.txt").write_text(version.system)

    def run(self, command: Sequence[str], exits: Sequence[int] = (0,), **variables: str) -> None:
        variables |= promptfoo_environment(self.folder) | {"PYTHONPATH": str(ROOT), "OPENAI_API_KEY": "not-needed"}
        ended = subprocess.run(command, cwd=self.checkout, env=variables, capture_output=True, text=True)
        if ended.returncode not in exits:
            raise SystemExit(f"{' '.join(command)} exited with {ended.returncode}:\n{ended.stdout}{ended.stderr}")


Check = Callable[[Repository, str], str]
"""Takes the model's address, and gives the verdict."""


def promptfoo(repeats: int, needed: int) -> Check:
    def check(repository: Repository, url: str) -> str:
        output = repository.folder / "promptfoo.json"
        command = ["promptfoo", "eval", "--no-cache", "--no-write", "--repeat", str(repeats), "-o", str(output)]
        repository.run(command, (0, PROMPTFOO_FOUND_FAILURES), OPENAI_BASE_URL=url)
        results = json.loads(output.read_text())["results"]
        if results["stats"]["errors"]:
            raise SystemExit("promptfoo could not grade every answer, so its time means nothing.")
        passes = Counter(row["testCase"]["description"] for row in results["results"] if row["success"])
        return "pass" if all(passes[case.name] >= needed for case in project.CASES) else "fail"

    return check


def gate(*, with_history: bool) -> Check:
    def check(repository: Repository, url: str) -> str:
        report = repository.folder / "gate.json"
        history = ["--history-file", str(repository.history)] if with_history else []
        command = [*GATE, *history, "--base-ref", "main", "--json-report", str(report), "--fail-on", "never"]
        repository.run(command, OPENAI_BASE_URL=url, EVAL_GATE_ON_BASE="false")
        return json.loads(report.read_text())["verdict"]

    return check


_IN_THE_REPLAYS_ORDER = [
    promptfoo(1, 1),
    promptfoo(replay.REPEATS, replay.REPEATS_TO_PASS),
    gate(with_history=False),
    gate(with_history=True),
]
CHECKS = dict(zip(replay.CHECKS, _IN_THE_REPLAYS_ORDER, strict=True))


def record_history(repository: Repository, random: Random) -> None:
    """From the recording, since a pull request does not wait for the runs of the base branch."""
    history = ["--history-file", str(repository.history), "--baseline-runs", str(replay.HISTORY)]
    with serving(recorded_model(random)) as endpoint:
        repository.run([*GATE, *history], (0, 1), OPENAI_BASE_URL=endpoint.url, EVAL_GATE_ON_BASE="true")
    if len(endpoint.calls) < replay.HISTORY * len(project.CASES):
        raise SystemExit(f"The gate made only {len(endpoint.calls)} calls for a history of {replay.HISTORY} runs.")


def timed(check: Check, repository: Repository, model: Model) -> Timed:
    with serving(model) as endpoint:
        began = time.monotonic()
        verdict = check(repository, endpoint.url)
        return Timed(verdict, len(endpoint.calls), time.monotonic() - began)


def measure(edits: Sequence[Version], model: Model, random: Random) -> Iterator[dict[str, Timed]]:
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(Path(folder))
        repository.create()
        record_history(repository, random)
        for edit in edits:
            repository.edit(edit)
            # Otherwise the first check alone would pay for the server's first reading of the prompt.
            model(recording.request(edit, project.CASES[0]))
            yield {name: timed(check, repository, model) for name, check in CHECKS.items()}


def report(edits: Sequence[Version], model: Model, random: Random) -> None:
    by_label: dict[str, list[dict[str, Timed]]] = {}

    def rows() -> Iterator[list[str]]:
        for edit, checks in zip(edits, measure(edits, model, random), strict=True):
            label = recording.label(edit)
            by_label.setdefault(label, []).append(checks)
            yield [edit.name, label, *(f"{each.verdict}, {_cost([each])}" for each in checks.values())]
        for label, measured in by_label.items():
            yield ["Mean", label, *(_cost([checks[name] for checks in measured]) for name in CHECKS)]

    table(["Edit", "Label", *CHECKS], rows())


def _cost(checks: Sequence[Timed]) -> str:
    return f"{fmean(each.calls for each in checks):.0f} calls, {fmean(each.seconds for each in checks):.1f} s"
