"""Requests to a hosted platform: what may be repeated, rate limits, error replies, and the models of responses."""

import asyncio
import json
import re
import ssl
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, TypeVar

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.values import ID
from gate.runtime.deadline import CUT_SHORT, Deadline, now

T = TypeVar("T")


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


Shown = Annotated[T | None, WrapValidator(_or_none)]
"""A field that is only displayed. An odd value is dropped, so that it cannot cost the user a paid run."""
Id = Annotated[str, Field(pattern=f"^{ID}$")]
Count = Annotated[int, Field(strict=True, ge=0, le=10**12)]
Number = Annotated[float, Field(allow_inf_nan=False, ge=0, le=10**15)]


class ResponseModel(BaseModel):
    """Strict where a field decides a verdict, and lenient elsewhere."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


def contradiction(checks: dict[str, bool]) -> Finding | None:
    """`checks` maps each way in which a reply can contradict itself to whether it does."""
    found = [what for what, holds in checks.items() if holds]
    cause = f"The platform's reply contradicts itself: {'; '.join(found)}."
    return finding(Reason.INCONSISTENT_REPLY, cause=cause) if found else None


def unknown_status(statuses: Iterable[str], known: Iterable[str]) -> Finding | None:
    unknown = sorted(set(statuses) - set(known))
    # A status that is more than one word could be any text.
    words = [status for status in unknown if re.fullmatch(r"[A-Za-z_-]{1,30}", status)]
    rest = ", ".join(status for status in unknown if status not in words)
    return finding(Reason.UNKNOWN_STATUS, *words, said=rest) if unknown else None


def has_duplicates(items: Iterable[Hashable]) -> bool:
    listed = list(items)
    return len(set(listed)) < len(listed)


def without_stack(message: str) -> str:
    """An error's message up to any JavaScript stack in it, which would show the server's paths."""
    return re.split(r"\n[ \t]+at ", message, maxsplit=1)[0]


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end and bool(start.tzinfo) == bool(end.tzinfo) else None


class _Window:
    def __init__(self, requests: int, seconds: float) -> None:
        self._slots: deque[float] = deque(maxlen=requests)
        self._seconds = seconds

    def reserve(self) -> float:
        """Take the next free slot, and return the seconds until it."""
        full = len(self._slots) == self._slots.maxlen
        self._slots.append(max(now(), self._slots[0] + self._seconds) if full else now())
        return self._slots[-1] - now()


class RateLimiter:
    """Keeps the suites of one step within the rate limits of a platform that they share."""

    def __init__(self, starts_per_minute: int, reads_per_minute: int) -> None:
        # A second to spare, since the server's minute begins when the first start arrives.
        self.starts = _Window(starts_per_minute, 61)
        # Short windows: a poll that waits for a slot should not wait a minute.
        self.reads = _Window(reads_per_minute // 6, 10)


@dataclass(frozen=True)
class ErrorReply:
    """A 4xx reply in JSON."""

    status: int
    body: Any
    starting: bool

    @property
    def message(self) -> str:
        return " ".join(_messages(self.body))

    def field(self, name: str) -> Any:
        return self.body.get(name) if isinstance(self.body, dict) else None


def _messages(body: Any, depth: int = 4) -> list[str]:
    """The human-readable parts of an error. Whole bodies are never shown: they can echo prompts."""
    if isinstance(body, str):
        return [body]
    if isinstance(body, dict):
        body = [body.get(key) for key in ("message", "msg", "detail", "error", "issues", "reason")]
    if isinstance(body, list) and depth:
        return [text for part in body[:10] for text in _messages(part, depth - 1) if text]
    return []


M = TypeVar("M", bound=BaseModel)

MAX_REPLY_BYTES = 128 * 2**20
RETRY_PAUSES = (0.5, 1, 2, 4, 8)
_READ_SECONDS = 20
_REPLY_SECONDS = 120
_BRIEF_SECONDS = 1.5
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


@dataclass
class _NoAnswer(Exception):
    """An attempt that brought neither an answer nor a refusal."""

    what: str
    said: str = ""
    sent: bool = True
    wait: float | None = None
    malformed: bool = False


@dataclass
class Api:
    client: httpx.AsyncClient
    base_url: str
    headers: Mapping[str, str]
    deadline: Deadline
    limiter: RateLimiter
    explain: Callable[[ErrorReply], GateError | None]
    """The error for a reply whose status alone would mislead."""
    requests: int = 0
    unanswered: int = 0
    """How many attempts brought neither an answer nor a refusal."""

    async def get(
        self, path: str, model: type[M], *, missing: Reason = Reason.AGENT_NOT_FOUND, **query: str | int | None
    ) -> M:
        """A read, repeated through brief trouble. `missing` is what a 404 means."""
        params = {name: value for name, value in query.items() if value is not None}
        return await self._free("GET", path, model, missing, params=params)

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

        await self.deadline.sleep(self.limiter.starts.reserve())
        return await self._repeat(attempt, paid=True)

    async def send(
        self, method: str, path: str, model: type[M], body: object, *, missing: Reason = Reason.AGENT_NOT_FOUND
    ) -> M:
        """A write that costs nothing and does no harm if it happens twice, so it is repeated like a read."""
        return await self._free(method, path, model, missing, json=body)

    async def try_once(self, method: str, path: str, body: object = None) -> bool:
        """One brief try, made after the deadline too. True if the platform agreed."""
        with suppress(httpx.HTTPError, TimeoutError):
            async with asyncio.timeout(_BRIEF_SECONDS):
                request = self._request(method, path, _BRIEF_SECONDS, json=body)
                response = await self.client.send(request, stream=True)
                await response.aclose()
                return response.is_success
        return False

    async def _free(self, method: str, path: str, model: type[M], missing: Reason, **options: Any) -> M:
        async def attempt() -> M:
            await self.deadline.sleep(self.limiter.reads.reserve())
            request = self._request(method, path, _READ_SECONDS, **options)
            return await self._attempt(request, model, missing, _REPLY_SECONDS)

        return await self._repeat(attempt, paid=False)

    def _request(self, method: str, path: str, seconds: float | None, **options: Any) -> httpx.Request:
        self.requests += 1
        timeout = httpx.Timeout(seconds, connect=10)
        return self.client.build_request(method, self.base_url + path, headers=self.headers, timeout=timeout, **options)

    async def _repeat(self, attempt: Callable[[], Awaitable[M]], *, paid: bool) -> M:
        pauses = iter(RETRY_PAUSES)
        last: _NoAnswer | None = None
        try:
            while True:
                try:
                    return await attempt()
                except _NoAnswer as failure:
                    last = failure
                    self.unanswered += 1
                    await self.deadline.sleep(self._pause_after(failure, next(pauses, None), paid))
        except GateError as error:
            if error.reason is Reason.TIMEOUT and last:
                raise GateError(
                    Reason.TIMEOUT, f"Last error: {last.what}", cause=error.finding.cause, said=last.said
                ) from None
            raise

    def _pause_after(self, failure: _NoAnswer, pause: float | None, paid: bool) -> float:
        if failure.wait is not None:
            wait = max(failure.wait, RETRY_PAUSES[0]) if failure.wait else pause or RETRY_PAUSES[-1]
            if wait > self.deadline.remaining:
                raise GateError(Reason.RATE_LIMITED, f"{failure.what}, retry after {wait:.0f} s")
            return wait
        if paid and failure.sent:
            raise GateError(Reason.START_UNKNOWN, failure.what, said=failure.said)
        if pause is None:
            raise GateError(
                Reason.BAD_REPLY if failure.malformed else Reason.UNREACHABLE, failure.what, said=failure.said
            )
        return pause

    async def _attempt(self, request: httpx.Request, model: type[M], missing: Reason, seconds: float | None) -> M:
        try:
            async with self.deadline.guard(), asyncio.timeout(seconds):
                response = await self.client.send(request, stream=True)
                try:
                    body = _decode_json(await _read(response))
                finally:
                    await response.aclose()
        except (httpx.HTTPError, TimeoutError, ssl.SSLError) as error:
            raise _transport_failure(error) from None
        if not response.is_success:
            raise self._unsuccessful(response, body, missing)
        if body is None:
            raise _NoAnswer(f"HTTP {response.status_code}, but not JSON")
        try:
            return model.model_validate(body)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            raise _NoAnswer(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", malformed=True) from None

    def _unsuccessful(self, response: httpx.Response, body: Any, missing: Reason) -> Exception:
        status, starting = response.status_code, response.request.method == "POST"
        reply = ErrorReply(status, body, starting)
        what, said = f"HTTP {status}", without_stack(reply.message)
        if status == 429:
            return _NoAnswer("HTTP 429", sent=False, wait=_retry_after(response))
        if status >= 500 or status == 408:
            return _NoAnswer(what, said)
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


def _decode_json(content: bytearray) -> Any:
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
    return _NoAnswer(type(error).__name__, str(error), sent=not isinstance(error, _NOT_SENT))


def _retry_after(response: httpx.Response) -> float:
    """Seconds to wait, or 0 if the server does not say."""
    value = response.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        return max(0.0, float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time())
    return 0
