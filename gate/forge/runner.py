"""The runner's files: the step's outputs and the job summary."""

import secrets
from collections.abc import Mapping
from pathlib import Path

SUMMARY_BYTES = 2**20


def output_lines(outputs: Mapping[str, str]) -> str:
    delimiter = secrets.token_hex(16)
    return "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in outputs.items())


def room_in_summary(path: Path) -> int:
    """GitHub drops a whole summary that is too large. The margin is for the runner's masking, which can add bytes."""
    return SUMMARY_BYTES - 16_384 - (path.stat().st_size if path.exists() else 0)


def append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)
