"""How every connection is made: trusted certificates, proxies as curl chooses them, and keep-alive."""

import re
import socket
import ssl
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any, Generic, Self, TypeVar

import certifi
import httpx
import socksio

from gate import USER_AGENT
from gate.model.reason import GateError, Reason

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@dataclass(frozen=True)
class TrustStore:
    variable: str | None
    """The one that names `bundle`."""
    bundle: str | None
    folder: str | None

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        variable = next((name for name in _BUNDLE_VARIABLES if environ.get(name)), None)
        return cls(variable, environ[variable] if variable else None, environ.get("SSL_CERT_DIR"))

    @cached_property
    def context(self) -> ssl.SSLContext:
        """Slow to build, so it is built once, and only for a connection that needs it."""
        # Not create_default_context: from Python 3.13 it is strict about extensions that many a company's CA lacks.
        # The chain, the dates and the host's name are checked all the same.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in curl, a bundle may hold the issuing CA without its root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(certifi.where(), self.folder or ssl.get_default_verify_paths().openssl_capath)
        if self.bundle:
            self._add_bundle(context)
        return context

    def _add_bundle(self, context: ssl.SSLContext) -> None:
        try:
            context.load_verify_locations(self.bundle)
        except OSError as error:
            why = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
            raise GateError(
                Reason.BAD_SETTINGS,
                str(self.bundle),
                cause=f"The CA bundle in `{self.variable}` cannot be read ({why}).",
                remedy="Name a PEM file. For the container action it must be in the workspace.",
            ) from None


_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_SCHEMES = ("http", "https", "socks5", "socks5h")
_USUAL_PORTS = {"http": 80, "https": 443}
# An IPv6 address can be given a port only in brackets.
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


@dataclass(frozen=True)
class Proxies:
    variables: Mapping[str, str] = field(repr=False)
    """Only those that are set. They can hold passwords."""

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        names = [*_VARIABLES, *map(str.upper, _VARIABLES)]
        return cls({name: text for name in names if (text := environ.get(name, "").strip())})

    def choose(self, url: httpx.URL) -> httpx.URL | None:
        """None for a direct connection. A wrong address is a GateError, but only for a request that would use it."""
        variable = self._first_set(f"{url.scheme}_proxy", "all_proxy")
        if not variable or self._exempts(url):
            return None
        return _proxy_address(variable, self.variables[variable])

    def _first_set(self, *names: str) -> str | None:
        spellings = (spelling for name in names for spelling in (name, name.upper()))
        return next((spelling for spelling in spellings if spelling in self.variables), None)

    def _exempts(self, url: httpx.URL) -> bool:
        variable = self._first_set("no_proxy")
        if not variable:
            return False
        entries = self.variables[variable].lower().replace(",", " ").split()
        return any(_covers(entry, url) for entry in entries)


def _proxy_address(variable: str, text: str) -> httpx.URL:
    if "://" not in text:
        text = f"http://{text}"
    try:
        # Desktops write socks:// for SOCKS5.
        address = httpx.URL(re.sub(r"(?i)^socks://", "socks5://", text))
        if address.scheme in _SCHEMES and address.host and 0 <= (address.port or 0) < 2**16:
            return address
    except (httpx.InvalidURL, ValueError):
        pass  # The library's message could repeat a part of the password.
    raise GateError(
        Reason.BAD_SETTINGS,
        cause=f"`{variable}` is not the address of an HTTP, HTTPS or SOCKS5 proxy.",
        remedy="Write it as `http://host:port` or `socks5://host:port`, and percent-encode a password in it.",
    )


def _covers(entry: str, url: httpx.URL) -> bool:
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != (url.port or _USUAL_PORTS.get(url.scheme)):
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    host = url.raw_host.decode("ascii").rstrip(".")
    if _is_address(host):
        return _in_range(host, entry)
    domain = entry.removeprefix("*.").strip(".")
    return host == domain or host.endswith(f".{domain}")


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _in_range(host: str, entry: str) -> bool:
    try:
        return ip_address(host) in ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
    except ValueError:
        return False


PROBE_SECONDS = 30

if sys.platform == "darwin":
    _FIRST_PROBE = socket.TCP_KEEPALIVE
else:
    _FIRST_PROBE = socket.TCP_KEEPIDLE


def _keep_alive(event: str, info: Mapping[str, Any]) -> None:
    """Hosted runners drop a connection that has been idle for four minutes.

    This is a callback for httpcore's `trace` extension, whose `socket_options` are lost on the way to a proxy (1.0.9).
    """
    if event.endswith(".connect_tcp.complete"):
        connection = info["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, _FIRST_PROBE, PROBE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, PROBE_SECONDS)


async def _async_keep_alive(event: str, info: Mapping[str, Any]) -> None:
    _keep_alive(event, info)


T = TypeVar("T", httpx.HTTPTransport, httpx.AsyncHTTPTransport)

_LIMITS = httpx.Limits(keepalive_expiry=60)


@dataclass(frozen=True, eq=False)
class Network:
    """Its clients raise a GateError, before sending, for a request that needs a wrong proxy or CA variable."""

    proxies: Proxies
    trust: TrustStore

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        return cls(Proxies.of(environ), TrustStore.of(environ))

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
        request.extensions["trace"] = _async_keep_alive
        with _socks_errors():
            return await self._routes.to(request.url).handle_async_request(request)

    async def aclose(self) -> None:
        for transport in list(self._routes.opened.values()):
            await transport.aclose()


class _BlockingRouter(httpx.BaseTransport):
    def __init__(self, network: Network) -> None:
        self._routes = _Routes(network, httpx.HTTPTransport)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = _keep_alive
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
