"""Reads `instructions-file` and `agent-file`. Errors never quote them, since they can hold secrets."""

import hashlib
import re
from typing import Any

from gate.model.target import Revision
from gate.model.text import printable
from gate.runtime.documents import load_document, text_of

_RULE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_SETTING = re.compile(r"""["']?[\w$-]+["']?:(\s|$)""")


def instructions_in(content: bytes) -> str:
    text = text_of(content)
    # Platforms take an empty prompt to mean their default one.
    if not printable(text).strip():
        raise ValueError("is empty. Write the agent's instructions in it.")
    if _split_front_matter(text):
        raise ValueError(
            "begins with front matter, which is no part of a prompt. Remove it, or, if it holds the settings of an "
            "agent on Vapi or ElevenLabs, name the file in agent-file."
        )
    return text


def configuration_in(content: bytes) -> dict[str, Any]:
    return _agent_in(content)[0]


def revision_of(agent_file: bytes | None, instructions_file: bytes | None) -> Revision:
    if agent_file is None and instructions_file is None:
        return Revision()
    configuration, instructions = (None, None) if agent_file is None else _agent_in(agent_file)
    if instructions_file is not None:
        instructions = instructions_in(instructions_file)
    digest = hashlib.sha256((agent_file or b"") + (instructions_file or b"")).hexdigest()
    return Revision(instructions, configuration, digest)


def _agent_in(content: bytes) -> tuple[dict[str, Any], str | None]:
    """The settings and, in a file that has them as front matter, the prompt that follows."""
    text = text_of(content)
    settings, prompt = _split_front_matter(text) or (text, "")
    # A prompt may well begin with "Role: ...", but the names of settings are in lower case.
    if prompt[:1].islower() and _SETTING.match(prompt):
        raise ValueError("holds more than one YAML document. Keep the agent's settings alone in it.")
    document = load_document(settings)
    if not isinstance(document, dict) or not document:
        raise ValueError("does not hold an agent. Write its configuration as one JSON or YAML object.")
    return document, prompt or None


def _split_front_matter(text: str) -> tuple[str, str] | None:
    """The front matter and the text after it. Prose between two Markdown rules is no front matter."""
    parts = _RULE.split(text, maxsplit=2)
    if len(parts) < 3 or parts[0].strip():
        return None
    before, settings, rest = parts
    lines = (line.strip() for line in settings.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), "")
    # With the lines before it, so that errors give the file's own line numbers.
    return (before + settings, rest.strip()) if _SETTING.match(first) else None
