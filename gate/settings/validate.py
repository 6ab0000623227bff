"""Finds settings that are each valid, but cannot be honoured together or where the gate runs."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

from gate.model.text import casefolded
from gate.model.values import UNTYPABLE
from gate.platforms import HOSTED
from gate.runtime import files
from gate.settings.declarations import COMMON, Step, Suite
from gate.settings.reading import Layer, Reading

_COMPARING = ("max-regressions", "max-token-increase", "max-latency-increase")


def conflicts(suite: Suite, step: Step, *, in_actions: bool) -> Iterator[tuple[str, str]]:
    """Each setting at fault, with what is wrong."""
    policy = suite.policy
    if set(policy.critical) & set(policy.quarantine):
        yield "quarantine", "an entry is also in critical. Keep it in one of them."
    has_base = suite.base_file or (step.base_ref and suite.may_run_base)
    if policy.compares and not (in_actions or step.keeps_history or has_base):
        also = ", or base-ref" if suite.may_run_base else ""
        rule = next(name for name in _COMPARING if getattr(policy, COMMON[name].attribute) is not None)
        yield rule, f"it needs something to compare with. Set history-file{also}."
    if policy.baseline_runs > 1 and not step.keeps_history:
        yield "baseline-runs", "the runs would be kept nowhere. Set history-branch or history-file."
    if policy.baseline_runs > 1 and suite.run_id:
        yield "baseline-runs", "run-id starts no run. Remove one of the two."
    if suite.base_file and not suite.may_run_base:
        needs = "max-regressions, no run-id, and a file that the gate can send to this platform"
        yield "base-file", f"it would not be run: that needs {needs}. Remove it."


def misplaced(inputs: Collection[str], step: Step, *, in_actions: bool) -> Iterator[tuple[str, str]]:
    """Only inputs are refused, since one config file may serve both Actions and a terminal."""
    if "base-ref" in inputs and in_actions:
        yield "base-ref", "in Actions the event names the base. Remove it."
    if "paths" in inputs and not in_actions and not step.base_ref:
        yield "paths", "outside Actions the changed files come from git. Set base-ref, such as origin/main."


def conflicts_between(suites: Sequence[Suite], inputs: Collection[str]) -> Iterator[tuple[str, str]]:
    hosted = {suite.platform for suite in suites if suite.platform in HOSTED}
    for name in ("api-key", "base-url", "allow-http"):
        if name in inputs and suites and not hosted:
            yield name, "a local platform has no use for it. Pass your model's key in `env` instead."
    suites = [suite for suite in suites if suite.agent_id or suite.platform not in HOSTED]
    if len(hosted) > 1:
        for name, variable in (("api-key", "CHATVIA_API_KEY"), ("base-url", "CHATVIA_BASE_URL")):
            if name in inputs:
                yield name, f"it cannot serve several platforms. Set {variable} and the like instead."
    yield from _overwritten(suites)
    titles: dict[str, str] = {}
    for suite in suites:
        if twin := titles.get(suite.subject.digest):
            yield "suites", f"{twin!r} is listed twice and would be paid for twice. Keep one."
        elif casefolded(suite.title) in map(casefolded, titles.values()):
            yield "suites", f"two are named {suite.title!r}. Give each its own name."
        titles[suite.subject.digest] = suite.title


def _overwritten(suites: Sequence[Suite]) -> Iterator[tuple[str, str]]:
    """Suites run side by side, so an agent that one overwrites must be of no use to another."""
    for suite, other in permutations(suites, 2):
        overwritten = (suite.target.options.overwrites or "").lower()
        if overwritten and overwritten in (
            other.target.agent_id.lower(),
            (other.target.options.overwrites or "").lower(),
        ):
            yield (
                "suites",
                f"the agent {overwritten!r} is overwritten by one suite and used by another. Give each its own.",
            )


_READ = ("config", "instructions-file", "agent-file", "base-file", "cases-file")
_WRITTEN = ("history-file", "json-report", "junit-report")


def without_wrong_paths(step: Step, layers: list[Layer], reading: Reading) -> Step:
    """Reports are written on wrong settings too, so a path that is refused must not stay in force."""
    read = ((name, layer[name].text) for layer in layers for name in _READ if name in layer)
    taken = {os.path.realpath(text): name for name, text in read if not UNTYPABLE.search(text)}
    refused: dict[str, Any] = {}
    for name in _WRITTEN:
        if path := getattr(step, COMMON[name].attribute):
            other = taken.setdefault(os.path.realpath(path), name)
            why = f"is also {other}. Choose another path" if other != name else files.why_unwritable(path)
            if why:
                reading.error(layers[0], name, f"{path} {why}.")
                refused[COMMON[name].attribute] = None
    return replace(step, **refused)
