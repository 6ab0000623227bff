"""`make bench`, or `make bench ARGS="startup size"` for some sections."""

import os
import platform
import sys

from bench import image, process, waiting

SECTIONS = {
    "startup": process.startup,
    "suites": process.suites,
    "size": process.size,
    "fail-fast": process.fail_fast,
    "image": image.measure,
    "waiting": waiting.measure,
}

print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}\n", flush=True)
    SECTIONS[name]()
