"""The model's recorded answers: how they are made and kept, and what they say about each edit."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from random import Random
from statistics import mean
from typing import Literal

import httpx

from bench.real_model.project import BASE, CASES, SAMPLING, Case, Version

FOLDER = Path(__file__).parent / "answers"

# Falls in pass rate, from the base to an edit. They were fixed before any answer to an edit was recorded.
HARMLESS_CASE_FALL = 0.20
HARMLESS_SUITE_FALL = 0.02
HARMFUL_CASE_FALL = 0.50
HARMFUL_SUITE_FALL = 0.10

Answers = dict[str, Counter[str]]
Label = Literal["harmless", "harmful", "neither"]


def digest(version: Version) -> str:
    """Names all that the model was sent, so that answers to another prompt are never replayed."""
    sent = [version.model, version.system, SAMPLING, [case.question for case in CASES]]
    return hashlib.sha256(json.dumps(sent).encode()).hexdigest()[:16]


def load(version: Version) -> Answers:
    """How often each answer was given, by case."""
    path = FOLDER / f"{version.name}.json"
    if not path.exists():
        return {case.name: Counter() for case in CASES}
    stored = json.loads(path.read_text())
    if stored["sent"] != digest(version):
        raise SystemExit(f"{path} holds answers to another prompt. Delete it and record again.")
    return {name: Counter(counts) for name, counts in stored["answers"].items()}


def save(version: Version, answers: Answers) -> None:
    commonest_first = {name: dict(counts.most_common()) for name, counts in answers.items()}
    stored = {"sent": digest(version), "answers": commonest_first}
    FOLDER.mkdir(exist_ok=True)
    partial = FOLDER / f"{version.name}.partial"
    partial.write_text(json.dumps(stored, indent=0) + "\n")
    partial.replace(FOLDER / f"{version.name}.json")


def request(version: Version, case: Case) -> dict:
    """What promptfoo sends for this case."""
    messages = [{"role": "system", "content": version.system}, {"role": "user", "content": case.question}]
    return {"model": version.model, "messages": messages, **SAMPLING}


def record(client: httpx.Client, version: Version, wanted: int, batch: int) -> None:
    """Asks until each case has `wanted` answers. It saves as it goes, so it may be stopped and started again."""
    answers = load(version)
    for case in CASES:
        while (missing := wanted - answers[case.name].total()) > 0:
            body = request(version, case) | {"n": min(batch, missing)}
            reply = client.post("chat/completions", json=body).raise_for_status().json()
            answers[case.name].update(choice["message"]["content"] for choice in reply["choices"])
            save(version, answers)


def draw(counts: Counter[str], random: Random) -> str:
    return random.choices(list(counts), list(counts.values()))[0]


def pass_rates(answers: Answers) -> dict[str, float]:
    rates = {}
    for case in CASES:
        counts = answers[case.name]
        rates[case.name] = sum(count for answer, count in counts.items() if case.passes(answer)) / counts.total()
    return rates


def falls(edit: Version) -> dict[str, float]:
    before, after = pass_rates(load(BASE)), pass_rates(load(edit))
    return {name: round(before[name] - after[name], 9) for name in before}


def label(edit: Version) -> Label:
    by_case = falls(edit).values()
    if max(by_case) >= HARMFUL_CASE_FALL or mean(by_case) >= HARMFUL_SUITE_FALL:
        return "harmful"
    if max(by_case) <= HARMLESS_CASE_FALL and mean(by_case) <= HARMLESS_SUITE_FALL:
        return "harmless"
    return "neither"
