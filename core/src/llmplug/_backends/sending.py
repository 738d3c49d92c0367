"""Sends one HTTP request on any transport, with our credentials, deadline and errors."""

from __future__ import annotations

import base64
import copy
import functools
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from llmplug._backends.inflating import ainflated, inflated
from llmplug._backends.proxies import proxy_for
from llmplug._backends.reading import read_refusal, request_id
from llmplug._contracts.transport import OutgoingRequest, Transport, TransportError
from llmplug._data.credentials import is_credential
from llmplug._runtime import waiting
from llmplug._runtime.process import PerProcess, ProcessLock
from llmplug._runtime.redaction import (
    credentials_in,
    filter_logs,
    hide_secrets,
    in_flight,
    spellings,
)
from llmplug._runtime.steps import Step, Steps, closing
from llmplug._runtime.waiting import Deadline
from llmplug._wire.dialect import Dialect
from llmplug._wire.framing import Framer
from llmplug._wire.request import HTTPRequest, Request
from llmplug.errors import (
    ConfigurationError,
    IncompleteResponseError,
    LLMError,
    NetworkError,
    ProviderError,
)

if TYPE_CHECKING:
    import logging
    from concurrent.futures import Future

    from llmplug._backends.wire_log import WireLog

T = TypeVar("T")

DEFAULT_TIMEOUT = 600.0
CONNECT_TIMEOUT = 10.0

_DEBUG = 10
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


class Sender:
    """One dialect's way to the network. It can be used again after it is closed, or forked."""

    def __init__(self, dialect: Dialect, make_transport: Callable[[], Transport]) -> None:
        self._dialect = dialect
        self._headers = _checked({"user-agent": "llmplug", **dialect.headers()})
        self._transport = PerProcess(functools.partial(_new_transport, make_transport))
        self._proxy_for = functools.cache(proxy_for)
        self._lock = ProcessLock()
        self._fetches: PerProcess[list[Future[None]]] = PerProcess(list)

    def send(
        self,
        http: HTTPRequest,
        encoded: tuple[bytes, str],
        options: Mapping[str, Any],
        deadline: Deadline | None,
        read: Callable[[CheckedExchange], Steps[T]],
        *,
        repeat_after_silence: bool = True,
    ) -> Steps[T]:
        """Return what `read` makes of a successful answer. `options` are the transport's."""
        dialect, body = self._dialect, encoded[0]
        timeout = options.get("timeout") or DEFAULT_TIMEOUT
        if dialect.needs_credentials():
            yield from self._fetch_credentials(timeout, deadline)
        address, headers = self._addressed(http, encoded, options)
        request = OutgoingRequest(
            method=http.method,
            url=address.url,
            headers=headers,
            body=body,
            timeout=timeout,
            _timeout_is_default=options.get("timeout") is None,
            connect_timeout=min(timeout, CONNECT_TIMEOUT),
            proxy=self._proxy_for(*address.server),
            certificate=dialect.client_certificate(),
            deadline=deadline.left_of_call() if deadline else None,
        )
        exchange = CheckedExchange(self._transport.get(), request, address.host, deadline)
        exchange.repeat_after_silence = repeat_after_silence
        # It shows prompts, so it doesn't inherit a level that was meant for other records.
        # No level is set until `logging` is imported, which takes milliseconds.
        if "logging" in sys.modules and 0 < (logger := _wire_logger()).level <= _DEBUG:
            from llmplug._backends.wire_log import WireLog

            exchange.log = WireLog(logger, exchange.secrets() | self._own_secrets())
            exchange.log.request(request)
        return (yield from closing(self._answer(exchange, read), exchange.closing))

    def without_fetching(
        self, http: HTTPRequest, encoded: tuple[bytes, str], options: Mapping[str, Any]
    ) -> tuple[str, dict[str, str], set[str]]:
        """Return the URL, the headers and their secrets. It is signed only if that needs no I/O."""
        signed = not self._dialect.needs_credentials()
        address, headers = self._addressed(http, encoded, options, signed=signed)
        return address.url, headers, credentials_in(address.url, headers) | self._own_secrets()

    def _addressed(
        self,
        http: HTTPRequest,
        encoded: tuple[bytes, str],
        options: Mapping[str, Any],
        *,
        signed: bool = True,
    ) -> tuple[_Address, dict[str, str]]:
        url, (body, content_type) = http.url, encoded
        headers = dict(self._headers)
        if body:
            headers["content-type"] = content_type
        for more in (http.headers, options.get("extra_headers")):
            if more:
                headers.update(_checked(more))
        if signed:
            url = self._dialect.complete_url(url)
            self._dialect.sign(http.method, url, headers, body)
        address = _address_of(url)
        if address.login:
            headers["authorization"] = f"Basic {address.login}"
        return address, headers

    def _own_secrets(self) -> set[str]:
        """A dialect may send these under any name, or in the body."""
        endpoint = self._dialect.endpoint
        held = [value for name, value in endpoint.settings.items() if is_credential(name)]
        return spellings(each for each in (endpoint.api_key, *held) if isinstance(each, str))

    def for_request_to(self, url: str, first_url: str) -> Sender:
        """Return a sender without credentials if a reply has pointed us to another server."""
        ours = (_address_of(each).server for each in (first_url, self._dialect.endpoint.base_url))
        if _address_of(url).server in ours:
            return self
        anonymous = copy.copy(self)
        anonymous._dialect = _NoCredentials(self._dialect.endpoint)
        anonymous._headers = {"user-agent": "llmplug"}
        return anonymous

    def close(self) -> Steps[None]:
        if (transport := self._transport._peek()) is not None:
            yield Step(transport.close, transport.aclose)

    def _answer(
        self, exchange: CheckedExchange, read: Callable[[CheckedExchange], Steps[T]]
    ) -> Steps[T]:
        try:
            in_flight.add(exchange)
            yield Step(exchange.open, exchange.aopen)
            if not 200 <= exchange.status < 300:
                raise (yield from read_refusal(self._dialect, exchange))
            return (yield from read(exchange))
        except ProviderError as error:
            stated = request_id(self._dialect, exchange) or error.request_id
            error.request_id = stated if isinstance(stated, str) else None
            hide_secrets(error, exchange.secrets(fresh=True))
            _let_go_of_the_body(error)
            if exchange.log:
                exchange.log.end(error)
            raise
        finally:
            in_flight.discard(exchange)
            if exchange.log:
                exchange.log.end()

    def _fetch_credentials(self, timeout: float, deadline: Deadline | None) -> Steps[None]:
        """One fetch serves all the calls that are waiting."""
        with self._lock:
            latest = self._fetches.get()
            if not latest or latest[0].done():
                if not self._dialect.needs_credentials():
                    return
                latest[:] = [waiting.detached(self._dialect.fetch_credentials)]
            [fetch] = latest
        yield waiting.finished(fetch, min(timeout, deadline.left()) if deadline else timeout)
        if not fetch.done():
            if deadline:
                deadline.check()
            raise NetworkError(f"Timed out after {timeout:g} s waiting for credentials.")
        if isinstance(error := fetch.exception(), LLMError):
            # Each call writes its own attempts on the error that it raises.
            raise copy.copy(error) from error.__cause__
        fetch.result()


