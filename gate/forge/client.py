"""PyGithub, without its own retries and pauses: they repeat POSTs and can sleep for an hour."""

import math
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx
from github import Auth, Github, GithubException

from gate import USER_AGENT
from gate.forge import connection
from gate.forge.errors import ForgeError, explain, is_rate_limit
from gate.forge.event import Event
from gate.model.reason import GateError
from gate.runtime.network import Network

T = TypeVar("T")

REQUEST_SECONDS = 5
RETRY_PAUSES = (0.5, 1.0)
_MOST_PAGES = 50


@dataclass
class Client:
    """Takes paths below the repository. No address comes from a reply: a server may call itself by another name."""

    event: Event
    token: str = field(repr=False)
    network: Network

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._request("GET", self._in_repository(path), query)[1]

    def send(self, method: str, path: str, body: Mapping[str, Any]) -> None:
        _, stored = self._request(method, self._in_repository(path), body=body)
        # PyGithub takes a redirect or a proxy's page for success.
        if not isinstance(stored, dict) or "id" not in stored:
            raise ForgeError("GitHub's reply was not understood. Check that GITHUB_API_URL is the API's own address.")

    def user(self) -> Any:
        return self._request("GET", "/user")[1]

    def every(self, path: str, query: Mapping[str, Any]) -> list[Any]:
        found = []
        for number in range(1, _MOST_PAGES + 1):
            listed, more = self.page(path, query, number)
            found += listed
            if not more:
                return found
        raise ForgeError(f"GitHub's list has over {len(found)} entries. Close old pull requests, or open a new one.")

    def page(self, path: str, query: Mapping[str, Any], number: int) -> tuple[Any, bool]:
        """One page, and whether another follows."""
        size = {"limit" if self.event.on_gitea else "per_page": self._page_size}
        headers, reply = self._request("GET", self._in_repository(path), {**query, **size, "page": number})
        return reply, 'rel="next"' in headers.get("link", "")

    def pages_for(self, count: int) -> range:
        return range(1, math.ceil(count / self._page_size) + 1)

    def download(self, path: str, most: int, accept: str = "*/*") -> bytes:
        """Follows a redirect to a storage host, and stops past `most` bytes. PyGithub can do neither."""
        url = self.event.api_url + self._in_repository(path)
        headers = {"Authorization": f"Bearer {self.token}", "Accept": accept}
        with self.network.blocking_client() as http:
            request = http.build_request("GET", url, headers=headers, timeout=REQUEST_SECONDS)
            response = http.send(request, stream=True)
            # httpx drops the Authorization header when a redirect leaves the origin.
            if redirected := response.next_request:
                response.close()
                if redirected.url.path.endswith(f"{path}/raw"):
                    # Gitea sends us back to itself, by a name that the runner may not be able to reach.
                    signed = f"{url}/raw?{redirected.url.query.decode()}"
                    redirected = http.build_request("GET", signed, timeout=REQUEST_SECONDS)
                response = http.send(redirected, stream=True, follow_redirects=True)
            return _read(response, most)

    @property
    def _page_size(self) -> int:
        return 50 if self.event.on_gitea else 100

    def _in_repository(self, path: str) -> str:
        return f"/repos/{self.event.repository}{path}"

    def _request(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: object = None
    ) -> tuple[dict[str, Any], Any]:
        # A Github serves one thread at a time. It is cheap to make, since it owns no sockets.
        connection.use(self.network)
        github = Github(
            auth=Auth.Token(self.token),
            base_url=self.event.api_url,
            user_agent=USER_AGENT,
            api_version="2022-11-28",
            timeout=REQUEST_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        return github.requester.requestJsonAndCheck(method, path, dict(query or {}), input=body)


def _read(response: httpx.Response, most: int) -> bytes:
    if not response.is_success:
        raise GithubException(response.status_code)
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > most:
            break
    return bytes(content)


def is_forbidden(error: GithubException) -> bool:
    """A rate limit is a 403 too."""
    return error.status == 403 and not is_rate_limit(error.status, _message(error))


def _message(error: GithubException) -> str:
    return str(error.data.get("message")) if isinstance(error.data, dict) else ""


def attempt(action: Callable[[], T], permission: str) -> T:
    """Run `action`, which must be safe to repeat as a whole, through brief trouble."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except GithubException as error:
            failure, passing = explain(error.status, _message(error), permission), error.status >= 500
        except GateError as error:
            failure, passing = ForgeError(error.finding.cause), False
        except (httpx.HTTPError, ssl.SSLError) as error:
            failure, passing = _unreachable(error)
        pause = next(pauses, None)
        if not passing or pause is None:
            raise failure
        time.sleep(pause)


def _unreachable(error: Exception) -> tuple[ForgeError, bool]:
    """The failure, and whether another try may help."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ForgeError("GitHub's certificate is not trusted. Name its CA's bundle in SSL_CERT_FILE."), False
    failure = ForgeError(f"GitHub could not be reached ({type(error).__name__}). Check the runner's network.")
    # After a timeout a POST may still land, too late for the next try to see it.
    return failure, not isinstance(error, httpx.TimeoutException)
