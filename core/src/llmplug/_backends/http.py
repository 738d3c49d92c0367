"""Runs a dialect's codecs: encode, send, decode, and follow up."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Generator
from typing import Any

from llmplug._backends.base import Backend, Send, Support
from llmplug._backends.codecs import OWN_CODECS
from llmplug._backends.reading import (
    decode_refusal,
    decode_whole,
    decoding,
    read_response,
    read_stream,
    read_whole,
    save_response,
)
from llmplug._backends.sending import CheckedExchange, Sender
from llmplug._contracts.provider import ProviderCapability
from llmplug._contracts.transport import Transport
from llmplug._data.response import LLMResponse
from llmplug._policy.retry import RetryPolicy
from llmplug._runtime import waiting
from llmplug._runtime.dry_run import NotSent, is_dry_run
from llmplug._runtime.steps import Steps
from llmplug._runtime.waiting import Deadline
from llmplug._wire.assembly import Assembler
from llmplug._wire.body import encode_body
from llmplug._wire.codec import Codec
from llmplug._wire.dialect import Decoder, Dialect
from llmplug._wire.options import TRANSPORT_OPTIONS, merge_body, own_tools
from llmplug._wire.request import HTTPRequest, Request
from llmplug.errors import (
    ConfigurationError,
    IncompleteResponseError,
    InvalidRequestError,
    NetworkError,
    ProviderError,
)

MAX_FOLLOW_UPS = 16
MAX_CODEC_REQUESTS = 100


class HTTPBackend(Backend):
    """An `HTTPProvider`, with its dialect."""

    options: Collection[str]
    closes_harmlessly = True
    shows_requests = True

    chosen_transport: Any = None
    """The client's setting `transport`, unless the provider has its own of that name."""

    def __init__(
        self,
        dialect: Dialect,
        capabilities: Collection[ProviderCapability],
        make_transport: Callable[[], Transport],
        retries: RetryPolicy,
    ) -> None:
        endpoint = dialect.endpoint
        self.name, self.model, self.origin = endpoint.provider, endpoint.model, endpoint.origin
        self.base_url, self.settings = endpoint.base_url, endpoint.settings
        self.rules, self.protocol = dialect.rules, dialect.protocol
        self.capabilities = capabilities
        self.options = frozenset({*dialect.options, *TRANSPORT_OPTIONS})
        self.schema_rules = dialect.schema_rules
        self.tool_schema_rules = dialect.tool_schema_rules
        self.strict_tool_schema_rules = dialect.strict_tool_schema_rules
        self.provider_tools = dialect.provider_tools
        self.dialect = dialect
        self.retries = retries
        self.sender = Sender(dialect, make_transport)
        self._secrets = [endpoint.api_key] if endpoint.api_key else []
        self.chat_codec = _ChatCodec(dialect)

    def _codec(self, kind: str, operation: Any) -> Codec | None:
        # An operation's own comes first, so that a later dialect can't change what it returns.
        found = OWN_CODECS.get(kind) or operation.codecs.get(self.name)
        found = found or self.dialect.codecs.get(kind)
        try:
            return found(self.dialect) if found else None
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        raise ConfigurationError(f"{self.name}: the codec for {kind!r} can't be built: {problem}")

    def _support(self, operation: Any) -> Support | None:
        if (codec := self._codec(operation.kind, operation)) is None:
            return None
        return Support({*codec.options, *TRANSPORT_OPTIONS}, codec.max_texts, codec.max_bytes)

    def operation_with(self, option: str) -> str | None:
        """Return a kind of call, other than a chat, that has this option."""
        taken = {kind: codec.options for kind, codec in self.dialect.codecs.items()}
        for kind, names in {"embed": self.dialect.embed_options, **taken}.items():
            # A codec may make it a property.
            if isinstance(names, Collection) and option in names:
                return kind
        return None

    def prepare(self, kind: str, request: Request) -> Send:
        if kind == "health" and not self.dialect.health_request():
            return _nothing_to_ask
        if not self.model and kind not in ("models", "health"):
            raise ConfigurationError(f"{self.name}: no model. Name one, as in '{self.name}:MODEL'.")
        wants_events = request.stream
        # A provider that can't stream is called whole, and its reply is played as events.
        request.stream = wants_events and ProviderCapability.STREAMING in self.capabilities
        if "extra_body" in request.options:
            request.own_tools = own_tools(request.options)
        runs_tools = request.own_tools or request.provider_tools
        if runs_tools and not (request.tools or self.dialect.chooses_among_own_tools):
            request.drop("tool_choice", f"{self.name} applies it only to functions")
        codec = self.chat_codec if kind == "chat" else self._codec(kind, request.operation)
        assert codec is not None
        return Encoded(self, codec, request, wants_events).send

    def close(self) -> Steps[None]:
        return self.sender.close()


