"""A small repository with a pytest suite, for the demo. Its agent is scripted, and is wrong now and then."""

from collections.abc import Mapping
from pprint import pformat

COUNTS = "SHOP_COUNTS"
"""The variable that names a folder in which the agent counts its calls, so that its luck is the same each time."""

CASES = {
    "refund window": ("How long do I have to return a tent?", "30 days"),
    "free shipping": ("When is shipping free?", "$75"),
    "warranty": ("How long is the warranty?", "two-year"),
    "gift cards": ("Do gift cards expire?", "never"),
    "Canada": ("Do you ship to Canada?", "Yes"),
    "discount codes": ("Can I use two codes?", "one code"),
    "boot sizing": ("Do the Ridge boots run small?", "half a size"),
    "store hours": ("When is the Denver store open?", "9 to 7"),
}


def suite(cases: Mapping[str, tuple[str, str]]) -> str:
    return f"""\
import pytest

from agent import answer

CASES = {pformat(cases, width=110, sort_dicts=False)}


@pytest.mark.parametrize("question, expected", CASES.values(), ids=CASES)
def test_answer(question, expected, record_property):
    reply = answer(question)
    record_property("question", question)
    record_property("answer", reply)
    assert expected in reply
"""


FILES = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "agent.py": f'''\
import os
from pathlib import Path

RETURN_DAYS = 30
ANSWERS = {{
    "How long do I have to return a tent?": f"You can return it within {{RETURN_DAYS}} days.",
    "When is shipping free?": "Shipping is free on orders over $75.",
    "How long is the warranty?": "Tents and packs have a two-year warranty.",
    "Do gift cards expire?": "No, our gift cards never expire.",
    "Do you ship to Canada?": "Yes, in 5 to 8 working days.",
    "Can I use two codes?": "Only one code can be used on each order.",
    "Do the Ridge boots run small?": "They run half a size small.",
    "When is the Denver store open?": "Monday to Saturday, from 9 to 7.",
}}


def answer(question):
    if "boots" in question:
        with (Path(os.environ["{COUNTS}"]) / "boots").open("a") as calls:
            calls.write("x")
            if calls.tell() % 4 == 1:
                return "They are true to size."
    return ANSWERS[question]
''',
    "test_agent.py": suite(CASES),
}

HARMLESS_EDIT = ("No, our gift cards", "Our gift cards")
BREAKING_EDIT = ("RETURN_DAYS = 30", "RETURN_DAYS = 14")
