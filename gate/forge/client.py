"""PyGithub, without its own retries and pauses: they repeat POSTs and can sleep for an hour."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import httpx
import requests
from github import Auth, Github, GithubException
from github.Repository import Repository

from gate import USER_AGENT
from gate.forge.errors import ForgeError, explain
from gate.forge.event import Event
from gate.runtime.network import Network

T = TypeVar("T")

REQUEST_SECONDS = 5
RETRY_PAUSES = (0.5, 1.0)


@dataclass
class Client:
    """Takes paths below the repository. No address comes from a reply: a server may call itself by another name."""

    event: Event
    token: str = field(repr=False)
    network: Network
    _of_thread: threading.local = field(default_factory=threading.local)

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._request("GET", self._in_repository(path), query)[1]

    def page(self, path: str, query: Mapping[str, Any], number: int) -> tuple[Any, bool]:
        """One page, and whether another follows."""
        size = {"limit" if self.event.on_gitea else "per_page": self._page_size}
        headers, reply = self._request("GET", self._in_repository(path), {**query, **size, "page": number})
        return reply, 'rel="next"' in headers.get("link", "")

    def pages_for(self, count: int) -> range:
        return range(1, math.ceil(count / self._page_size) + 1)

    def download(self, path: str, most: int, accept: str = "*/*") -> bytes:
        """Stops once it has more than `most` bytes, which PyGithub cannot."""
        url = self.event.api_url + self._in_repository(path)
        headers = {"Authorization": f"Bearer {self.token}", "Accept": accept}
        content = bytearray()
        # httpx drops the Authorization header when a redirect leaves the origin.
        with (
            self.network.blocking_client() as http,
            http.stream("GET", url, headers=headers, timeout=REQUEST_SECONDS, follow_redirects=True) as response,
        ):
            if not response.is_success:
                raise GithubException(response.status_code)
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > most:
                    break
        return bytes(content)

    @property
    def _page_size(self) -> int:
        return 50 if self.event.on_gitea else 100

    def _in_repository(self, path: str) -> str:
        return f"/repos/{self.event.repository}{path}"

    def _request(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: object = None
    ) -> tuple[dict[str, Any], Any]:
        return self.github.requester.requestJsonAndCheck(method, path, dict(query or {}), input=body)

    @property
    def github(self) -> Github:
        """PyGithub's connection serves one thread at a time."""
        if not hasattr(self._of_thread, "github"):
            self._of_thread.github = self._connect()
        github: Github = self._of_thread.github
        return github

    def _connect(self) -> Github:
        return Github(
            auth=Auth.Token(self.token),
            base_url=self.event.api_url,
            user_agent=USER_AGENT,
            api_version="2022-11-28",
            verify=self.network.ca_bundle or True,
            timeout=REQUEST_SECONDS,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    @cached_property
    def repo(self) -> Repository:
        return self.github.get_repo(self.event.repository)


def attempt(action: Callable[[], T], permission: str) -> T:
    """Run `action`, which must be safe to repeat as a whole, through brief trouble."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except GithubException as error:
            message = error.data.get("message") if isinstance(error.data, dict) else ""
            failure, passing = explain(error.status, str(message), permission), error.status >= 500
        except requests.exceptions.SSLError:
            failure = ForgeError(
                "GitHub's certificate is not trusted. The bundle in SSL_CERT_FILE must cover GitHub too."
            )
            passing = False
        except (requests.RequestException, httpx.HTTPError) as error:
            failure = ForgeError(f"GitHub could not be reached ({type(error).__name__}). Check the runner's network.")
            # After a timeout a POST may still land, too late for the next try to see it.
            passing = not isinstance(error, requests.Timeout | httpx.TimeoutException)
        pause = next(pauses, None)
        if not passing or pause is None:
            raise failure
        time.sleep(pause)
