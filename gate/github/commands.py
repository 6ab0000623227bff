"""The runner's workflow commands and files."""

import secrets
from collections.abc import Mapping
from pathlib import Path

SUMMARY_BYTES = 2**20
_ANNOTATION_CHARACTERS = 4000


def annotation(level: str, text: str) -> str:
    data = text[:_ANNOTATION_CHARACTERS].replace("##[", "## [").replace("%", "%25").replace("\n", "%0A")
    return f"::{level} title=Agent Eval Gate::{data}"


def output_lines(outputs: Mapping[str, str]) -> str:
    delimiter = secrets.token_hex(16)
    return "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in outputs.items())


def room_in_summary(path: Path) -> int:
    """GitHub drops a whole summary that is too large. The margin is for the runner's masking, which can add bytes."""
    return SUMMARY_BYTES - 16_384 - (path.stat().st_size if path.exists() else 0)


def append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)
