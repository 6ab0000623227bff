"""Drives an adapter without the commands, on a virtual world's clock."""

import asyncio

import httpx

from gate.commands.connect import connect
from gate.model.run import RunRequest
from gate.runtime.deadline import Deadline
from gate.settings.agent_files import revision_of
from gate.settings.resolve import resolve


async def prepared(world, client, **inputs):
    settings = resolve(world.settings(inputs), {}, in_actions=False)
    assert not settings.mistakes
    [adapter] = connect(settings.suites, client, Deadline(3600))
    await adapter.prepare()
    return adapter


def on_adapter(world, steps, **inputs):
    """The result of `steps`, which is given a prepared adapter."""

    async def main():
        async with httpx.AsyncClient() as client:
            return await steps(await prepared(world, client, **inputs))

    with asyncio.Runner(loop_factory=world.clock.new_loop) as runner:
        return runner.run(main())


async def finished(handle):
    async with handle:
        return await handle.wait(lambda run: None)


async def one_run(adapter, order=None, revision=None):
    revision = adapter.target.revision if revision is None else revision
    return await finished(await adapter.start(order or RunRequest(), revision))


def prompt(text):
    return revision_of(None, text.encode())


def carry_out(world, *orders, decided=None):
    """The run of each pair of order and revision. All are open at once."""

    async def follow(adapter):
        handles = [await adapter.start(order, revision) for order, revision in orders]
        return await asyncio.gather(*(handle.wait(lambda run: None, decided) for handle in handles))

    return on_adapter(world, follow)
