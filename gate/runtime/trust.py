"""Whose certificates are trusted: the public roots, the machine's own, and those that the variables name."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from gate.model.finding import GateError
from gate.model.reason import Reason

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@dataclass(frozen=True)
class Trust:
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
        import certifi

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
