"""Histories written by hand."""

import json

from tests.support.world import AGENT

NAME = f"chatvia {AGENT}"


def stored(*strips, name=NAME):
    """A file of format 1, with one strip of marks for each case."""
    suite = {
        "runs": [{"id": None, "commit": None}] * len(strips[0]),
        "cases": {f"Case {number}": strip for number, strip in enumerate(strips, 1)},
    }
    return json.dumps({"format": "agent-eval-gate/history", "version": 1, "suites": {name: suite}})
