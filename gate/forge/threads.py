"""Runs PyGithub's blocking calls beside the event loop."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from importlib import import_module
from typing import TypeVar

from gate.forge.errors import ForgeError

T = TypeVar("T")
_IMPORTING = threading.Lock()


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike asyncio.to_thread, the process can exit while this thread hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            # PyGithub's modules import each other. Two threads that enter by different ones get an ImportError.
            with _IMPORTING:
                import_module("gate.forge.client")
            outcome.set_result(work())
        except ForgeError as error:
            outcome.set_exception(error)
        except Exception as error:
            # PyGithub meets an odd reply with anything from AssertionError to KeyError.
            outcome.set_exception(
                ForgeError(f"GitHub's reply was not understood ({type(error).__name__}). Re-run the job.")
            )

    threading.Thread(target=run, name="github", daemon=True).start()
    return await asyncio.wrap_future(outcome)


def background(work: Awaitable[T]) -> asyncio.Future[T]:
    task = asyncio.ensure_future(work)
    # If nothing comes to need the result, asyncio must not log its failure at exit.
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    return task
