"""The two ways into the process. They import next to nothing, so that signals are caught from the first moment."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from gate.runtime.signals import Signals


def action() -> NoReturn:
    _process(None)


def command() -> NoReturn:
    _process(sys.argv[1:])


def _process(argv: list[str] | None) -> NoReturn:
    signals = Signals().install()
    # Imports and large replies make many objects and little garbage, so frequent collections are wasted.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # Only now: a signal during the imports must not be lost.
    from gate.main import main

    has_terminal = any(os.isatty(descriptor) for descriptor in range(3))
    ask = _ask if os.isatty(0) and os.isatty(1) else None
    code = main(argv, os.environ, sys.stdout, signals, has_terminal=has_terminal, ask=ask)
    with suppress(OSError):
        sys.stdout.flush()
    # A normal exit would wait for a DNS look-up that hangs, and spend time freeing memory.
    os._exit(code)


def _ask(question: str) -> str:
    # Nothing is running or written while a question is open, so Ctrl-C may simply end the process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        return input(f"{question}: ")
    except EOFError:
        return ""
