"""Bounds what a step asks of the forge before it starts a run."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from gate.forge.errors import ForgeError
from gate.runtime.deadline import Deadline, background

T = TypeVar("T")

_PATIENCE_SECONDS = 30


async def ask(question: Awaitable[T], deadline: Deadline) -> T:
    """Raises a ForgeError if there is no answer, and a GateError if the step's own time is up."""
    task = background(question)
    async with deadline.guard():
        await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
    if not task.done():
        task.cancel()
        raise ForgeError("The forge did not answer in time. Re-run the job once it has recovered.")
    return task.result()
