"""Makes a revision of the bytes in `instructions-file` and `agent-file`. Each ValueError gives cause and remedy."""

import hashlib
from pathlib import Path
from typing import Any

from gate.model.revision import Revision
from gate.model.text import printable

MAX_FILE_BYTES = 2**20


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}). Check out the repository before this step.") from None


def instructions_in(content: bytes) -> str:
    text = _text(content).replace("\r\n", "\n")
    # Platforms take an empty prompt to mean their default one.
    if not printable(text).strip():
        raise ValueError("is empty. Write the agent's instructions in it.")
    return text


def configuration_in(content: bytes) -> dict[str, Any]:
    from gate.settings import json_or_yaml  # PyYAML is loaded only for those who use it.

    document = json_or_yaml.load(_text(content))
    if not isinstance(document, dict) or not document:
        raise ValueError("does not hold an agent. Write its configuration as one JSON or YAML object.")
    return document


def revision_of(agent_file: bytes | None, instructions_file: bytes | None) -> Revision:
    if agent_file is None and instructions_file is None:
        return Revision()
    return Revision(
        None if instructions_file is None else instructions_in(instructions_file),
        None if agent_file is None else configuration_in(agent_file),
        hashlib.sha256((agent_file or b"") + (instructions_file or b"")).hexdigest(),
    )


def _text(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError("is larger than 1 MiB. Name the file that holds the agent alone.")
    # UTF-16 without a byte order mark would pass for UTF-8 with a NUL after each letter.
    if b"\0" in content:
        raise ValueError("is not UTF-8 text. Save it as UTF-8.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8. Save it as UTF-8.") from None
