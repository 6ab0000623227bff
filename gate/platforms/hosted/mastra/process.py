"""Starts a Mastra server with the user's `command`, waits until it listens, and stops it."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from gate.model.reason import Finding, GateError, Reason, finding
from gate.platforms.local import injection
from gate.platforms.local.results import exit_in_words
from gate.platforms.local.workspace import Workspace
from gate.runtime.process import Launch, Process

_LOOK_SECONDS = 0.05
_ANNOUNCED_PORT = re.compile(r"Mastra API running.*?https?://[^\s/]+:([0-9]+)", re.DOTALL)
_REMEDY = (
    "`command` must build and start the server, on the port in `PORT`, and keep running, "
    "as `npx mastra build && node .mastra/output/index.mjs` does."
)


@dataclass(frozen=True)
class ServerProcess:
    port: int
    process: Process
    workspace: Workspace

    @property
    def url(self) -> str:
        return f"http://localhost:{self.port}"

    @property
    def crash(self) -> Finding | None:
        code = self.process.exit_code
        if code is None:
            return None
        cause = f"The server {exit_in_words(code)} during the check."
        remedy = "Run `command` yourself, and ask the agent the cases that have no result."
        return finding(
            Reason.COMMAND_FAILED, cause=cause, remedy=remedy, said=self.workspace.quote(self.process.output)
        )


@asynccontextmanager
async def serving(launch: Launch, workspace: Workspace) -> AsyncIterator[ServerProcess]:
    port = _free_port()
    # Without a host, Mastra listens on every interface.
    launch = injection.with_variables(launch, PORT=str(port), MASTRA_HOST="127.0.0.1")
    workspace.deadline.check()
    async with Process(launch, workspace.show_output) as process:
        try:
            async with workspace.deadline.guard():
                await _wait_until_listening(process, port, workspace)
        except GateError as error:
            if error.reason is not Reason.TIMEOUT:
                raise
            cause = "The step reached `timeout` before the server listened on the port in `PORT`."
            raise GateError(Reason.TIMEOUT, cause=cause, remedy=_REMEDY, said=workspace.quote(process.output)) from None
        yield ServerProcess(port, process, workspace)


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


async def _wait_until_listening(process: Process, port: int, workspace: Workspace) -> None:
    while not await _listens(port):
        code = await process.wait(_LOOK_SECONDS)
        if code is not None:
            cause = f"`command` {exit_in_words(code)} before a server listened."
            raise GateError(Reason.COMMAND_FAILED, cause=cause, remedy=_REMEDY, said=workspace.quote(process.output))
        announced = _ANNOUNCED_PORT.search(process.output)
        if announced and int(announced[1]) != port:
            cause = f"The server listens on port {int(announced[1])}, and not on the one in `PORT`."
            remedy = "Remove `server.port` from Mastra's settings, or make it `Number(process.env.PORT ?? 4111)`."
            raise GateError(Reason.COMMAND_FAILED, cause=cause, remedy=remedy)


async def _listens(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection("localhost", port)
    except OSError:
        return False
    writer.close()
    return True
