"""What a step can ask the forge. The caller bounds the wait.

PyGithub takes longer to import than the rest of the gate. The modules that use it are therefore imported in
worker threads, and only when needed.
"""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from gate.forge.artifact import Artifact, Trust
from gate.forge.errors import ForgeError
from gate.forge.event import Event
from gate.forge.threads import in_thread
from gate.runtime.deadline import background
from gate.runtime.network import Network

if TYPE_CHECKING:
    from gate.forge.client import Client


class Reader:
    """Trouble is raised as a ForgeError."""

    def __init__(self, event: Event, token: str | None, network: Network) -> None:
        self._event, self._token, self._network = event, token, network

    async def located(self) -> Event:
        """The event with its pull request, and with `on_base` settled."""
        return await asyncio.shield(self._located)

    async def artifacts(self, name: str | None, branch: str) -> list[Artifact]:
        """Those that may be the branch's, newest first. Without a name, the recent ones of any gate."""

        def work() -> list[Artifact]:
            from gate.forge import artifacts

            return artifacts.listed(self._client(self._event), name, branch)

        return await in_thread(work)

    async def trust(self, artifact: Artifact, branch: str) -> Trust:
        def work() -> Trust:
            from gate.forge import artifacts

            return artifacts.trust(self._client(self._event), artifact, branch)

        return await in_thread(work)

    async def download(self, artifact: Artifact, file_name: str | None) -> bytes | None:
        """The history file, or None if the artifact is gone. Raises CorruptArtifact if it holds none."""

        def work() -> bytes | None:
            from gate.forge import artifacts

            return artifacts.download(self._client(self._event), artifact, file_name)

        return await in_thread(work)

    async def changed_files(self) -> list[str] | None:
        """None unless the event is a pull request or a merge group, and the whole list is certain."""

        def work() -> list[str] | None:
            from gate.forge import changes

            return changes.changed_files(self._client(self._event))

        if self._event.lists_changes:
            with suppress(ForgeError):
                return await in_thread(work)
        return None

    async def base_file(self, path: str) -> bytes | None:
        """The file before the change, cut one byte past 1 MiB. None only if it surely was not there."""
        event = await self.located()

        def work() -> bytes | None:
            from gate.forge import base_files

            return base_files.read(self._client(event), path)

        return await in_thread(work)

    async def tested_file(self, path: str) -> bytes | None:
        """As `base_file`, at the commit under test."""
        event = await self.located()

        def work() -> bytes | None:
            from gate.forge import base_files

            return base_files.read_tested(self._client(event), path)

        return await in_thread(work)

    def _client(self, event: Event) -> "Client":
        from gate.forge.client import Client

        if not self._token:
            raise ForgeError("There is no token. Pass github-token: ${{ github.token }}.")
        return Client(event, self._token, self._network)

    @cached_property
    def _with_pull(self) -> asyncio.Future[Event]:
        def search() -> Event:
            from gate.forge import pulls

            return pulls.with_pull(self._client(self._event))

        async def find() -> Event:
            return await in_thread(search) if self._event.search else self._event

        return background(find())

    @cached_property
    def _located(self) -> asyncio.Future[Event]:
        async def locate() -> Event:
            # No pull request changes where the default branch's own commit stands.
            event = self._event if self._event.on_base else await asyncio.shield(self._with_pull)

            def check() -> Event:
                from gate.forge import pulls

                return pulls.with_branch_checked(self._client(event))

            return await in_thread(check) if event.claims_base else event

        return background(locate())
