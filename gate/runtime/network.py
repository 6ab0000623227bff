"""How every connection is made, to a platform or to the forge."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import httpx
import socksio

from gate import USER_AGENT
from gate.runtime import keepalive
from gate.runtime.proxies import Proxies
from gate.runtime.trust import Trust

T = TypeVar("T", httpx.HTTPTransport, httpx.AsyncHTTPTransport)

_LIMITS = httpx.Limits(keepalive_expiry=60)


@dataclass(frozen=True, eq=False)
class Network:
    """Its clients raise a GateError, before sending, for a request that needs a wrong proxy or CA variable."""

    proxies: Proxies
    trust: Trust

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        return cls(Proxies.of(environ), Trust.of(environ))

    def async_client(self) -> httpx.AsyncClient:
        headers = {"User-Agent": USER_AGENT, "Accept": "application/json"}
        return httpx.AsyncClient(transport=_AsyncRouter(self), headers=headers, trust_env=False)

    def blocking_client(self) -> httpx.Client:
        return httpx.Client(transport=_BlockingRouter(self), headers={"User-Agent": USER_AGENT}, trust_env=False)


class _Routes(Generic[T]):
    """One pool of connections for each way out. It is chosen for each request, and so anew after a redirect."""

    def __init__(self, network: Network, kind: type[T]) -> None:
        self._network = network
        self._kind: type[T] = kind
        self.opened: dict[tuple[str, httpx.URL | None], T] = {}

    def to(self, url: httpx.URL) -> T:
        route = (url.scheme, self._network.proxies.choose(url))
        return self.opened.get(route) or self.opened.setdefault(route, self._open(*route))

    def _open(self, scheme: str, address: httpx.URL | None) -> T:
        proxy = None
        if address:
            proxy = httpx.Proxy(address, ssl_context=self._network.trust.context if address.scheme == "https" else None)
        # Plain HTTP gets a context that trusts nobody, or httpx would spend time on loading its own.
        context = self._network.trust.context if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return self._kind(verify=context, proxy=proxy, limits=_LIMITS)


class _AsyncRouter(httpx.AsyncBaseTransport):
    def __init__(self, network: Network) -> None:
        self._routes = _Routes(network, httpx.AsyncHTTPTransport)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = keepalive.async_trace
        with _socks_errors():
            return await self._routes.to(request.url).handle_async_request(request)

    async def aclose(self) -> None:
        for transport in list(self._routes.opened.values()):
            await transport.aclose()


class _BlockingRouter(httpx.BaseTransport):
    def __init__(self, network: Network) -> None:
        self._routes = _Routes(network, httpx.HTTPTransport)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = keepalive.trace
        with _socks_errors():
            return self._routes.to(request.url).handle_request(request)

    def close(self) -> None:
        for transport in list(self._routes.opened.values()):
            transport.close()


@contextmanager
def _socks_errors() -> Iterator[None]:
    """httpx 0.29 lets these through as they are."""
    try:
        yield
    except socksio.SOCKSError:
        raise httpx.ProxyError("The proxy does not answer in SOCKS5.") from None