class _ChatCodec(Codec):
    """A dialect is its own codec for a chat."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        # A dialect without chat needs no decoder. Any other fails here, before a call is paid for.
        if type(dialect).encode is not Dialect.encode:
            self.decoder = dialect.decoder

    def encode(self, request: Request) -> HTTPRequest:
        return self.dialect.encode(request)


def _nothing_to_ask(reply: Assembler, deadline: Deadline | None) -> Steps[None]:
    yield from ()


def _noting(
    arrived: list[CheckedExchange],
    read: Callable[[CheckedExchange], Steps[Any]],
    exchange: CheckedExchange,
) -> Steps[Any]:
    arrived.append(exchange)
    return read(exchange)


class Encoded:
    """A request's bytes, which are made once and sent at each attempt."""

    def __init__(
        self, backend: HTTPBackend, codec: Codec, request: Request, wants_events: bool
    ) -> None:
        self._backend = backend
        self._codec = codec
        self.request = request
        self._wants_events = wants_events
        self._repaired = False
        self._options: dict[str, Any] = {}
        for name in TRANSPORT_OPTIONS:
            if name in request.options:
                self._options[name] = request.options.pop(name)
        try:
            self.http = codec.encode(request)
            if request._edit_body and self.http.body is not None:
                request._edit_body(self.http.body)
            if extra := self._options.get("extra_body"):
                self.http.body = merge_body(self.http.body or {}, extra)
            if codec is not backend.chat_codec:
                self.http = codec.finish(request, self.http)
            self.body = encode_body(self.http)
        except (TypeError, ValueError, AttributeError, LookupError, RecursionError) as error:
            # A part's `native` comes back from outside, and may have any shape.
            raise InvalidRequestError(f"The request can't be encoded: {error}") from error

    def without_fetching(self) -> tuple[str, dict[str, str], set[str]]:
        """Return the URL and the headers as far as they are known now, and their secrets."""
        return self._backend.sender.without_fetching(self.http, self.body, self._options)

    def send(self, reply: Assembler, deadline: Deadline | None) -> Steps[Any]:
        if is_dry_run.get():
            raise NotSent(self)
        if self._codec.decoder is None:
            return self._decode(deadline)
        return self._assemble(self._codec.decoder, reply, deadline)

    def read(self, reply: Assembler, data: Any, status: int | None) -> LLMResponse:
        """Decode a chat's whole answer, which came by another way than `send`."""
        dialect = self._backend.dialect
        if status is None or not 200 <= status < 300:
            raise decode_refusal(dialect, status, data, {})
        decoder = dialect.decoder(dialect, reply)
        decode_whole(data, decoder, reply)
        reply.raw = data
        if decoding(decoder.follow_up, self.http):
            raise IncompleteResponseError(
                "The answer is unfinished, and the rest takes another request.", retryable=False
            )
        return reply.build()

    def _decode(self, deadline: Deadline | None) -> Steps[Any]:
        """Have the codec read the answer, and send any further requests that it yields."""
        codec, http, body = self._codec, self.http, self.body
        flow: Generator[HTTPRequest, Any, Any] | None = None

        def read(exchange: CheckedExchange) -> Steps[Any]:
            file = http.save_to
            response = yield from save_response(exchange, file) if file else read_response(exchange)
            decoding(codec.raise_for_error, response)
            return decoding(advance, response)

        def advance(response: Any) -> Any:
            nonlocal flow
            if flow is None:
                result = codec.decode(self.request, response)
                if not isinstance(result, Generator):
                    return result
                flow, response = result, None
            try:
                return flow.send(response)
            except StopIteration as stop:
                return stop.value

        result = yield from self._backend.sender.send(http, body, self._options, deadline, read)
        for _ in range(MAX_CODEC_REQUESTS - 1):
            if not isinstance(result, HTTPRequest):
                break
            http = result
            result = yield from self._send_further(http, read, deadline)
        if isinstance(result, HTTPRequest):
            raise ProviderError(f"There was no result after {MAX_CODEC_REQUESTS} requests.")
        return result

    def _send_further(
        self,
        http: HTTPRequest,
        read: Callable[[CheckedExchange], Steps[Any]],
        deadline: Deadline | None,
    ) -> Steps[Any]:
        """Send a request that `decode` yielded. One that only fetches is retried by itself."""
        sender = self._backend.sender.for_request_to(http.url, self.http.url)
        is_ours = sender is self._backend.sender
        options = self._options if is_ours else {"timeout": self._options.get("timeout")}
        if http.delay:
            yield waiting.sleep(min(http.delay, deadline.left()) if deadline else http.delay)
        failures = 0
        while True:
            arrived: list[CheckedExchange] = []
            try:
                reading = functools.partial(_noting, arrived, read)
                return (yield from sender.send(http, encode_body(http), options, deadline, reading))
            except ProviderError as error:
                error._had_effect = True
                # Once the codec has seen an answer, it can't be given another in its place.
                if arrived or http.method != "GET":
                    raise
                failures += 1
                yield from self._wait_to_repeat(error, failures, deadline)

    def _assemble(
        self, decoder: type[Decoder], reply: Assembler, deadline: Deadline | None
    ) -> Steps[LLMResponse]:
        """Have a decoder build the reply. A rejected request may be repaired once."""
        dialect = self._backend.dialect
        if first := dialect.check_request(self.request):
            send = self._backend.sender.send
            yield from send(first, encode_body(first), self._options, deadline, self._read_check)
        try:
            return (yield from self._converse(decoder, reply, deadline))
        except ProviderError as error:
            if self._repaired or reply.parts or error.status_code is None:
                raise
            repaired = dialect.repair(error, self.http, self.request)
            if repaired is None:
                raise
        self.http, self.body, self._repaired = repaired, encode_body(repaired), True
        return (yield from self._converse(decoder, reply, deadline))

    def _read_check(self, exchange: CheckedExchange) -> Steps[None]:
        response = yield from read_response(exchange)
        decoding(self._codec.raise_for_error, response)
        decoding(self._backend.dialect.check, self.request, response.json())

    def _converse(
        self, make_decoder: type[Decoder], reply: Assembler, deadline: Deadline | None
    ) -> Steps[LLMResponse]:
        """Send the request, and any that the decoder needs for the rest of the answer."""
        backend, http, body = self._backend, self.http, self.body
        read = read_stream if self.request.stream else read_whole
        reply.wants_events = self._wants_events
        # A whole call is streamed only if it is long, and a long one is too costly to repeat.
        is_long = self.request.is_long or (self.request.stream and not self._wants_events)
        follow_ups = failures = 0
        while follow_ups <= MAX_FOLLOW_UPS:
            decoder, size = make_decoder(backend.dialect, reply), follow_ups and reply.size
            reading = functools.partial(read, decoder, reply)
            try:
                raw = yield from backend.sender.send(
                    http, body, self._options, deadline, reading, repeat_after_silence=not is_long
                )
            except ProviderError as error:
                was_cut = isinstance(error, IncompleteResponseError | NetworkError)
                following = decoding(decoder.resume, http) if was_cut and error.retryable else None
                if following is None:
                    error._had_effect = bool(follow_ups)
                    if not follow_ups or reply.size > size:
                        raise
                    failures += 1
                    yield from self._wait_to_repeat(error, failures, deadline)
                    continue
            else:
                if events := reply.take_events():
                    yield events
                following = decoding(decoder.follow_up, http)
                if following is None:
                    reply.raw = reply.raw if raw is None else raw
                    return reply.build()
            http, body = following, encode_body(following)
            follow_ups, failures = follow_ups + 1, 0
            reply.reopen()
        raise IncompleteResponseError(
            f"The answer was still unfinished after {MAX_FOLLOW_UPS} follow-up requests.",
            retryable=False,
        )

    def _wait_to_repeat(
        self, error: ProviderError, failures: int, deadline: Deadline | None
    ) -> Steps[None]:
        """A follow-up is retried by itself, since starting again would pay for the start twice."""
        wait = self._backend.retries.wait(error, failures, deadline.left() if deadline else None)
        if wait is None:
            error._retries_spent = True
            raise error
        yield waiting.sleep(wait)
