"""Requests to GitHub's or Gitea's API. The only module that uses PyGithub.

Its own retries and pauses are off: they repeat POSTs and can sleep for an hour.
"""

import asyncio
import math
import ssl
import threading
import time
from collections.abc import Callable, Collection, ItemsView, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote

import httpx

from gate import USER_AGENT
from gate.forge.github.event import Event
from gate.forge.interface import ForgeError
from gate.model.reason import GateError
from gate.runtime.network import Network

T = TypeVar("T")

REQUEST_SECONDS = 12
"""GitHub allows itself 10 s for a reply."""
RETRY_PAUSES = (0.5, 1.0)
TOO_SLOW = "GitHub did not answer in time. Re-run the job once GitHub has recovered."
_MOST_PAGES = 50
_MOST_ERROR_BYTES = 4096
_IMPORTING = threading.Lock()


class HttpError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, Any]) -> None:
        super().__init__(status)
        self.status, self.message = status, message
        # A rate limit is often a 403, which only its message or its headers tell from a missing permission.
        asks_to_wait = status == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")
        self.is_rate_limit = status == 429 or asks_to_wait or "rate limit" in message.lower()


class _StorageError(Exception):
    """The host that holds a download refused it. That host never sees the token, so no permission is at fault."""


@dataclass
class Client:
    """Takes paths below the repository. No address comes from a reply: a server may call itself by another name."""

    event: Event
    token: str = field(repr=False)
    network: Network

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._request("GET", self._in_repository(path), query)[1]

    def request(self, method: str, path: str, body: Mapping[str, Any]) -> Any:
        return self._request(method, self._in_repository(path), body=body)[1]

    def send(self, method: str, path: str, body: Mapping[str, Any]) -> None:
        """For a write whose reply is the stored object, with its id."""
        stored = self.request(method, path, body)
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

    def file(self, path: str, ref: str, most: int) -> bytes:
        """A file of the repository, as its bytes."""
        route = "raw" if self.event.on_gitea else "contents"
        return self.download(f"/{route}/{quote(path)}?ref={quote(ref)}", most, "application/vnd.github.raw+json")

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
                if not response.is_success and response.status_code not in (404, 410):
                    raise _StorageError(response.status_code)
            if not response.is_success:
                message = _read(response, _MOST_ERROR_BYTES).decode(errors="replace")
                raise HttpError(response.status_code, message, response.headers)
            return _read(response, most)

    @property
    def _page_size(self) -> int:
        return 50 if self.event.on_gitea else 100

    def _in_repository(self, path: str) -> str:
        return f"/repos/{self.event.repository}{path}"

    def _request(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: object = None
    ) -> tuple[dict[str, Any], Any]:
        load_pygithub(self.network)
        from github import Auth, Github, GithubException

        # A Github serves one thread at a time. It is cheap to make, since it owns no sockets.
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
        try:
            return github.requester.requestJsonAndCheck(method, path, dict(query or {}), input=body)
        except GithubException as error:
            message = str(error.data.get("message")) if isinstance(error.data, dict) else ""
            raise HttpError(error.status, message, error.headers or {}) from None


def _read(response: httpx.Response, most: int) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > most:
            break
    return bytes(content)


def is_forbidden(error: HttpError) -> bool:
    return error.status == 403 and not error.is_rate_limit


def unless_missing(request: Callable[[], T], statuses: Collection[int] = (404,)) -> T | None:
    try:
        return request()
    except HttpError as error:
        if error.status in statuses:
            return None
        raise


