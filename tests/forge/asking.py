"""Asks the forge what the gate would ask it, as the world's current job."""

import asyncio

from gate.forge import event
from gate.forge.reader import Reader
from gate.runtime.network import Network


def ask(world, question, *arguments):
    """`question` is the name of a method of Reader."""
    environ = world.environment({})
    reader = Reader(event.read(environ), environ["INPUT_GITHUB-TOKEN"], Network.of(environ))
    return asyncio.run(getattr(reader, question)(*arguments))
