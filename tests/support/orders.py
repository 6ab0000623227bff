"""Gives orders straight to an adapter, which talks to a world's platform over HTTP."""

import asyncio

import httpx

from gate.commands.connect import connect
from gate.runtime.deadline import Deadline
from gate.settings.resolve import resolve
from gate.settings.revision_files import revision_of


def prompt(text):
    return revision_of(None, text.encode())


def carry_out(world, *orders, decided=None):
    """The run of each pair of order and revision. All are open at once."""
    settings = resolve(world.settings({}), {}, in_actions=False)

    async def follow():
        async with httpx.AsyncClient() as client:
            [adapter] = connect(settings, client, Deadline(600))
            await adapter.prepare()
            handles = [await adapter.start(order, revision) for order, revision in orders]
            return await asyncio.gather(*(handle.wait(lambda run: None, decided) for handle in handles))

    with asyncio.Runner(loop_factory=world.clock.new_loop) as runner:
        return runner.run(follow())
