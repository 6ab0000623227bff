"""Chatvia: self-hosted, with runs that are scored in the background."""

from gate.platforms.chatvia.adapter import Adapter

__all__ = ["Adapter"]
