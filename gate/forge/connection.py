"""Sends PyGithub's requests through our own client, so that the forge and the platforms share proxies and CAs."""

from collections.abc import ItemsView
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import httpx
from github.Requester import Requester

from gate.forge.errors import ForgeError
from gate.model.reason import GateError
from gate.runtime.network import Network


@lru_cache(maxsize=1)
def use(network: Network) -> None:
    """Call this before making a `Github`. Its failures to connect are then httpx's exceptions."""
    shared = network.blocking_client()

    class Plain(_Connection):
        scheme, client = "http", shared

    class Secure(_Connection):
        scheme, client = "https", shared

    Requester.injectConnectionClasses(Plain, Secure)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Reply:
    response: httpx.Response

    @property
    def status(self) -> int:
        return self.response.status_code

    def getheaders(self) -> ItemsView[str, str]:
        return self.response.headers.items()

    def read(self) -> str:
        return self.response.text


class _Connection:
    """PyGithub makes one for each request. The sockets belong to the client, which threads can share."""

    scheme: ClassVar[str]
    client: ClassVar[httpx.Client]

    def __init__(self, host: str, port: int | None = None, *, timeout: float = 5, **_unused: Any) -> None:
        self._origin = httpx.URL(scheme=self.scheme, host=host, port=port)
        self._timeout = timeout

    def request(self, verb: str, path: str, body: str | None, headers: dict[str, str], _stream: bool) -> None:
        url = f"{self._origin}{path}"
        self._request = self.client.build_request(verb, url, content=body, headers=headers, timeout=self._timeout)

    def getresponse(self) -> _Reply:
        try:
            return _Reply(self.client.send(self._request))
        except GateError as error:
            raise ForgeError(f"{error.finding.cause} {error.finding.remedy}") from None

    def close(self) -> None:
        """Leaves the socket open for the next request."""
