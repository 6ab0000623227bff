"""The registry. Each name is a module here with an `Adapter`, imported only when it is used."""

from importlib import import_module
from typing import Any

PLATFORMS = ("chatvia", "responsecx", "elevenlabs", "retell", "vapi", "mastra")


def load(name: str) -> Any:
    return import_module(f"{__name__}.{name}").Adapter


def key_variable(name: str) -> str:
    """It follows from the name, so that every key in sight can be censored without loading each adapter."""
    return f"{name.upper()}_API_KEY"
