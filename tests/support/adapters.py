"""Drives an adapter without the commands, on its world's clock."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from gate.model.run import RunRequest
from gate.platforms import connect
from gate.runtime.deadline import Deadline
from gate.runtime.network import Network
from gate.settings.agent_files import revision_of
from gate.settings.resolve import resolve


@asynccontextmanager
async def prepared(world, seconds=3600, **inputs):
    settings = resolve(world.settings(inputs), {}, in_actions=False)
    assert not settings.errors
    [suite] = settings.suites
    workspace = SimpleNamespace(root=world.workspace, deadline=Deadline(seconds))
    async with connect([(suite.platform, suite.target)], Network.of({}), workspace) as [adapter]:
        await adapter.prepare()
        yield adapter


def on_adapter(world, steps, **inputs):
    """The result of `steps`, which is given a prepared adapter."""

    async def main():
        async with prepared(world, **inputs) as adapter:
            return await steps(adapter)

    with asyncio.Runner(loop_factory=world.clock and world.clock.new_loop) as runner:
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
