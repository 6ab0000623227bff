"""How every connection is made: certificates and proxies."""

import ssl

import httpx

from gate import USER_AGENT
from gate.model.finding import GateError
from gate.model.reason import Reason


def open_client(ca_bundle: str | None) -> httpx.AsyncClient:
    """Raises a GateError if the certificate or proxy variables are wrong."""
    try:
        return httpx.AsyncClient(
            verify=tls_context(ca_bundle),
            headers={"User-Agent": USER_AGENT, "Accept": "application/json"},
            limits=httpx.Limits(keepalive_expiry=60),
        )
    except OSError as error:
        mistake = f"The CA bundle {ca_bundle!r} cannot be read ({error.strerror}). Name a PEM file in the workspace."
    except (ValueError, ImportError, httpx.InvalidURL):
        # The library's message would repeat the proxy's address, password included.
        mistake = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY is not valid. A proxy must be http(s)://host:port."
    raise GateError(Reason.BAD_SETTINGS, mistake)


def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_bundle) if ca_bundle else httpx.create_ssl_context(trust_env=False)