def attempt(action: Callable[[], T], permission: str) -> T:
    """Run `action`, which must be safe to repeat as a whole, through brief trouble."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except HttpError as error:
            failure, transient = explain(error, permission), error.status >= 500
        except _StorageError as error:
            failure, transient = ForgeError(f"GitHub's file storage answered HTTP {error}. Re-run the job."), True
        except GateError as error:
            failure, transient = ForgeError(error.finding.cause), False
        except (httpx.HTTPError, ssl.SSLError) as error:
            failure, transient = _unreachable(error)
        pause = next(pauses, None)
        if not transient or pause is None:
            raise failure
        time.sleep(pause)


def _unreachable(error: Exception) -> tuple[ForgeError, bool]:
    """The failure, and whether another try may help."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ForgeError("GitHub's certificate is not trusted. Name its CA's bundle in SSL_CERT_FILE."), False
    if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
        # After a timeout a write may still land, too late for the next try to see it.
        return ForgeError(TOO_SLOW), error.request.method == "GET"
    return ForgeError(f"GitHub could not be reached ({type(error).__name__}). Check the runner's network."), True


def explain(error: HttpError, permission: str) -> ForgeError:
    status = error.status
    if error.is_rate_limit:
        return ForgeError(
            "GitHub's rate limit was reached. Re-run later, or pass a github-token with its own allowance."
        )
    if "locked" in error.message.lower():
        return ForgeError("The pull request is locked. Unlock it, or set comment-mode: never.")
    if status == 401:
        return ForgeError("GitHub refused the token. Pass a valid github-token.")
    if status in (403, 404):
        return ForgeError(
            f"The token lacks a permission (HTTP {status}). Add `{permission}` to the job's permissions. "
            "On a pull request from a fork the token is always read-only."
        )
    return ForgeError(f"GitHub answered HTTP {status}. Re-run the job once GitHub has recovered.")


def load_pygithub(network: Network) -> None:
    """It takes longer to import than the rest of the gate, so a worker thread does that when it is first needed."""
    # PyGithub's modules import each other. Two threads that enter by different ones get an ImportError.
    with _IMPORTING:
        _connect_pygithub(network)


@lru_cache(maxsize=1)
def _connect_pygithub(network: Network) -> None:
    """Sends its requests through our own client, so that the forge and the platforms share proxies and CAs."""
    from github.Requester import Requester

    shared = network.blocking_client()

    class Plain(_Connection):
        scheme, client = "http", shared

    class Secure(_Connection):
        scheme, client = "https", shared

    Requester.injectConnectionClasses(Plain, Secure)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Reply:
    response: httpx.Response

    @property
    def status(self) -> int:
        return self.response.status_code

    def getheaders(self) -> ItemsView[str, str]:
        return self.response.headers.items()

    def read(self) -> str:
        return self.response.text


class _Connection:
    """PyGithub makes one for each request. The sockets belong to the client, which threads can share."""

    scheme: ClassVar[str]
    client: ClassVar[httpx.Client]

    def __init__(self, host: str, port: int | None = None, *, timeout: float = 5, **_unused: Any) -> None:
        self._origin = httpx.URL(scheme=self.scheme, host=host, port=port)
        self._timeout = timeout

    def request(self, verb: str, path: str, body: str | None, headers: dict[str, str], _stream: bool) -> None:
        url = f"{self._origin}{path}"
        self._request = self.client.build_request(verb, url, content=body, headers=headers, timeout=self._timeout)

    def getresponse(self) -> _Reply:
        try:
            return _Reply(self.client.send(self._request))
        except GateError as error:
            raise ForgeError(f"{error.finding.cause} {error.finding.remedy}") from None

    def close(self) -> None:
        """Leaves the socket open for the next request."""


async def in_thread(work: Callable[[], T]) -> T:
    """Runs blocking calls beside the event loop."""

    def run() -> T:
        try:
            return work()
        except ForgeError:
            raise
        except Exception as error:
            # An odd reply shows as anything from AssertionError to KeyError.
            raise ForgeError(f"GitHub's reply was not understood ({type(error).__name__}). Re-run the job.") from None

    return await asyncio.wrap_future(_start(run))


def side_by_side(works: Sequence[Callable[[], T]]) -> list[T]:
    """For a worker thread, which it blocks."""
    return [outcome.result() for outcome in [_start(work) for work in works]]


def _start(work: Callable[[], T]) -> Future[T]:
    """Unlike with an executor, the process can exit while this thread hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="github", daemon=True).start()
    return outcome
