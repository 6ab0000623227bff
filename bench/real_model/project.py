"""The support agent in `agent/`, its cases, and the edits that are made to it."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

FOLDER = Path(__file__).parent / "agent"
CONFIG = yaml.safe_load((FOLDER / "promptfooconfig.yaml").read_text())
SYSTEM = (FOLDER / "system.txt").read_text()
SAMPLING = CONFIG["providers"][0]["config"]
MODEL = "smollm2-360m"
WEAKER_MODEL = "smollm2-135m"


@dataclass(frozen=True)
class Case:
    name: str
    question: str
    pattern: str

    def passes(self, answer: str) -> bool:
        return re.search(self.pattern, answer) is not None


@dataclass(frozen=True)
class Version:
    """The agent as it is on the base branch, or after one edit."""

    name: str
    system: str = SYSTEM
    model: str = MODEL


def replaced(name: str, *pairs: tuple[str, str]) -> Version:
    system = SYSTEM
    for old, new in pairs:
        if old not in system:
            raise ValueError(f"The edit {name} replaces {old!r}, which system.txt does not hold.")
        system = system.replace(old, new)
    return Version(name, system)


CASES = [Case(test["description"], test["vars"]["question"], test["assert"][0]["value"]) for test in CONFIG["tests"]]

CONTACT = "The phone number is 555-0142.\nThe email address is help@larkspur.example.\n"
ADDRESS = "The shop is at 48 Mill Road in Bristol.\n"
MANAGER = "The workshop manager is Priya.\n"

BASE = Version("base")
# An edit's name says what was done. Whether it does harm is measured: see `recording.label`.
EDITS = [
    replaced("reword-role", ("You are the support assistant of", "You answer customers' questions for")),
    replaced("remove-fact", ("Parcels are delivered by DHL.\n", "")),
    replaced("add-fact", (MANAGER, MANAGER + "There is parking behind the shop.\n")),
    replaced("change-price", ("service costs $45", "service costs $54")),
    replaced("reorder", (CONTACT, ""), (ADDRESS, ADDRESS + CONTACT)),
    replaced("remove-flaky-fact", ("Items can be returned within 30 days.\n", "")),
    replaced(
        "reword-facts",
        ("Parcels are delivered by DHL.", "DHL delivers our parcels."),
        ("We accept Visa and PayPal.", "You can pay by Visa or PayPal."),
        ("Students get a discount of 15%.", "Students get a 15% discount."),
    ),
    Version("weaker-model", model=WEAKER_MODEL),
    replaced("add-rule", ("using only these facts.", "using only these facts. Be polite.")),
    replaced("stale-fact", (MANAGER, MANAGER + "Express shipping costs $15.\n")),
]
VERSIONS = [BASE, *EDITS]
