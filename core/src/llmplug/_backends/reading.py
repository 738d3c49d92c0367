"""Reads the answer to one HTTP request: a rejection, a whole reply or a stream."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from json import JSONDecodeError
from typing import IO, TYPE_CHECKING, Any, TypeVar

from llmplug._data.jsontext import from_json
from llmplug._runtime.redaction import holds
from llmplug._runtime.steps import Steps
from llmplug._wire.assembly import Assembler
from llmplug._wire.body import parse_body
from llmplug._wire.dialect import Decoder, Dialect
from llmplug._wire.failures import error_code, wait_hint
from llmplug._wire.framing import Frame
from llmplug._wire.response import HTTPResponse
from llmplug._wire.sizes import (
    MAX_BODY_BYTES,
    MAX_DOWNLOAD_BYTES,
    MAX_ERROR_BYTES,
    MAX_JSON_VALUES,
    MAX_STREAM_BYTES,
    MAX_STREAM_VALUES,
    check_values,
    too_large,
    too_many,
)
from llmplug.errors import (
    IncompleteResponseError,
    LLMError,
    NetworkError,
    ProviderError,
)

if TYPE_CHECKING:
    from llmplug._backends.sending import CheckedExchange

T = TypeVar("T")

# After a stream's last event, its body is read to the end only so that the connection is kept.
_WAIT_FOR_END = 1.0


def request_id(dialect: Dialect, exchange: CheckedExchange) -> str | None:
    for name in dialect.request_id_headers:
        if found := exchange.headers.get(name):
            return None if holds(found, dialect.endpoint.api_key) else found
    return None


def read_refusal(dialect: Dialect, exchange: CheckedExchange) -> Steps[ProviderError]:
    status, headers = exchange.status, exchange.headers
    body: Any = ""
    # The status tells the cause even if the body is cut, or isn't JSON.
    with contextlib.suppress(ProviderError, ValueError, RecursionError):
        body = (yield from read_all(exchange, MAX_ERROR_BYTES)).decode(errors="replace")
        body = from_json(body)
    if 300 <= status < 400:
        error = ProviderError("The server redirected the request. Set base_url to its new URL.")
        error.status_code, error.code = status, error_code(body)
    else:
        error = decode_refusal(dialect, status, body, headers)
    if (hint := wait_hint(headers)) is not None:
        error.retry_after = hint
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        error.retryable = advice == "true"
    return error


def decode_refusal(
    dialect: Dialect, status: int | None, body: Any, headers: Mapping[str, str]
) -> ProviderError:
    try:
        error = dialect.refine_error(dialect.decode_error(status, body), headers)
    except Exception:
        # A gateway's error page has none of the fields that the dialect looks for.
        error = Dialect.decode_error(dialect, status, body)
    error.status_code, error.code = status or error.status_code, error.code or error_code(body)
    return error


def decode_whole(data: Any, decoder: Decoder, reply: Assembler) -> None:
    decoding(decoder.whole, data)
    decoding(decoder.end)
    reply.flush()
    if reply.finish_reason is None:
        raise IncompleteResponseError("The reply holds no finished answer.")


def read_whole(decoder: Decoder, reply: Assembler, exchange: CheckedExchange) -> Steps[Any]:
    data = parse_body((yield from read_all(exchange)), exchange.headers)
    decode_whole(data, decoder, reply)
    reply.request_id = request_id(decoder.dialect, exchange) or reply.request_id
    return data


def read_stream(decoder: Decoder, reply: Assembler, exchange: CheckedExchange) -> Steps[None]:
    failure: LLMError | None = None
    try:
        yield from _read_frames(exchange, decoder, reply)
    except (NetworkError, IncompleteResponseError) as error:
        # Once the answer is finished, losing the connection loses only a trailer.
        failure = error if reply.finish_reason is None else None
    except LLMError as error:
        failure = error
    try:
        decoding(decoder.end)
    except LLMError as error:
        failure = failure or error
    reply.flush()
    reply.request_id = request_id(decoder.dialect, exchange) or reply.request_id
    if failure is None and reply.finish_reason is None:
        failure = IncompleteResponseError("The stream ended before the answer did.")
    if events := reply.take_events():
        yield events
    if failure is not None:
        raise failure


def _read_frames(exchange: CheckedExchange, decoder: Decoder, reply: Assembler) -> Steps[None]:
    framer = decoder.dialect.framer()
    read = exchange.reading(decoder.dialect.framer)
    size = unframed = values = 0
    while (chunk := (yield read)) is not None:
        size += len(chunk)
        unframed += len(chunk)
        # Few streams get this long, and a shorter one can be over no limit.
        if size > MAX_JSON_VALUES:
            values += sum(map(chunk.count, b",[{"))
            _check_stream(size, unframed, values)
        try:
            for name, data in framer.feed(chunk):
                if unframed > MAX_JSON_VALUES:
                    _check_frame(data)
                unframed = 0
                decoder.frame(name, data)
        except LLMError:
            raise
        except Exception as error:
            raise unreadable(error) from _cause(error)
        if events := reply.take_events():
            yield events
        if decoder.done:
            exchange.hurry(_WAIT_FOR_END)
    decoding(_read_last_frames, decoder, framer.finish)


def _check_stream(size: int, unframed: int, values: int) -> None:
    if unframed > MAX_BODY_BYTES:
        raise too_large("An event of the stream", MAX_BODY_BYTES)
    if size > MAX_STREAM_BYTES:
        raise too_large("The stream", MAX_STREAM_BYTES)
    if values > MAX_STREAM_VALUES:
        raise too_many("JSON values", MAX_STREAM_VALUES)


def _check_frame(data: object) -> None:
    if isinstance(data, str):
        check_values(data)


def read_all(exchange: CheckedExchange, limit: int = MAX_BODY_BYTES) -> Steps[bytearray]:
    stated = exchange.headers.get("content-length", "")
    if stated.isdecimal() and int(stated) > limit:
        raise too_large("The reply", limit)
    read = exchange.reading()
    body = bytearray()
    while (chunk := (yield read)) is not None:
        body += chunk
        if len(body) > limit:
            raise too_large("The reply", limit)
    return body


def read_response(exchange: CheckedExchange) -> Steps[HTTPResponse]:
    body = yield from read_all(exchange)
    return HTTPResponse(exchange.status, exchange.headers, bytes(body))


def save_response(exchange: CheckedExchange, file: IO[bytes]) -> Steps[HTTPResponse]:
    # It may hold the start of an earlier attempt's.
    file.seek(0)
    file.truncate()
    read = exchange.reading()
    while (chunk := (yield read)) is not None:
        file.write(chunk)
        if file.tell() > MAX_DOWNLOAD_BYTES:
            raise too_large("The file", MAX_DOWNLOAD_BYTES)
    return HTTPResponse(exchange.status, exchange.headers, b"")


def _read_last_frames(decoder: Decoder, finish: Callable[[], Iterable[Frame]]) -> None:
    # A frame that the end of the stream cut in two is no frame.
    with contextlib.suppress(ValueError):
        for name, data in finish():
            _check_frame(data)
            decoder.frame(name, data)


def decoding(decode: Callable[..., T], *arguments: Any) -> T:
    try:
        return decode(*arguments)
    except LLMError:
        raise
    except Exception as error:
        raise unreadable(error) from _cause(error)


def _cause(error: Exception) -> Exception | None:
    # These hold the whole text, and say no more than the message does.
    return None if isinstance(error, JSONDecodeError | UnicodeError) else error


def unreadable(error: Exception) -> ProviderError:
    return ProviderError(f"The reply can't be read: {type(error).__name__}: {error}")
