"""Mastra: an experiment on a dataset, on the user's own server."""

from gate.platforms.mastra.adapter import Adapter

__all__ = ["Adapter"]