class _NoCredentials(Dialect):
    """Stands in for a dialect at a server that isn't its own. It signs nothing."""

    def encode(self, request: Request) -> HTTPRequest:
        raise NotImplementedError


class CheckedExchange:
    """Wraps a transport's `Exchange` in what is the same for every transport."""

    status: int
    headers: Mapping[str, str] = MappingProxyType({})

    repeat_after_silence = True
    log: WireLog | None = None
    _is_compressed = False

    def __init__(
        self, transport: Transport, request: OutgoingRequest, host: str, deadline: Deadline | None
    ) -> None:
        self._request = request
        self._host = host
        self._deadline = deadline
        self._opened = False
        self._secrets: set[str] | None = None
        self._inner = transport.exchange(request)
        self.closing = Step(self._inner.close, self._inner.aclose)

    def secrets(self, *, fresh: bool = False) -> set[str]:
        """The request's credentials. They are looked for only if an error or a log needs them."""
        if fresh or self._secrets is None:
            self._secrets = credentials_in(self._request.url, self._request.headers)
        return self._secrets

    def hurry(self, seconds: float) -> None:
        """Give the rest of the answer no more than this long."""
        if self._deadline is None or seconds < self._deadline.left():
            self._deadline = Deadline(seconds)

    def open(self) -> None:
        try:
            self._inner.open(self._time_left() if self._deadline else None)
        except TransportError as error:
            raise self._failure(error) from None
        self._take_headers()

    async def aopen(self) -> None:
        try:
            await (self._in_time(self._inner.aopen) if self._deadline else self._inner.aopen())
        except TransportError as error:
            raise self._failure(error) from None
        self._take_headers()

    def reading(self, framer: type[Framer] | None = None) -> Step:
        """Return the step that gives the body's next bytes, or None at its end.

        `framer` is a stream's, so that it can be logged as it arrives.
        """
        read = self._inflating() if self._is_compressed else Step(self._read, self._aread)
        return self.log.watching(read, framer) if self.log else read

    def _inflating(self) -> Step:
        pieces, apieces = inflated(iter(self._read, None)), ainflated(self._achunks())
        return Step(lambda: next(pieces, None), lambda: anext(apieces, None))

    def _read(self) -> bytes | None:
        deadline = self._deadline
        try:
            chunk = self._inner.read(self._time_left() if deadline else None)
        except TransportError as error:
            raise self._failure(error) from None
        if deadline is not None:
            # A body that has no stated length seems to end when the transport cuts it.
            deadline.check()
        return chunk

    async def _aread(self) -> bytes | None:
        try:
            read = self._inner.aread
            return await (read() if self._deadline is None else self._in_time(read))
        except TransportError as error:
            raise self._failure(error) from None

    async def _achunks(self) -> AsyncIterator[bytes]:
        while (chunk := await self._aread()) is not None:
            yield chunk

    def _time_left(self) -> float:
        assert self._deadline is not None
        self._deadline.check()
        # A little more, so that the deadline has surely passed when the transport gives up.
        return self._deadline.left() + 0.001

    async def _in_time(self, pending: Callable[[], Awaitable[T]]) -> T:
        import asyncio

        assert self._deadline is not None
        try:
            async with asyncio.timeout(self._time_left()):
                return await pending()
        except TimeoutError:
            raise self._deadline.error() from None

    def _take_headers(self) -> None:
        self.status, self.headers, self._opened = self._inner.status, self._inner.headers, True
        if self.log:
            self.log.reply(self.status, self.headers, self.secrets(fresh=True))
        if encoding := self.headers.get("content-encoding"):
            encoding = encoding.lower()
            self._is_compressed = encoding in ("gzip", "deflate")
            if "," in encoding or encoding in ("br", "zstd"):
                raise ProviderError(
                    f"The reply is encoded as {encoding!r}, which was not asked for."
                )

    def _failure(self, error: TransportError) -> LLMError:
        if self._deadline is not None and not self._deadline.left():
            return self._deadline.error()
        failure, host = error.failure, self._host
        if failure == "silence":
            seconds = self._request.timeout
            silence = NetworkError(f"Timed out: {host} was silent for {seconds} s.")
            # After the default's ten minutes the model was probably still writing, and is paid.
            silence._retries_spent = seconds == DEFAULT_TIMEOUT or not self.repeat_after_silence
            return silence
        if failure in ("broken", "stale"):
            message = f"The connection to {host} broke: {error.cause}"
            if self._opened:
                return IncompleteResponseError(message)
            # A server may close an idle connection just as we reuse it. That needs no backoff.
            return NetworkError(message, retry_after=0.0 if failure == "stale" else None)
        message = {
            "busy": f"Timed out waiting for a free connection to {host}.",
            "connect_timeout": f"Timed out connecting to {host}.",
        }.get(failure, f"Can't connect to {host}: {error.cause}")
        unsent = NetworkError(message, retryable=failure != "certificate")
        unsent._unsent = True
        return unsent


