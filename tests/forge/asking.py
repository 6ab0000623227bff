"""Asks the forge what the gate would ask it, as the world's current job."""

import asyncio
from functools import partial

from gate.forge.files import read_file
from gate.forge.github import GitHub, artifacts
from gate.runtime.network import Network


def forge_of(world):
    environ = world.environment({})
    return GitHub(environ, environ["INPUT_GITHUB-TOKEN"], Network.of(environ))


def ask(world, question, *arguments):
    """`question` is the name of a method of GitHub."""
    return asyncio.run(getattr(forge_of(world), question)(*arguments))


def call(world, function, *arguments):
    """`function` takes a client first."""
    return ask(world, "call", lambda client: function(client, *arguments))


def listed_artifacts(world, name, branch):
    return call(world, partial(artifacts.listing, newest_only=False), [name], branch)[0]


def base_file(world, path):
    """The file where the change left its base."""

    async def read(forge):
        return await read_file(forge, await forge.base_commit(), path)

    return asyncio.run(read(forge_of(world)))
