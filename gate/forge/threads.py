"""Runs PyGithub's blocking calls beside the event loop."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from importlib import import_module
from typing import TypeVar

from gate.forge.errors import ForgeError

T = TypeVar("T")
_IMPORTING = threading.Lock()


async def in_thread(work: Callable[[], T]) -> T:
    def run() -> T:
        # PyGithub's modules import each other. Two threads that enter by different ones get an ImportError.
        with _IMPORTING:
            import_module("gate.forge.client")
        try:
            return work()
        except ForgeError:
            raise
        except Exception as error:
            # An odd reply shows as anything from AssertionError to KeyError.
            raise ForgeError(f"GitHub's reply was not understood ({type(error).__name__}). Re-run the job.") from None

    return await asyncio.wrap_future(_start(run))


def side_by_side(works: Sequence[Callable[[], T]]) -> list[T]:
    """For a worker thread, which it blocks."""
    return [outcome.result() for outcome in [_start(work) for work in works]]


def _start(work: Callable[[], T]) -> Future[T]:
    """Unlike with an executor, the process can exit while this thread hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="github", daemon=True).start()
    return outcome
