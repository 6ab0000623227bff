"""Finds a suite's address and key, in the inputs or the environment."""

from collections.abc import Mapping
from typing import Any

from gate import platforms
from gate.model import values
from gate.platforms.platform import Platform
from gate.settings.access import Access
from gate.settings.address import address
from gate.settings.layer import Layer
from gate.settings.reading import Reading
from gate.settings.suite import Suite


class Credentials:
    def __init__(
        self, access: Access, given: Layer, environ: Mapping[str, str], reading: Reading, *, in_actions: bool
    ) -> None:
        self._access, self._given, self._environ = access, given, environ
        self._reading, self._in_actions = reading, in_actions
        self.missing_keys: list[str] = []
        """Kept apart from the other mistakes, since a suite that is skipped needs no key."""

    def base_url(self, platform: type[Platform[Any]], suite: Suite, layer: Layer) -> str:
        variable = f"{suite.platform.upper()}_BASE_URL"
        chosen = self._access.base_url or self._environ.get(variable, "").strip()
        if not chosen and self._access.api_key and layer["platform"].where:
            self._reading.mistake(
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
            self._reading.mistake({}, variable if chosen and not self._access.base_url else "base-url", str(error))
            return ""

    def api_key(self, platform: type[Platform[Any]], suite: Suite) -> str:
        if "api-key" in self._given:
            return self._access.api_key or ""
        variable = platforms.key_variable(suite.platform)
        key = self._environ.get(variable, "").strip()
        if not key and not platform.needs_key:
            return ""
        if not key:
            ways = f"api-key or {variable} from a secret, and check the secret's name" if self._in_actions else variable
            self.missing_keys.append(f"api-key: there is no key. Set {ways}.")
            return ""
        try:
            return values.secret(key)
        except ValueError as error:
            self._reading.mistake({}, variable, str(error))
            return ""
