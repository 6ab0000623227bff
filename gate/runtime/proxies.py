"""Which proxy a request takes, by the variables and the rules that curl has made usual."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Self

import httpx

from gate.model.finding import GateError
from gate.model.reason import Reason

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
        return _address(variable, self.variables[variable])

    def _first_set(self, *names: str) -> str | None:
        spellings = (spelling for name in names for spelling in (name, name.upper()))
        return next((spelling for spelling in spellings if spelling in self.variables), None)

    def _exempts(self, url: httpx.URL) -> bool:
        variable = self._first_set("no_proxy")
        if not variable:
            return False
        entries = self.variables[variable].lower().replace(",", " ").split()
        return any(_covers(entry, url) for entry in entries)


def _address(variable: str, text: str) -> httpx.URL:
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
