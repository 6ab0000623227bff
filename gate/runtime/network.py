"""How every connection is made, to a platform or to the forge: certificates and proxies."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import httpx

from gate import USER_AGENT
from gate.model.finding import GateError
from gate.model.reason import Reason


@dataclass(frozen=True, eq=False)
class Network:
    ca_bundle: str | None

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        return cls(environ.get("SSL_CERT_FILE") or environ.get("REQUESTS_CA_BUNDLE") or None)

    def async_client(self) -> httpx.AsyncClient:
        """Raises a GateError if the certificate or proxy variables are wrong."""
        try:
            return httpx.AsyncClient(
                verify=self._tls(),
                headers={"User-Agent": USER_AGENT, "Accept": "application/json"},
                limits=httpx.Limits(keepalive_expiry=60),
            )
        except OSError as error:
            mistake = (
                f"The CA bundle {self.ca_bundle!r} cannot be read ({error.strerror}). Name a PEM file in the workspace."
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            # The library's message would repeat the proxy's address, password included.
            mistake = (
                "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY is not valid. A proxy must be http(s)://host:port."
            )
        raise GateError(Reason.BAD_SETTINGS, mistake)

    def blocking_client(self) -> httpx.Client:
        return httpx.Client(verify=self._tls())

    def _tls(self) -> ssl.SSLContext:
        if self.ca_bundle:
            return ssl.create_default_context(cafile=self.ca_bundle)
        return httpx.create_ssl_context(trust_env=False)
