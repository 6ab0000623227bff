"""`make bench`, or `make bench ARGS="startup paths"` for some sections."""

import os
import platform
import sys

from bench import features, history, image, local, paths, real, scenes, startup, waiting
from bench.ways import has_engine

SECTIONS = {
    "startup": startup.measure,
    "waiting": waiting.measure,
    "real": real.measure,
    "local": local.measure,
    "paths": paths.measure,
    "features": features.measure,
    "history": history.measure,
    "scenes": scenes.measure,
    "overheads": scenes.overheads,
    "image": image.measure,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"There is no section {', '.join(sorted(unknown))}. Choose from {', '.join(SECTIONS)}.")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
if not has_engine():
    print("No container engine answers, so the container action is left out.")
for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}\n", flush=True)
    SECTIONS[name]()
