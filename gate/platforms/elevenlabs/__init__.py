"""ElevenLabs: an invocation of the tests attached to an agent."""

from gate.platforms.elevenlabs.adapter import Adapter

__all__ = ["Adapter"]
