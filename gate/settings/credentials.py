"""Finds a suite's address and key, in the inputs or the environment."""

import ipaddress
import re
from collections.abc import Mapping

import httpx

from gate import platforms
from gate.model import values
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.interface import Platform
from gate.settings.declarations import Access, Suite
from gate.settings.reading import Layer, Reading


def needs_key(platform: type[Platform]) -> bool:
    return issubclass(platform, HostedPlatform) and platform.needs_key


class Credentials:
    def __init__(
        self, access: Access, given: Layer, environ: Mapping[str, str], reading: Reading, *, in_actions: bool
    ) -> None:
        self._access, self._given, self._environ = access, given, environ
        self._reading, self._in_actions = reading, in_actions
        self.missing_keys: list[str] = []
        """Kept apart from the other errors, since a suite that is skipped needs no key."""

    def base_url(self, platform: type[Platform], suite: Suite, layer: Layer) -> str:
        if not issubclass(platform, HostedPlatform):
            return ""
        if "command" in layer:
            if self._access.base_url:
                self._reading.error({}, "base-url", "command starts a server of its own. Remove one of the two.")
            return ""
        variable = f"{suite.platform.upper()}_BASE_URL"
        chosen = self._access.base_url or self._environ.get(variable, "").strip()
        if not chosen and self._access.api_key and layer["platform"].where:
            self._reading.error(
                {},
                "api-key",
                (
                    "the config file would choose which vendor receives this key. Set platform in the workflow, "
                    f"or pass the key as {platforms.key_variable(suite.platform)}."
                ),
            )
        try:
            if not chosen and not platform.default_url:
                raise ValueError(f"{platform.title} is self-hosted. Set base-url or {variable} to your server.")
            return address(
                chosen or platform.default_url, allow_http=self._access.allow_http, keep_path=platform.keeps_path
            )
        except ValueError as error:
            self._reading.error({}, variable if chosen and not self._access.base_url else "base-url", str(error))
            return ""

    def api_key(self, platform: type[Platform], suite: Suite) -> str:
        if "api-key" in self._given:
            return self._access.api_key or ""
        variable = platforms.key_variable(suite.platform)
        key = self._environ.get(variable, "").strip()
        if not key and not needs_key(platform):
            return ""
        if not key:
            ways = f"api-key or {variable} from a secret, and check the secret's name" if self._in_actions else variable
            self.missing_keys.append(f"api-key: there is no key. Set {ways}.")
            return ""
        try:
            return values.secret(key)
        except ValueError as error:
            self._reading.error({}, variable, str(error))
            return ""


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
