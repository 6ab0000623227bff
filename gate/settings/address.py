"""Reads a platform's address."""

import ipaddress
import re

import httpx


def address(text: str, *, allow_http: bool, keep_path: bool = False) -> str:
    """A pasted `/api/v1` is dropped, unless `keep_path` says that the path is the API's own prefix."""
    # The messages never repeat the value, which may hold a password.
    try:
        url = httpx.URL(text)
        valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, ValueError):
        valid = False
    if (
        not valid
        or not re.fullmatch(rb"[\w.:\[\]-]+", url.netloc)
        or not re.fullmatch(r"[\w./~-]*", url.path, re.ASCII)
    ):
        raise ValueError("it is not a web address. Write it as https://chat.example.com.")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("remove the user name, password, query or fragment from the address.")
    if url.scheme == "http" and not allow_http and not _is_loopback(url.host):
        raise ValueError("plain HTTP would expose the key. Use https://, or set allow-http on a network you trust.")
    path = url.path.rstrip("/")
    if not keep_path:
        path = re.sub(r"(?i)(/api)?/v1$", "", path)
    return f"{url.scheme}://{url.netloc.decode()}{path}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
