"""Fetches one file of an npm package, for the development commands."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parent.parent / ".cache"


def file_of(package, member):
    cached = CACHE / package.replace("/", "-") / Path(member).name
    if not cached.exists():
        with tempfile.TemporaryDirectory() as folder:
            packed = subprocess.check_output(["npm", "pack", "--silent", package], cwd=folder, text=True).strip()
            with tarfile.open(Path(folder, packed)) as archive:
                content = archive.extractfile(f"package/{member}").read()
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(content)
    return cached.read_text(encoding="utf-8")