class _Address(NamedTuple):
    """A URL without its login, which a transport might log, and what is read from it."""

    url: str
    host: str
    server: tuple[str, str, int | None]
    login: str | None


@functools.lru_cache(maxsize=128)
def _address_of(url: str) -> _Address:
    try:
        parts, login = urlsplit(url), None
        user, at, host = parts.netloc.rpartition("@")
        if user:
            pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            login = base64.b64encode(pair.encode()).decode()
        server = parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        raise ConfigurationError("base_url and the model don't make a valid URL.") from None
    return _Address(url.replace(user + at, "", 1), host, server, login)


@functools.cache
def _wire_logger() -> logging.Logger:
    import logging

    return logging.getLogger("llmplug.wire")


def _new_transport(make: Callable[[], Transport]) -> Transport:
    transport = make()
    filter_logs(transport.loggers)
    return transport


def _let_go_of_the_body(error: ProviderError) -> None:
    """A traceback keeps its frames' variables, and a caller may keep many errors."""
    import traceback

    traceback.clear_frames(error.__traceback__)


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ConfigurationError("A header's name holds a character that HTTP doesn't allow.")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise ConfigurationError(f"The header {name!r} must be printable ASCII, on one line.")
    return {name.lower(): value.strip() for name, value in headers.items()}
