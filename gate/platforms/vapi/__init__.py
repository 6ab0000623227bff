"""Vapi: a run of a simulation suite, in text mode."""

from gate.platforms.vapi.adapter import Adapter

__all__ = ["Adapter"]
