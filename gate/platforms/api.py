"""Requests to a platform, and the one policy on what may be repeated."""

import asyncio
import json
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from gate.model.reason import GateError, Reason
from gate.platforms.allowance import Allowance
from gate.platforms.error_reply import ErrorReply
from gate.platforms.wire import without_stack
from gate.runtime.deadline import CUT_SHORT, Deadline

M = TypeVar("M", bound=BaseModel)

MAX_REPLY_BYTES = 128 * 2**20
RETRY_PAUSES = (0.5, 1, 2, 4, 8)
_READ_SECONDS = 20
_REPLY_SECONDS = 120
_BRIEF_SECONDS = 1.5
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


@dataclass
class _Unanswered(Exception):
    """An attempt that brought neither an answer nor a refusal."""

    what: str
    said: str = ""
    sent: bool = True
    wait: float | None = None
    misshapen: bool = False


@dataclass
class Api:
    client: httpx.AsyncClient
    base_url: str
    headers: Mapping[str, str]
    deadline: Deadline
    allowance: Allowance
    explain: Callable[[ErrorReply], GateError | None]
    """The platform's reading of a reply, where it knows more than the status says."""
    requests: int = 0
    unanswered: int = 0
    """How many attempts brought neither an answer nor a refusal."""

    async def get(
        self, path: str, model: type[M], *, missing: Reason = Reason.AGENT_NOT_FOUND, **query: str | int | None
    ) -> M:
        """A read, repeated through brief trouble. `missing` is what a 404 means."""
        params = {name: value for name, value in query.items() if value is not None}

        async def attempt() -> M:
            await self.deadline.sleep(self.allowance.reads.reserve())
            request = self._request("GET", path, _READ_SECONDS, params=params)
            return await self._attempt(request, model, missing, _REPLY_SECONDS)

        return await self._repeat(attempt, paid=False)

    async def start(
        self,
        path: str,
        model: type[M],
        body: object = None,
        *,
        seconds: float | None = 60,
        before: Callable[[], Awaitable[None]] | None = None,
        missing: Reason = Reason.AGENT_NOT_FOUND,
    ) -> M:
        """A request that costs money: repeated only when it surely did not happen.

        `seconds` limits the wait for the reply, None leaving that to the deadline. `before` precedes each attempt.
        """

        async def attempt() -> M:
            if before:
                await before()
            self.deadline.check()
            request = self._request("POST", path, seconds, json=body)
            try:
                return await self._attempt(request, model, missing, seconds)
            except GateError as error:
                if error.reason not in CUT_SHORT:
                    raise
                cause = f"{error.finding.cause} The start was still unanswered, so a run may go on and be billed."
                raise GateError(error.reason, cause=cause) from None

        await self.deadline.sleep(self.allowance.starts.reserve())
        return await self._repeat(attempt, paid=True)

    async def send(
        self, method: str, path: str, model: type[M], body: object, *, missing: Reason = Reason.AGENT_NOT_FOUND
    ) -> M:
        """A write that costs nothing and does no harm if it happens twice, so it is repeated like a read."""

        async def attempt() -> M:
            await self.deadline.sleep(self.allowance.reads.reserve())
            return await self._attempt(
                self._request(method, path, _READ_SECONDS, json=body), model, missing, _REPLY_SECONDS
            )

        return await self._repeat(attempt, paid=False)

    async def cancel(self, method: str, path: str) -> bool:
        return await self.try_once(method, path)

    async def try_once(self, method: str, path: str, body: object = None) -> bool:
        """One brief try, made after the deadline too. True if the platform agreed."""
        with suppress(httpx.HTTPError, TimeoutError):
            async with asyncio.timeout(_BRIEF_SECONDS):
                request = self._request(method, path, _BRIEF_SECONDS, json=body)
                response = await self.client.send(request, stream=True)
                await response.aclose()
                return response.is_success
        return False

    def _request(self, method: str, path: str, seconds: float | None, **options: Any) -> httpx.Request:
        self.requests += 1
        timeout = httpx.Timeout(seconds, connect=10)
        return self.client.build_request(method, self.base_url + path, headers=self.headers, timeout=timeout, **options)

    async def _repeat(self, attempt: Callable[[], Awaitable[M]], *, paid: bool) -> M:
        pauses = iter(RETRY_PAUSES)
        last: _Unanswered | None = None
        try:
            while True:
                try:
                    return await attempt()
                except _Unanswered as failure:
                    last = failure
                    self.unanswered += 1
                    await self.deadline.sleep(self._pause_after(failure, next(pauses, None), paid))
        except GateError as error:
            if error.reason is Reason.TIMEOUT and last:
                raise GateError(
                    Reason.TIMEOUT, f"Last error: {last.what}", cause=error.finding.cause, said=last.said
                ) from None
            raise

    def _pause_after(self, failure: _Unanswered, pause: float | None, paid: bool) -> float:
        if failure.wait is not None:
            wait = max(failure.wait, RETRY_PAUSES[0]) if failure.wait else pause or RETRY_PAUSES[-1]
            if wait > self.deadline.remaining:
                raise GateError(Reason.RATE_LIMITED, f"{failure.what}, retry after {wait:.0f} s")
            return wait
        if paid and failure.sent:
            raise GateError(Reason.START_UNKNOWN, failure.what, said=failure.said)
        if pause is None:
            raise GateError(
                Reason.BAD_REPLY if failure.misshapen else Reason.UNREACHABLE, failure.what, said=failure.said
            )
        return pause

    async def _attempt(self, request: httpx.Request, model: type[M], missing: Reason, seconds: float | None) -> M:
        try:
            async with self.deadline.guard(), asyncio.timeout(seconds):
                response = await self.client.send(request, stream=True)
                try:
                    body = _decode(await _read(response))
                finally:
                    await response.aclose()
        except (httpx.HTTPError, TimeoutError, ssl.SSLError) as error:
            raise _transport_failure(error) from None
        if not response.is_success:
            raise self._unsuccessful(response, body, missing)
        if body is None:
            raise _Unanswered(f"HTTP {response.status_code}, but not JSON")
        try:
            return model.model_validate(body)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            raise _Unanswered(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", misshapen=True) from None

    def _unsuccessful(self, response: httpx.Response, body: Any, missing: Reason) -> Exception:
        status, starting = response.status_code, response.request.method == "POST"
        reply = ErrorReply(status, body, starting)
        what, said = f"HTTP {status}", without_stack(reply.message)
        if status == 429:
            return _Unanswered("HTTP 429", sent=False, wait=_retry_after(response))
        if status >= 500 or status == 408:
            return _Unanswered(what, said)
        if status < 400:
            target = response.headers.get("location", "").partition("?")[0]
            cause = "The server answered with a redirect. The key is never sent on to another address."
            return GateError(Reason.WRONG_ADDRESS, f"HTTP {status} to {target}", cause=cause)
        if body is None and "html" in response.headers.get("content-type", ""):
            cause = "A web page came back in place of the API's answer, probably from a proxy or firewall."
            return GateError(Reason.WRONG_ADDRESS, what, cause=cause)
        usual = {401: Reason.KEY_REFUSED, 402: Reason.QUOTA, 403: Reason.PERMISSION_MISSING, 404: missing}
        return self.explain(reply) or GateError(usual.get(status, Reason.REQUEST_REFUSED), what, said=said)


async def _read(response: httpx.Response) -> bytearray:
    declared = int(response.headers.get("content-length", "0"))
    content = bytearray()
    # Compressed twice over, a single chunk could fill the memory before its size is seen.
    if declared <= MAX_REPLY_BYTES and "," not in response.headers.get("content-encoding", ""):
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                break
        else:
            return content
    raise GateError(Reason.REPLY_TOO_LARGE)


def _decode(content: bytearray) -> Any:
    # Not pydantic's parser, which refuses a whole reply for one lone surrogate in an answer.
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _transport_failure(error: Exception) -> Exception:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return GateError(
            Reason.WRONG_ADDRESS,
            str(error),
            cause="The server's certificate is not trusted.",
            remedy="Check `base-url`. For a private CA, set `SSL_CERT_FILE` in the step's `env` to a PEM bundle.",
        )
    return _Unanswered(type(error).__name__, str(error), sent=not isinstance(error, _NOT_SENT))


def _retry_after(response: httpx.Response) -> float:
    """Seconds to wait, or 0 if the server does not say."""
    value = response.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        return max(0.0, float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time())
    return 0
