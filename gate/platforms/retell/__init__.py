"""Retell: a batch of the test cases that belong to an agent's response engine."""

from gate.platforms.retell.adapter import Adapter

__all__ = ["Adapter"]
